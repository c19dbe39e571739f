"""Runs the runtime and modules on other CPUs than this one, under QEMU."""

import fcntl
import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tests.deploy import cases
from tests.models import perceptron

ROOT = Path(__file__).parents[2]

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


def test_native_means_the_features_that_a_cpu_has_and_not_its_name(tmp_path):
    case = cases.case_of(perceptron(), {"x": np.ones((4, 16), np.float32)})
    onnx.save(case.model, tmp_path / "model.onnx")
    case.write_inputs(tmp_path)
    machine = ["qemu-x86_64", "-cpu", "Haswell,-avx2,-fma"]
    compile_and_run = [ROOT / "build/bin/tenon-run-guarded", "model.onnx", "native"]
    subprocess.run([*machine, *compile_and_run], cwd=tmp_path, check=True)
    case.check_files(tmp_path)
