"""Programs that were written for release 0.1.0 still work. Never edit one to make it pass.

0.1.0/ has that release's headers and some of its tutorials as they shipped, a caller for each of
its other interfaces, and the list that interface.py made of its Python names and flags.
"""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tests.autotune.subjects import read, write
from tests.deploy.test_open_sizes import STRICT
from tests.models import Graph, perceptron
from tests.onnx.harness import apply, counting, floats, parsed, same
from tests.released.interface import promises

RELEASE = Path(__file__).with_name("0.1.0")
MODEL = Path(__file__).parents[1] / "samples/model.onnx"
PASSES = """eliminate-dead-code fold-constants elide-no-ops eliminate-common-code fold-batch-norms
    form-normalizations canonicalize-products reduce-global-pools nest-concats fuse-maps
    form-attention fuse-epilogues find-sparsity merge-products split-batches band-rows
    find-even-weights choose-schedules""".split()


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_names_parameters_and_flags():
    assert set((RELEASE / "interface.txt").read_text().splitlines()) - promises() == set()


def test_the_passes_can_be_disabled():
    module = tenon.compile(MODEL, disabled_passes=PASSES)
    assert {kernel.schedule for kernel in module.kernels} == {"plain"}


@pytest.mark.parametrize(
    "tutorial",
    [
        "01_compile_and_run",
        *(pytest.param(name, marks=pytest.mark.full) for name in ["03_prune", "06_tune"]),
    ],
)
def test_a_tutorial_passes_its_own_checks(tutorial):
    runpy.run_path(str(RELEASE / f"{tutorial}.py"))


def test_a_caller_built_with_the_old_headers_runs_with_this_library(command):
    library = Path(tenon.__file__).parent / "lib"
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-ltenon_runtime"]
    output_of("c++", "-std=c++17", f"-I{RELEASE}/include", RELEASE / "Caller.cpp", *linking)
    assert command("compile", MODEL, "-o", "model.so").status == 0
    assert output_of("./a.out", "model.so").splitlines() == [
        "ports x2y3",
        *(f"{how} 41 52 0" for how in ("run", "future", "buffer")),
        *["described 3", "timed 1", "samples 3", "profile {", "refused 1"],
    ]


def test_a_caller_of_a_static_library(command):
    flags = ["--emit", "static", "--prefix", "classifier", "-o", "classifier.a"]
    assert command("compile", MODEL, *flags).status == 0
    output_of("cc", "-I.", RELEASE / "classify.c", "classifier.a")
    assert output_of("./a.out") == "scores 41 52 0\n"


def test_a_caller_of_a_static_library_that_loops_and_branches(command):
    model = parsed("""main (float[2] x) => (y) <int64 n = {20}, float[1] zero = {0}> {
        sum = Loop(n, , x) <body = step (i, c, v) => (c, next) { next = Add(v, x) }>
        least = ReduceMin(x)
        is_positive = Greater(least, zero)
        y = If(is_positive) <then_branch = a () => (t) { t = Concat<axis = 0>(sum, least) },
                             else_branch = b () => (e) { e = Concat<axis = 0>(least, sum) }>
    }""")
    onnx.save(model, "classifier.onnx")
    assert command("compile", "classifier.onnx", "--emit", "static").status == 0
    output_of("cc", "-I.", RELEASE / "classify.c", "libclassifier.a")
    assert output_of("./a.out") == "scores 21 210 1\n"


def test_a_status_names_its_check_in_any_variant_of_a_static_library_that_loops(command):
    model = parsed("""main (float[steps] x, int64 at) => (y) <float zero = {0}> {
        total, sums = Scan(zero, x) <num_scan_inputs = 1,
            body = step (sum, item) => (next, next) { next = Add(sum, item) }>
        y = Gather(sums, at)
    }""")
    onnx.save(model, "m.onnx")
    assert command("compile", "m.onnx", "--emit", "static", "--dim", "steps=3,12").status == 0
    Path("main.c").write_text(r"""
        #include "m.h"
        #include <stdio.h>
        int main(void) {
          static char workspace[M_WORKSPACE_BYTES(1)];
          float x[12] = {1, 2, 4, 8}, y = 0;
          int64_t at = 3;
          const void *inputs[] = {x, &at};
          void *outputs[] = {&y};
          puts(m_error(m_run_variant(0, inputs, outputs, workspace, NULL)));
          if (m_run_variant(1, inputs, outputs, workspace, NULL) == 0)
            printf("%g\n", y);
          at = 12;
          puts(m_error(m_run_variant(1, inputs, outputs, workspace, NULL)));
          puts(m_error(m_run(x, &at, &y, NULL, NULL)));
        }""")
    output_of("cc", "-std=c99", *STRICT, "main.c", "libm.a")
    short, long, beyond, no_workspace = output_of("./a.out").splitlines()
    assert long == "15"
    assert all("Gather" in line and "out of range" in line for line in (short, beyond))
    assert "the workspace is null" in no_workspace


