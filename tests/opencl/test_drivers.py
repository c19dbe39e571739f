"""The schedules for GPUs, on each driver that runs without one."""

import json

import pytest

import tenon
from tests.models import perceptron
from tests.opencl.drivers import python_on

full = pytest.mark.full


@pytest.mark.parametrize(
    ("driver", "scale", "device", "most_items"),
    [
        ("pocl", "small", "0", 256),
        ("pocl-64", "small", "0", 64),
        ("rusticl", "small", None, 32),
        ("oclgrind", "tiny", "0", 256),
        pytest.param("intel", "tiny", "0", 256, marks=full),
        pytest.param("pocl", "real", "0", 256, marks=full),
        pytest.param("intel", "real", "0", 256, marks=full),
        pytest.param("pocl-64", "real", "0", 64, marks=full),
        pytest.param("rusticl", "real", "0", 32, marks=full),
    ],
)
def test_whole_models_match_the_cpu(driver, scale, device, most_items):
    finished = python_on(driver, "-m", "tests.opencl.whole_models", scale, *filter(None, [device]))
    assert finished.returncode == 0, finished.stderr
    assert "Kernel: " not in finished.stderr  # as in each of Oclgrind's reports
    found = json.loads(finished.stdout)
    assert list(found) == ["resnet18", "rotary", "sparse"]
    assert max(it["error"] for it in found.values()) < 1e-4, found
    assert min(most_items, 64) <= max(it["group"] for it in found.values()) <= most_items
    assert found["sparse"]["sparse"]


@full
@pytest.mark.parametrize("driver", ["pocl", "pocl-64", "rusticl", "intel"])
def test_the_node_tests_of_onnx_pass(driver):
    suite = "tests/onnx/test_node_suite.py::test_node", "-k", "opencl", "--full", "--quiet"
    finished = python_on(driver, "-m", "pytest", *suite, TENON_TEST_OPENCL="opencl:gpu")
    assert finished.returncode == 0, finished.stdout[-5000:]
    assert " passed" in finished.stdout


def test_a_description_has_the_limit_of_a_built_kernel():
    (device,) = json.loads(python_on("rusticl", "-m", "tenon", "devices", "--json").stdout)[
        "opencl"
    ]
    assert "cl_khr_fp64" not in device["extensions"]
    assert device["max_work_group"] == (32 if device["driver"].startswith("22.") else 1024)


def test_other_tests_do_not_get_the_device_of_mesa():
    for target in ("opencl", "opencl:cpu", "opencl:gpu"):
        assert "llvmpipe" not in tenon.compile(perceptron(), target=target).device


def test_mesa_keeps_the_sign_of_a_widened_int():
    """In a select among vectors of 64 bits, and in the emulated doubles of a power."""
    script = """
import numpy as np
from tests.onnx.harness import apply, floats
print(*set(apply("opencl:gpu", "Div", np.full(60, 19), np.full(60, 4)).tolist()))
print(*apply("opencl:gpu", "Pow", floats([0.5]), floats([3])))
"""
    assert python_on("rusticl", "-c", script).stdout == "4\n0.125\n"
