"""Every target runs a host program with loops, branches, and computed task counts and offsets."""

import json
import platform
import string
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tenon.deploy.header import header_of
from tenon.models.reference import run_reference
from tests.models import Graph, perceptron

HERE = Path(__file__).parent
COMPILE = HERE.parents[1] / "build/bin/tenon-compile-host"
ROWS, COLUMNS, THREADS = 9, 1 << 18, 4

ROW = np.ones(COLUMNS, np.float32)
TABLE = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32) + 1

NODE_SCRIPT = """
    import { readFileSync, writeFileSync } from "node:fs";
    const { load } = await import(process.argv[1]);
    const model = await load("module", { warmUp: false });
    const table = new Float32Array(readFileSync("table").buffer);
    writeFileSync("result", model.run([table, new Float32Array(table.length / 9)]).result.data);
"""

C_PROGRAM = """
    #include "rows.h"
    #include <stdio.h>
    float table[ROWS_INPUT0_COUNT], x[ROWS_INPUT1_COUNT];
    float result[ROWS_OUTPUT0_COUNT], y[ROWS_OUTPUT1_COUNT];
    char workspace[ROWS_WORKSPACE_BYTES(2)];
    void in_turn(void *user, int32_t count, void (*task)(void *, int32_t), void *closure) {
      for (int32_t index = 0; index < count; ++index)
        task(closure, index);
    }
    int main(void) {
      TenonStaticThreads threads = {2, in_turn, NULL};
      return !fread(table, sizeof table, 1, stdin) ||
             rows_run(table, x, result, y, workspace, &threads) ||
             !fwrite(result, sizeof result, 1, stdout);
    }
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_rows(target, prefix=None, bad_row=-1):
    """Writes the file "module" with the program of rows.mlir, and gives a library's manifest."""
    graph = Graph()
    result = graph.Abs(graph.input("table", TABLE.shape), name="abs", outputs=["result"])
    model = graph.model(result, graph.Neg(graph.input("x", ROW.shape), name="neg"))
    onnx.save(model, "model.onnx")

    fields = {"entry": f"{prefix or 'tenon'}_run_0", "row_bytes": ROW.nbytes, "bad_row": bad_row}
    (variant,) = tenon.compile(model, target=target, threads=THREADS).manifest["variants"]
    for step, kernel in enumerate(variant["kernels"]):
        name = f"{prefix}_{kernel['name']}" if prefix else kernel["name"]
        facts = {"step": step, "status": step + 1, "name": name, "tasks": kernel["tiles"]}
        fields |= {f"{kernel['nodes'][0]}_{key}": value for key, value in facts.items()}
    Path("host.mlir").write_text(
        string.Template((HERE / "rows.mlir").read_text()).substitute(fields)
    )

    command = [COMPILE, "model.onnx", target, str(THREADS), "host.mlir", *filter(None, [prefix])]
    with open("module", "wb") as module:
        finished = subprocess.run(command, stdout=module, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stderr) if prefix else None


def check_rows(result):
    signs = result.reshape(TABLE.shape) / TABLE
    assert [set(np.unique(row)) for row in signs] == [
        *({1}, {-1}, {1}, {-1}),
        *({-1}, {1}, {1}, {1}),
        {-1, 1},
    ]


@pytest.mark.parametrize(
    ("target", "threads"), [("native", 1), ("native", 2), ("opencl:cpu", 1), ("opencl:gpu", 1)]
)
def test_a_module(target, threads):
    compile_rows(target)
    module = tenon.load("module", threads=threads)
    for _ in range(2):
        check_rows(module(TABLE, ROW)["result"])


@pytest.mark.parametrize("target", ["native", "opencl:gpu"])
def test_a_failure_leaves_loops_and_functions(target):
    compile_rows(target, bad_row=4)
    with pytest.raises(tenon.InputError, match="node 'neg': a check failed"):
        tenon.load("module")(TABLE, ROW)


def test_webassembly():
    compile_rows("wasm32")
    TABLE.tofile("table")
    loader = Path(tenon.__file__).parent / "share/web/tenon.mjs"
    node = ["node", "--input-type=module", "--eval", NODE_SCRIPT, loader.as_uri()]
    subprocess.run(node, check=True)
    check_rows(np.fromfile("result", np.float32))


