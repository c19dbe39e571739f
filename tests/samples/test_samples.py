"""Opens a file of each version of each format. Never regenerate one: add the next beside it.

module-N.so and the records are those of model.onnx, for x86-64-v2 and one thread. opencl-N.so and
web-N.wasm are those of lookup.onnx, with n of 2 and 3: they pick rows of a table by `ids`, multiply
them by a matrix, and sum the products cumulatively. open-* are those of open.onnx, with n up to 4:
it doubles x `trips` times in a loop, finds the places that are not zero, and draws noise.
"""

import json
import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon.track.history import read_run

SAMPLES = Path(__file__).parent
LOOKUPS = [
    ([2, 0], [[54, 108, 162], [64, 128, 192]]),
    ([0, 1, 2], [[10, 20, 30], [42, 84, 126], [96, 192, 288]]),
]
BAD_LOOKUP = "node 'pick': an index is out of range"

each_module_format = pytest.mark.parametrize("version", [1, 2])
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the module holds x86 code")


def printed_in_node(script):
    loader = Path(tenon.__file__).parent / "share/web/tenon.mjs"
    script = f"const {{ load }} = await import({json.dumps(loader.as_uri())}); {script}"
    node = ["node", "--input-type=module", "--eval", script]
    return subprocess.check_output(node, cwd=SAMPLES, text=True).splitlines()


@each_module_format
def test_a_module_is_described(command, version):
    described = command("inspect", SAMPLES / f"module-{version}.so", "--json").json
    assert described["format"] == version
    assert described["variants"][0]["outputs"][0]["shape"] == [1, 3]


@on_x86
@each_module_format
def test_a_module_runs(version):
    module = tenon.load(SAMPLES / f"module-{version}.so")
    assert module(np.array([[1, 10]], np.float32))["y"].tolist() == [[41, 52, 0]]
    assert tenon.verify(SAMPLES / "model.onnx", module)


@each_module_format
def test_an_opencl_module_runs(version):
    module = tenon.load(SAMPLES / f"opencl-{version}.so")
    assert module.manifest["format"] == version
    with pytest.raises(tenon.InputError, match=BAD_LOOKUP):
        module(np.int64([0, 3]))
    for ids, expected in LOOKUPS:
        assert module(np.int64(ids))["y"].tolist() == expected


@each_module_format
def test_a_webassembly_module_runs(version):
    script = f"""
        const model = await load("web-{version}.wasm");
        for (const ids of {[[0, 3]] + [ids for ids, _ in LOOKUPS]}) {{
          const run = model.runAsync([BigInt64Array.from(ids, BigInt)]);
          console.log(await run.then(({{ y }}) => `[${{y.data}}]`, (error) => error.message));
        }}"""
    failure, *results = printed_in_node(script)
    assert failure.startswith(BAD_LOOKUP)
    for result, (_, expected) in zip(results, LOOKUPS, strict=True):
        assert json.loads(result) == np.ravel(expected).tolist()


@pytest.mark.parametrize("name", [pytest.param("open-2.so", marks=on_x86), "open-opencl-2.so"])
def test_a_module_with_open_sizes_runs(name):
    module = tenon.load(SAMPLES / name)
    doubled, places, noise = module([1, 0, 3], 2)
    assert (doubled.tolist(), places.tolist()) == ([4, 0, 12], [[0, 2]])
    assert noise.tolist() != module([1, 0, 3], 2)["noise"].tolist()
    with pytest.raises(tenon.InputError, match=r"'x'.* 5\b"):
        module([0] * 5, 0)


def test_a_webassembly_module_with_open_sizes_runs():
    assert printed_in_node("""
        const model = await load("open-2.wasm");
        const { doubled, places } = model.run([Float32Array.of(1, 0, 3), BigInt64Array.of(2n)]);
        console.log(`${doubled.data} ${places.data} ${places.shape}`);
    """) == ["4,0,12 0,2 1,2"]


def test_a_history_of_format_1_is_read():
    run = read_run(SAMPLES / "history-1.json")
    assert (run.commit.short, run.machine.cores) == ("60c2652", 2)
    assert run.cases["convnet"].figures["kernels"] == 10
    assert len(run.cases["convnet"].samples) == 3


def test_records_of_format_1_apply():
    module = tenon.compile(
        SAMPLES / "model.onnx", target="x86-64-v2", threads=1, records=SAMPLES / "records-1.jsonl"
    )
    assert [kernel.tuned for kernel in module.kernels] == [True]
