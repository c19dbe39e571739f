"""Open sizes, loops and random numbers in static libraries and in WebAssembly."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from benchmarks.web.engines import start_script
from tests.deploy.cases import case_of
from tests.deploy.test_web import add_case, check_runs
from tests.models import Graph
from tests.runtime.subjects import counting_model, growing_model, noise_model

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I."]


def outer_model(rows="m"):
    graph = Graph()
    a, b = graph.input("a", [rows, 1]), graph.input("b", ["n"])
    return graph.model(graph.Add(a, b, outputs=["sum"]))


def appending_model():
    graph = Graph()
    past, news = graph.input("past", ["length"]), graph.input("news", ["count"])
    present = graph.Concat(past, news, axis=0, outputs=["present"])
    return graph.model(graph.Neg(news), present)


def test_the_javascript_loader(tmp_path):
    models = {"growing": growing_model(), "counting": counting_model(), "noise": noise_model(6)}
    for name, model in models.items():
        tenon.compile(model, target="wasm32").save(tmp_path / f"{name}.wasm")
    dims = {"m": tenon.Dim(max=100_000)}
    tenon.compile(outer_model(), target="wasm32", dims=dims, threads=3).save(
        tmp_path / "outer.wasm"
    )
    tenon.compile(appending_model(), target="wasm32", state={"past": "present"}).save(
        tmp_path / "appending.wasm"
    )
    shutil.copy(Path(__file__).with_name("open.test.mjs"), tmp_path)
    subprocess.run(["node", "open.test.mjs"], cwd=tmp_path, check=True, timeout=300)


@pytest.mark.parametrize(("engine", "isolated"), [("node", True), ("chromium", False)])
def test_kernels_with_scratch_share_a_memory_that_grows(engine, isolated, tmp_path):
    graph = Graph()
    image = graph.input("image", (1, 8, "height", 12))
    maps = graph.Conv(image, graph.weight(16, 8, 3, 3, scale=0.1), pads=[1] * 4)
    tokens = graph.Transpose(graph.Reshape(maps, [1, 16, -1]), perm=[0, 2, 1])
    scores = graph.Mul(graph.MatMul(tokens, graph.Transpose(tokens, perm=[0, 2, 1])), 0.1)
    model = graph.model(graph.MatMul(graph.Softmax(scores), tokens))
    case = case_of(model, {"image": graph.random.standard_normal((1, 8, 53, 12), np.float32)})
    add_case(tmp_path, "case", case)
    exercise = Path(__file__).with_name("exercise.mjs")
    with start_script(engine, exercise, tmp_path, isolated=isolated) as script:
        check_runs(case, script.call("exercise", "case"), threads=3 if isolated else 1)


@pytest.fixture
def printed_by(command):
    """Links a model as "m" into a program with this body, and gives the lines that it prints."""

    def run(model, body, *flags, compiler=("gcc", "-std=c99")):
        onnx.save(model, "m.onnx")
        result = command("compile", "m.onnx", "--emit", "static", *flags)
        assert result.status == 0, result.err
        Path("main.c").write_text(f"""
            #include "m.h"
            #include <stdio.h>
            #include <stdlib.h>
            static TenonStaticContext context;
            static TenonStaticTensor y;
            {body}
        """)
        subprocess.run([*compiler, *STRICT, "main.c", "libm.a", "-o", "main"], check=True)
        return subprocess.check_output("./main", text=True).splitlines()

    return run


def test_with_bounds_one_workspace_serves_every_size(printed_by):
    body = r"""
        static void in_turn(void *calls, int32_t count, void (*task)(void *, int32_t), void *job) {
          for (++*(int *)calls; count > 0; --count)
            task(job, count - 1);
        }
        int main(void) {
          static char workspace[M_WORKSPACE_BYTES(2)];
          static float a[900], b[700];
          static int calls;
          TenonStaticThreads threads = {2, in_turn, &calls};
          TenonStaticTensor inputs[] = {{a, {900, 1}}, {b, {700}}};
          a[899] = 5, b[699] = 2;
          context.workspace = workspace, context.workspace_bytes = sizeof workspace;
          context.threads = &threads;
          if (m_run(inputs, &y, &context) == 0 && calls > 0)
            printf("%g\n", ((const float *)y.data)[y.shape[0] * y.shape[1] - 1]);
          inputs[0].shape[0] = 901;
          if (m_run(inputs, &y, &context) > 0)
            puts(context.message);
          inputs[0].shape[1] = 2;
          if (m_run(inputs, &y, &context) == TENON_STATIC_BAD_SHAPE)
            puts(context.message);
        }"""
    name = 'a "b" */ {x} ??/ é'
    flags = ["--dim", f"{name}=0..900", "--dim", "n=1..700", "--threads", 2]
    last, too_large, misshapen = printed_by(outer_model(name), body, *flags, compiler=["g++"])
    assert last == "7"
    assert all(words in too_large for words in ("'a'", name, "901", "900"))
    assert misshapen == f"input 'a' must have shape ({name}, 1)"


def test_a_run_without_a_workspace_gives_its_size_and_the_shapes(printed_by):
    body = r"""
        int main(void) {
          float a[] = {1, 2}, b[] = {10, 20, 30};
          TenonStaticTensor inputs[] = {{NULL, {2, 1}}, {NULL, {3}}};
          if (m_run(inputs, &y, &context) == TENON_STATIC_NO_ROOM)
            printf("%d by %d\n", (int)y.shape[0], (int)y.shape[1]);
          context.workspace = malloc(context.workspace_bytes = context.needed_bytes);
          inputs[0].data = a, inputs[1].data = b;
          if (m_run(inputs, &y, &context) == 0)
            printf("%g\n", ((const float *)y.data)[5]);
        }"""
    assert printed_by(outer_model(), body) == ["2 by 3", "32"]


def test_a_run_without_a_workspace_reads_no_size_from_an_input(printed_by):
    body = r"""
        int main(void) {
          TenonStaticTensor input = {NULL, {1}};
          if (m_run(&input, &y, &context) == TENON_STATIC_NO_ROOM)
            printf("%d\n", (int)y.shape[0]);
        }"""
    graph = Graph()
    model = graph.model(graph.ConstantOfShape(graph.input("shape", [1], np.int64)))
    assert printed_by(model, body) == ["-1"]


def test_a_workspace_grows_until_sizes_from_data_fit(printed_by):
    body = r"""
        int main(void) {
          int64_t trips = 5000;
          TenonStaticTensor input = {&trips, {0}};
          while (m_run(&input, &y, &context) == TENON_STATIC_NO_ROOM) {
            context.workspace_bytes = 2 * context.needed_bytes;
            context.workspace = realloc(context.workspace, context.workspace_bytes);
          }
          for (int64_t at = 0; at < y.shape[0]; ++at)
            printf("%g\n", ((const float *)y.data)[at]);
          context.cancel = 1;
          if (m_run(&input, &y, &context) == TENON_STATIC_CANCELLED)
            puts(context.message);
        }"""
    assert printed_by(growing_model(), body) == [*map(str, range(5001)), "the run was cancelled"]


def test_a_static_library_draws_the_numbers_that_a_module_does(printed_by):
    body = r"""
        int main(void) {
          static char workspace[M_WORKSPACE_BYTES(1)];
          static float x[3];
          TenonStaticTensor input = {x, {3}};
          context.workspace = workspace, context.workspace_bytes = sizeof workspace;
          context.seed = 5;
          while (context.runs < 2 && m_run(&input, &y, &context) == 0)
            printf("%.9g\n", ((const float *)y.data)[2]);
        }"""
    module = tenon.load(tenon.compile(noise_model(3))._bytes(), seed=5)
    expected = [module(np.zeros(3, np.float32))[0][2] for _ in range(2)]
    assert list(map(np.float32, printed_by(noise_model(3), body))) == expected
