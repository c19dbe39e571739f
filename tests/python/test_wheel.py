"""What pip makes of the checkout. tests/deploy/test_self_contained.py has the released wheels."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
import onnx
import pytest

import tenon
from tests.models import perceptron

ROOT = Path(__file__).parents[2]

# Stands between Ninja and the compiler, and hands over the object file that the checkout has.
REUSE_OBJECTS = f"""#!/bin/sh
for word; do [ "$previous" = -o ] && object=$word; previous=$word; done
cp "{ROOT}/build/$object" "$object" || exec "$@"
"""


class Installation:
    """An environment outside the checkout, which borrows its dependencies from this one."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        (self.packages,) = folder.glob("venv/lib/*/site-packages")
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        self.environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        onnx.save(perceptron(), folder / "model.onnx")

    def run(self, program, *arguments, status=0):
        command = [self.folder / "venv/bin" / program, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    def install(self, *arguments):
        self.run("python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", *arguments)

    def packing(self, *folders):
        """Flags that make pip pack what those folders of the build hold, and compile nothing."""
        lines = ["cmake_minimum_required(VERSION 3.24)", "project(Built NONE)"]
        for folder in folders:
            lines.append(f'install(SCRIPT "{ROOT}/{folder}/cmake_install.cmake" ALL_COMPONENTS)')
        (self.folder / "CMakeLists.txt").write_text("\n".join(lines))
        return "--config-settings", f"cmake.source-dir={self.folder}"


def test_a_wheel_of_the_build_works_outside_the_checkout(tmp_path):
    place = Installation(tmp_path)
    place.install(*place.packing("build"), ROOT)
    assert (place.packages / f"tenon_compiler-{tenon.__version__}.dist-info").is_dir()
    assert (place.packages / "tenon/py.typed").is_file()
    place.run("tenon", "tune", "model.onnx", "--records", "r.jsonl", "--trials", "4")
    place.run("tenon", "compile", "model.onnx", "--records", "r.jsonl")
    assert "The outputs match" in place.run("tenon", "verify", "model.onnx", "model.so")
    cmake = Path(place.run("tenon", "--cmake-dir").strip())
    assert cmake.is_relative_to(place.packages)
    for needed in ("TenonConfig.cmake", "../../libtenon_runtime.so", "../../../include/tenon"):
        assert (cmake / needed).exists()


def test_the_runtimes_wheel_is_small_and_needs_only_numpy(tmp_path):
    place = Installation(tmp_path)
    flags = ["--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path]
    flags += place.packing("build/runtime", "build/autotune/runner", "build/python/native/runtime")
    place.run("python", "-m", "pip", "wheel", *flags, ROOT / "python/runtime-wheel")
    (wheel,) = tmp_path.glob("tenon_runtime-*.whl")
    assert wheel.stat().st_size < 2_000_000
    place.install(wheel)
    (place.packages / "borrowed.pth").unlink()
    for package in Path(numpy.__file__).parents[1].glob("numpy*"):
        (place.packages / package.name).symlink_to(package)
    tenon.compile(perceptron()).save(tmp_path / "model.so")
    assert "a run" in place.run("tenon", "bench", "model.so", "--min-time", "0")
    assert "has no working compiler" in place.run("tenon", "compile", "model.onnx", status=3)
    assert "No module named 'onnx" in place.run(
        "tenon", "verify", "model.onnx", "model.so", status=3
    )


@pytest.mark.full
def test_the_runtime_alone_installs_from_a_git_url(tmp_path):
    place = Installation(tmp_path)
    place.environment["TENON_COMPILER"] = "OFF"
    place.install(f"git+{ROOT.as_uri()}")
    tenon.compile(perceptron()).save(tmp_path / "model.so")
    assert "a run" in place.run("tenon", "bench", "model.so", "--min-time", "0")
    assert "has no working compiler" in place.run("tenon", "compile", "model.onnx", status=3)


@pytest.mark.full
def test_the_compiler_installs_from_a_git_url(tmp_path):
    place = Installation(tmp_path)
    launcher = tmp_path / "reuse"
    launcher.write_text(REUSE_OBJECTS)
    launcher.chmod(0o755)
    reuse = f"cmake.define.CMAKE_CXX_COMPILER_LAUNCHER={launcher}"
    place.install("--config-settings", reuse, f"git+{ROOT.as_uri()}")
    place.run("tenon", "compile", "model.onnx")
    assert "The outputs match" in place.run("tenon", "verify", "model.onnx", "model.so")
