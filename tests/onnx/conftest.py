import functools
import os
import zlib

import pytest

import tenon
from tests.models import perceptron

# A driver takes most of a second to build a kernel, so without --full one test in this many runs.
OPENCL_SAMPLING = 16


def pytest_generate_tests(metafunc):
    """A test that takes `target` runs on each, unless its module picks a sample for each itself."""
    if "target" in metafunc.fixturenames and not hasattr(metafunc.module, "pytest_generate_tests"):
        metafunc.parametrize("target", ["native", "opencl"], indirect=True)


@functools.cache
def why_no_opencl():
    try:
        module = tenon.compile(perceptron(), target="opencl")
        module.run(module.sample_inputs())
    except tenon.TenonError as error:
        return str(error)
    return None


@pytest.fixture
def target(request, full):
    if request.param == "opencl":
        sampled = full or hasattr(request.module, "pytest_generate_tests")
        if not sampled and zlib.crc32(request.node.name.encode()) % OPENCL_SAMPLING:
            pytest.skip("runs on OpenCL only with --full")
        if reason := why_no_opencl():
            pytest.skip(f"OpenCL is not available: {reason}")
        return os.environ.get("TENON_TEST_OPENCL", "opencl")
    return request.param
