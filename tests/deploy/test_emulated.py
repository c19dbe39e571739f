"""Runs the runtime and modules on other CPUs than this one, under QEMU, and in bare systems."""

import ctypes
import fcntl
import os
import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tests.blocks import weights
from tests.deploy import cases
from tests.integer import products
from tests.models import Graph, perceptron

ROOT = Path(__file__).parents[2]
ARM_LEVELS = ["aarch64", "aarch64+dotprod", "aarch64+i8mm"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates from x86")


def build_runner(folder, package, *flags):
    source, libraries = Path(__file__).with_name("RunModule.cpp"), package / "lib"
    link = ["-fuse-ld=lld", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltenon_runtime"]
    command = ["clang++", "-std=c++20", *flags, f"-I{package / 'include'}", source, *link]
    subprocess.run([*command, "-o", folder / "run"], check=True)
    return folder / "run"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """The command that runs a module on the first 64-bit Arm core."""
    build = ROOT / "build/aarch64"
    build.mkdir(exist_ok=True)
    settings = [f"-DTENON_{part}=OFF" for part in ("COMPILER", "PYTHON", "TESTS")]
    settings += ["--toolchain", ROOT / "cmake/Aarch64.cmake"]
    # As one file and without optimisation, it builds much sooner.
    settings += ["-DCMAKE_BUILD_TYPE=None", "-DCMAKE_UNITY_BUILD=ON"]
    settings += ["-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    with open(build / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["cmake", "-GNinja", "-S", ROOT, "-B", build, *settings], check=True)
        subprocess.run(["ninja", "-C", build, "tenon_runtime"], check=True)
    folder = tmp_path_factory.mktemp("arm")
    runner = build_runner(folder, build / "python/tenon", "--target=aarch64-linux-gnu")
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a53", runner]


@pytest.fixture(scope="module")
def old_x86(tmp_path_factory):
    """The command that runs a module on a CPU without AVX."""
    runner = build_runner(tmp_path_factory.mktemp("x86"), Path(tenon.__file__).parent)
    return ["qemu-x86_64", "-cpu", "Nehalem", runner]


def run(machine, case, target, folder):
    module = tenon.compile(case.model, target=target, threads=2)
    module.save(folder / "model.so")
    case.write_inputs(folder)
    result = subprocess.run([*machine, "model.so"], cwd=folder, capture_output=True, text=True)
    return module, result


@pytest.mark.parametrize("make_case", cases.ALL)
def test_aarch64_matches_onnx_runtime(arm, make_case, tmp_path):
    case = make_case()
    module, result = run(arm, case, "aarch64", tmp_path)
    assert result.returncode == 0, result.stderr
    case.check_files(tmp_path)
    with pytest.raises(tenon.InputError, match="compiled for aarch64, so it cannot run on this"):
        module.run(case.inputs)


@pytest.mark.parametrize("make_case", products.ALL)
@pytest.mark.parametrize("target", ARM_LEVELS)
def test_integer_sums_are_exact_on_arm(arm, target, make_case, tmp_path, full):
    if not full and make_case != products.matmuls and target != ARM_LEVELS[-1]:
        pytest.skip("runs only with --full")
    case = make_case()
    _, result = run([*arm[:-2], "max", arm[-1]], case, target, tmp_path)
    assert result.returncode == 0, result.stderr
    case.check_files(tmp_path)


def test_rows_copied_in_pairs_are_exact_at_every_size(arm, tmp_path):
    tenon.compile(products.wide_products(1).model, target="aarch64+i8mm", threads=2).save(
        tmp_path / "model.so"
    )
    for side in [1, 3, 8, 45]:
        case = products.wide_products(side)
        case.write_inputs(tmp_path)
        for at, array in enumerate(case.inputs.values()):
            np.array(array.shape, np.int64).tofile(tmp_path / f"shape{at}")
        subprocess.run([*arm[:-2], "max", arm[-1], "model.so"], cwd=tmp_path, check=True)
        case.check_files(tmp_path)


@pytest.mark.parametrize(("target", "level"), [("aarch64", 0), ("aarch64+dotprod", 4)])
def test_block_quantized_products_on_arm(arm, target, level, tmp_path, full):
    if not (full or level):
        pytest.skip("runs only with --full")
    case = weights.fixed_products(level)
    _, result = run([*arm[:-2], "max", arm[-1]], case, target, tmp_path)
    assert result.returncode == 0, result.stderr
    case.check_files(tmp_path)


def test_an_old_arm_core_picks_the_level_that_it_has(arm, tmp_path):
    case = products.matmuls()
    _, result = run(arm, case, ARM_LEVELS, tmp_path)
    assert result.returncode == 0, result.stderr
    case.check_files(tmp_path)
    _, result = run(arm, case, "aarch64+dotprod", tmp_path)
    assert "needs CPU features that this machine lacks: dotprod" in result.stderr


def test_an_old_cpu_picks_the_level_that_it_has(old_x86, tmp_path):
    case = cases.every_kernel()
    _, result = run(old_x86, case, ["x86-64-v2", "x86-64-v3"], tmp_path)
    assert result.returncode == 0, result.stderr
    case.check_files(tmp_path)


def test_an_old_cpu_refuses_a_higher_level(old_x86, tmp_path):
    case = cases.case_of(perceptron(), {"x": np.zeros((4, 16), np.float32)})
    _, result = run(old_x86, case, "x86-64-v3", tmp_path)
    assert result.returncode == 1
    assert "needs CPU features that this machine lacks: avx, avx2" in result.stderr


@pytest.fixture(scope="module")
def opencl_module(tmp_path_factory):
    """It has more steps than one function of a host program holds."""
    graph = Graph()
    value = graph.Gather(graph.weight(9, 8), graph.input("ids", (5,), np.int64))
    for _ in range(35):
        value = graph.Softmax(graph.MatMul(value, graph.weight(8, 8)))
    path = tmp_path_factory.mktemp("opencl") / "model.so"
    tenon.compile(graph.model(value), target="opencl:gpu").save(path)
    return path


def check_launches(machine, module, folder, *flags, **details):
    """Runs the module on a driver that only prints launches, and compares with the manifest's."""
    source, driver = Path(__file__).with_name("PrintingDriver.c"), folder / "driver.so"
    # The Arm sysroot has no OpenCL headers, and those of this machine suit any architecture.
    build = ["clang", "-shared", "-fPIC", "-fuse-ld=lld", "-idirafter", "/usr/include", *flags]
    subprocess.run([*build, source, "-o", driver], check=True)
    environment = os.environ | {"TENON_OPENCL_LIBRARY": str(driver)}
    printed = subprocess.check_output(
        [*machine, module], cwd=folder, env=environment, text=True, **details
    )

    expected = []
    for step, kernel in enumerate(tenon.load(module).manifest["variants"][0]["kernels"]):
        (launch,) = kernel["launches"]
        offsets = [argument.get("offset", 4 * step) for argument in launch["arguments"]]
        words = [launch["kernel"], *launch["global"], *launch["local"], *offsets]
        expected.append(" ".join(map(str, words)))
    assert len(expected) > 64
    assert printed.splitlines() == expected


@pytest.mark.parametrize("page_bytes", [4096, 65536])
def test_an_opencl_module_runs_on_an_arm_host(arm, opencl_module, tmp_path, page_bytes):
    qemu, *rest = arm
    machine = [qemu, "-p", str(page_bytes), *rest]
    check_launches(machine, opencl_module, tmp_path, "--target=aarch64-linux-gnu")


def test_an_opencl_module_needs_no_optional_cpu_feature(old_x86, opencl_module, tmp_path):
    check_launches(["qemu-x86_64", "-cpu", "Opteron_G1", old_x86[-1]], opencl_module, tmp_path)


def test_an_opencl_module_needs_no_proc_and_no_executable_file(old_x86, opencl_module, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"]).returncode:
        pytest.skip("this system allows no private mounts")
    (tmp_path / "data").mkdir()
    script = """
        mount -t tmpfs -o noexec none data
        mount -t tmpfs none /proc
        cp "$1" data/model.so
        exec "$0" data/model.so"""
    check_launches([*private, "sh", "-ec", script, old_x86[-1]], opencl_module, tmp_path)


def test_an_opencl_module_makes_no_written_page_executable(old_x86, opencl_module, tmp_path):
    set_policy, get_policy, refuse_exec_gain = 65, 66, 1  # PR_SET_MDWE and its kin
    prctl = ctypes.CDLL(None).prctl
    if prctl(get_policy, 0, 0, 0, 0) < 0:
        pytest.skip("this kernel cannot forbid it")

    def forbid():
        assert prctl(set_policy, refuse_exec_gain, 0, 0, 0) == 0

    check_launches([old_x86[-1]], opencl_module, tmp_path, preexec_fn=forbid)


def test_native_means_the_features_that_a_cpu_has_and_not_its_name(tmp_path):
    case = cases.case_of(perceptron(), {"x": np.ones((4, 16), np.float32)})
    onnx.save(case.model, tmp_path / "model.onnx")
    case.write_inputs(tmp_path)
    machine = ["qemu-x86_64", "-cpu", "Haswell,-avx2,-fma"]
    compile_and_run = [ROOT / "build/bin/tenon-run-guarded", "model.onnx", "native"]
    subprocess.run([*machine, *compile_and_run], cwd=tmp_path, check=True)
    case.check_files(tmp_path)