def test_webassembly_refuses_what_32_bits_cannot_count():
    graph = Graph()
    x = graph.input("x", ("n", 1))
    model = graph.model(graph.Softmax(graph.Add(x, graph.Transpose(x))))
    tenon.compile(model, target="wasm32").save("module")
    script = """
        const { load } = await import(process.argv[1]);
        const model = await load("module", { warmUp: false });
        model.run([{ data: new Float32Array(1 << 16), shape: [1 << 16, 1] }]);
    """
    loader = Path(tenon.__file__).parent / "share/web/tenon.mjs"
    node = ["node", "--input-type=module", "--eval", script, loader.as_uri()]
    finished = subprocess.run(node, capture_output=True, text=True)
    assert f"need {4 << 32} bytes or tasks, and the target counts only to" in finished.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates from x86")
def test_a_static_library_for_arm():
    Path("rows.h").write_text(header_of(compile_rows("aarch64", "rows"), "rows"))
    Path("main.c").write_text(C_PROGRAM)
    flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static"]
    subprocess.run(["clang", *flags, "main.c", "module", "-o", "main"], check=True)
    output = subprocess.check_output(["qemu-aarch64", "main"], input=TABLE.tobytes())
    check_rows(np.frombuffer(output, np.float32))


@pytest.mark.parametrize("target", ["native", "opencl:gpu"])
def test_a_long_open_program_is_split_into_functions(target):
    model = perceptron([4] * 131, batch="n")
    module = tenon.compile(model, target=target, dump="dump")
    (program,) = Path("dump").glob("*-host.mlir")
    assert program.read_text().count("func.func private") == 2
    x = np.random.default_rng(0).standard_normal((5, 4), np.float32)
    (expected,) = run_reference(model, {"x": x}, ["y"]).values()
    assert expected.any()
    np.testing.assert_allclose(module(x)["y"], expected, rtol=1e-4)


@pytest.mark.parametrize(
    "target", ["opencl:cpu", "opencl:gpu", ["x86-64-v2", "x86-64-v3"]], ids=str
)
def test_open_scratch_and_views_whose_start_is_open(target):
    """The product stages rows of an open length, and both slices run backwards."""
    if isinstance(target, list) and platform.machine() != "x86_64":
        pytest.skip("needs x86")
    graph = Graph()
    x = graph.input("x", ("n", "k"))
    backwards = graph.Slice(x, [-1], [-(2**62)], [0], [-1])
    table = graph.Slice(graph.weight(50, 1), [0], graph.Shape(x, end=1))
    rows = graph.Add(backwards, graph.Slice(table, [-1], [-(2**62)], [0], [-1]))
    model = graph.model(graph.MatMul(rows, graph.Transpose(x), outputs=["y"]))
    module = tenon.compile(model, target=target, threads=2)
    if target == "opencl:cpu":
        assert len(module.manifest["variants"][0]["arenas"]) == 2  # one is the scratch
    for shape in [(3, 5), (1, 1), (50, 700), (0, 4), (2, 3)]:
        feed = {"x": graph.random.standard_normal(shape, np.float32)}
        expected = run_reference(model, feed, ["y"])["y"]
        np.testing.assert_allclose(module.run(feed)["y"], expected, rtol=1e-4, atol=1e-3)


def test_a_launch_needs_a_function_that_can_report_its_failure():
    onnx.save(perceptron(), "model.onnx")
    Path("host.mlir").write_text("""
        func.func @tenon_run_0(%call: !host.call, %tasks: i64) {
          host.launch %call step 0 @kernel() tasks %tasks
          return
        }""")
    command = [COMPILE, "model.onnx", "native", "1", "host.mlir"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert "'host.launch' op must be in a function that returns an i32 status" in finished.stderr


@pytest.mark.parametrize("target", ["native", "wasm32", "opencl:gpu"])
def test_the_dump_has_a_launch_for_each_step(target):
    module = tenon.compile(perceptron(), target=target, dump="dump")
    (program,) = Path("dump").glob("*-host.mlir")
    launches = [line for line in program.read_text().splitlines() if "host.launch" in line]
    for step, (launch, kernel) in enumerate(zip(launches, module.kernels, strict=True)):
        assert f"step {step} @{kernel.name}(" in launch