GROWING = """main (float[2] x) => (y) <int64 n = {12}> {
    y = Loop(n, , x) <body = step (i, c, v) => (c, longer) { longer = Concat<axis = 0>(v, x) }>
}"""
COUNTING = """main (float[2] x) => (y) <bool go = {1}, int64 last = {2}> {
    y = Loop(, go) <body = step (i, c) => (again, row) {
        again = Less(i, last)
        row = Neg(x)
    }>
}"""
SHAPING = """main (float[2] x) => (y) <int64 n = {12}, int64[1] one = {1}> {
    count = Loop(n, , one) <body = step (i, c, v) => (c, more) { more = Add(v, one) }>
    y = Tile(x, count)
}"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [(GROWING, [1, 2] * 13), (COUNTING, [[-1, -2]] * 3), (SHAPING, [1, 2] * 13)],
    ids=["growing", "counting", "shaping"],
)
def test_an_output_that_known_trips_decide_has_a_fixed_shape(text, expected):
    module = tenon.compile(parsed(text))
    assert module.outputs[0].shape == np.shape(expected)
    same(module(floats(1, 2))[0], expected)


def test_a_long_loop_stays_rolled_and_still_gives_a_fixed_shape():
    module = tenon.compile(parsed(GROWING.replace("{12}", "{1000}")))
    assert module.outputs[0].shape == (2002,)
    assert len(module.kernels) < 10
    same(module(floats(1, 2))[0], [1, 2] * 1001)


def test_a_fused_gemm_may_have_an_attribute_that_its_activation_ignores():
    attributes = {"domain": "com.microsoft", "activation": "Relu", "activation_gamma": 2.0}
    y = apply("native", "FusedGemm", floats([[3]]), [[-1.0, 2.0]], **attributes)
    same(y, [[0, 6]])


def test_verifying_one_variant_leaves_the_sums_of_the_others_alone():
    graph = Graph()
    past, mask = graph.input("past", ["past"]), graph.input("mask", ["past + 1"])
    model = graph.model(graph.Mul(graph.Concat(past, [5.0], axis=0), mask))
    inputs = {"past": counting(2), "mask": counting(3)}
    assert tenon.verify(model, inputs=inputs, dims={"past": [2, 4]}).passed


def test_the_header_of_an_old_static_library_goes_with_a_new_one(command):
    graph = Graph()
    past, news = graph.input("past", ["length"]), graph.input("news", ["count"])
    present = graph.Concat(past, news, axis=0, outputs=["present"])
    onnx.save(graph.model(graph.Neg(news), present), "new.onnx")
    assert command("compile", "new.onnx", "--emit", "static", "--state", "past=present").status == 0
    old = RELEASE / "include/tenon_static.h"
    Path("both.c").write_text(f'#include "{old}"\n#include "new.h"\n')
    output_of("cc", "-fsyntax-only", "both.c")


def test_a_caller_of_the_javascript_loader(command):
    assert command("compile", MODEL, "--target", "wasm32", "-o", "model.wasm").status == 0
    output_of("node", shutil.copy(RELEASE / "caller.mjs", "."))


def one_query(keys=24):
    graph = Graph()
    rows = graph.Transpose(graph.input("k", (2, keys, 16)), perm=[0, 2, 1])
    scores = graph.MatMul(graph.input("q", (2, 1, 16)), rows)
    return graph.model(graph.MatMul(graph.Softmax(scores), graph.input("v", (2, keys, 16))))


def test_records_are_not_required_of_kernels_that_the_release_lacked(tmp_path):
    """The release left this attention as three kernels, and named no hardware in its records."""
    path = tmp_path / "records.jsonl"
    tenon.tune(one_query(), path, trials=3, threads=1, disabled_passes=["form-attention"])
    present = read(path)
    released = [{name: it for name, it in line.items() if name != "hardware"} for line in present]

    def compiled(model, lines):
        return tenon.compile(model, records=write(path, lines), threads=1, require_tuned=True)

    module = compiled(one_query(), released)
    assert [(kernel.kind, kernel.tuned) for kernel in module.kernels] == [("attention", False)]
    [remark] = module.record_use.remarks
    assert "release 0.1.0 made these records for other kernels" in remark.reason
    for model, lines in [
        (one_query(), present),
        (one_query(40), released),
        (perceptron(), released),
    ]:
        with pytest.raises(tenon.InputError, match="a tuned schedule is required"):
            compiled(model, lines)
