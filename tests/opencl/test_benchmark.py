"""The command that makes a report about a GPU, on PoCL."""

import re
import subprocess
import sys
import tarfile

import pytest

from benchmarks.opencl.checks import FAMILIES, Device
from tenon.devices.shipped import SHIPPED
from tests.opencl.drivers import ROOT, environment_of, python_on


def benchmark(tmp_path, *arguments, **environment):
    report = tmp_path / "report.md"
    command = "-m", "benchmarks.opencl", "--small", "-o", report, *arguments
    finished = python_on("pocl", *command, **environment)
    return finished, report.read_text() if report.exists() else ""


def test_the_report_has_checks_times_and_the_device(tmp_path):
    finished, report = benchmark(tmp_path, "--seconds", 0, "scan", "cubed")
    assert finished.returncode == 0, finished.stderr + report
    assert "Every result matches the CPU's." in report
    assert re.search(r"scan +\d\.\de[-+]\d+ +1e-04 +plain", report)
    assert re.search(r"product of 128 cubed +[\d.]+ .s", report)
    assert '"platform": "Portable Computing Language"' in report


@pytest.mark.full
def test_a_step_that_fails_is_in_the_report(tmp_path):
    finished, report = benchmark(tmp_path, "scan", POCL_EXTRA_BUILD_FLAGS="-Dget_group_id=absent")
    assert finished.returncode == 1
    assert "FAILED: scan." in report
    assert "cannot build the module's kernels" in report


def test_the_checks_cover_every_algorithm():
    used = {
        kernel.schedule.split()[0]
        for name in ("nvidia-a100", "mali-g610")
        for model in FAMILIES.values()
        for kernel in Device(SHIPPED[name]).compile(model()).kernels
    }
    table = (ROOT / "docs/opencl.md").read_text()
    assert used >= set(re.findall(r"^\| `(gpu_\w+|plain)` \|", table, re.MULTILINE)) != set()


@pytest.mark.full
def test_the_bundle_runs_by_itself(tmp_path):
    archive = tmp_path / "bundle.tar.gz"
    assert python_on("pocl", "-m", "benchmarks.opencl.bundle", "-o", archive).returncode == 0
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    launcher = tmp_path / "tenon-gpu-benchmark/benchmark.py"
    bare = {name: environment_of("pocl")[name] for name in ("OCL_ICD_VENDORS", "PATH")}
    command = sys.executable, "-I", "-S", launcher, "--small", "--seconds", "3"
    subprocess.run(command, cwd=tmp_path, env=bare, check=True)
    report = (tmp_path / "tenon-gpu-report.md").read_text()
    assert all(name in report for name in FAMILIES)
    assert re.search(r"tuned: \d+ trials", report)
