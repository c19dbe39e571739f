import ctypes
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from benchmarks import synthetic
from benchmarks.hot_loops import SPILL, accumulating_loops
from tests.deploy import cases
from tests.deploy.cases import LEVELS
from tests.models import Graph

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86 code")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_cases_use_every_algorithm():
    kernels = tenon.compile(cases.every_kernel().model, target="x86-64-v3").kernels
    used = {kernel.schedule.split()[0] for kernel in kernels}
    wanted = "attention bsr_features bsr_tokens direct lines map plain tiled window winograd"
    assert used >= set(wanted.split())


@pytest.mark.parametrize("make_case", cases.SMALL)
@pytest.mark.parametrize("target", [*LEVELS, "aarch64"])
def test_a_module_has_no_undefined_symbol(target, make_case, tmp_path):
    path = tmp_path / "model.so"
    tenon.compile(make_case().model, target=target).save(path)
    assert "tenon_run_0" in output_of("llvm-nm", "--defined-only", path)
    assert output_of("llvm-nm", "--undefined-only", path) == ""
    assert "NEEDED" not in output_of("llvm-readelf", "--dynamic", path)


@pytest.mark.parametrize("make_case", cases.ALL)
@pytest.mark.parametrize("target", LEVELS)
def test_each_level_matches_onnx_runtime(target, make_case):
    if target not in cases.runnable_targets():
        pytest.skip(f"this CPU cannot run {target}")
    case = make_case()
    module = tenon.compile(case.model, target=target, threads=2)
    case.check(array.tobytes() for array in module.run(case.inputs))


@on_x86
def test_native_code_uses_the_widest_vectors_that_linux_reports():
    flags = Path("/proc/cpuinfo").read_text().split()
    module = tenon.compile(synthetic.matmuls(64, 64, 64))
    (kernel,) = module.manifest["variants"][0]["kernels"]
    assert kernel["vector_width"] == (16 if "avx512vl" in flags else 8 if "avx" in flags else 4)


def test_each_target_has_register_tiles_of_its_own():
    def tile(target):
        (kernel,) = tenon.compile(synthetic.matmuls(240, 256, 960), target=target).kernels
        knobs = dict(word.split("=") for word in kernel.schedule.split()[1:])
        return int(knobs["rows"]) * int(knobs["vectors"])

    assert 8 <= tile("x86-64-v2") <= tile("x86-64-v3") < 16
    assert 16 <= tile("x86-64-v4") < 32
    assert 16 <= tile("aarch64") < 32


@pytest.mark.parametrize(
    ("target", "multiply_add", "full_width"),
    [("x86-64-v4", r"vfmadd\w+ .*", "%zmm"), ("aarch64", r"fmla .*", ".4s")],
)
@pytest.mark.parametrize(
    "model", ["convnet", "encoder-90-16x1", pytest.param("encoder", marks=pytest.mark.full)]
)
def test_hot_loops_use_whole_vectors_and_do_not_spill(
    model, target, multiply_add, full_width, tmp_path
):
    tenon.compile(synthetic.MODELS[model](), target=target, dump=tmp_path)
    assembly = "".join(path.read_text() for path in tmp_path.glob("*kernels.s"))
    hot = [it for it in accumulating_loops(assembly) if len(re.findall(multiply_add, it)) >= 8]
    assert len(hot) >= 4
    for loop in hot:
        assert all(full_width in line for line in re.findall(multiply_add, loop)), loop
        assert not re.search(SPILL, loop), loop


def aligned(size):
    block = np.zeros(size + 64, np.uint8)
    return block[-block.ctypes.data % 64 :][:size]


@on_x86
def test_the_tile_shapes_of_avx512_run_on_the_instructions_of_this_machine(tmp_path):
    case = cases.every_kernel()
    module = tenon.compile(case.model, target="x86-64-v4", dump=tmp_path)
    module.save(tmp_path / "wide.so")
    sources, library = sorted(tmp_path.glob("*kernels.ll")), tmp_path / "narrow.so"
    assert "<16 x float>" in sources[0].read_text()
    output_of("clang", "-shared", "-fPIC", "-w", *sources, "-o", library)
    section = f".tenon.weights={tmp_path / 'weights'}"
    output_of("llvm-objcopy", "--dump-section", section, tmp_path / "wide.so")

    stored, (variant,) = np.fromfile(tmp_path / "weights", np.uint8), module.variants
    memory = [aligned(size) for size in (stored.size, variant.arena_bytes, variant.scratch_bytes)]
    memory[0][:] = stored
    inputs = [case.inputs[port.name] for port in module.inputs]
    outputs = [np.empty(port.shape, port.dtype) for port in module.outputs]
    tables = [np.uintp([array.ctypes.data for array in group]) for group in (inputs, outputs)]
    call = np.uintp([0, *(array.ctypes.data for array in tables + memory), 0])
    call[0] = call.nbytes
    assert ctypes.CDLL(library).tenon_run_0(call.ctypes) == 0
    case.check(array.tobytes() for array in outputs)


@on_x86
def test_a_module_of_several_levels_runs_the_best_that_this_machine_has():
    case = cases.every_kernel()
    module = tenon.compile(case.model, target=LEVELS)
    variants = module.manifest["variants"]
    assert [max(k["vector_width"] for k in v["kernels"]) for v in variants] == [16, 8, 4]
    best = variants[-len(cases.runnable_targets())]
    assert [kernel.name for kernel in module.kernels] == [k["name"] for k in best["kernels"]]
    case.check(array.tobytes() for array in module.run(case.inputs))


def test_levels_share_the_weights_that_they_pack_alike(tmp_path):
    graph = Graph()
    model = graph.model(graph.Gather(graph.weight(4096, 256), graph.input("i", (3,), np.int64)))
    tenon.compile(model, target=LEVELS).save(tmp_path / "model.so")
    assert 4 << 20 < (tmp_path / "model.so").stat().st_size < 5 << 20


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("riscv64", "unknown target 'riscv64'; the targets are native, x86-64-v2"),
        (["x86-64-v3", "aarch64"], "'aarch64' cannot share a module"),
        (tenon.Target("aarch64", cpu="znver3"), "LLVM knows no aarch64 CPU named 'znver3'"),
    ],
)
def test_a_wrong_target_is_named(target, words):
    with pytest.raises(tenon.InputError, match=words):
        tenon.compile(synthetic.matmuls(1, 1, 1), target=target)
