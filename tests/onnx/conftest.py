import os
import zlib

import pytest

# A driver is slow to build kernels, so without --full one test in this many runs.
OPENCL_SAMPLING = 16


def pytest_generate_tests(metafunc):
    """A test that takes `target` runs on each, unless its module picks a sample for each itself."""
    if "target" in metafunc.fixturenames and not hasattr(metafunc.module, "pytest_generate_tests"):
        metafunc.parametrize("target", ["native", "opencl"], indirect=True)


@pytest.fixture
def target(request, full):
    if request.param == "opencl":
        sampled = full or hasattr(request.module, "pytest_generate_tests")
        if not sampled and zlib.crc32(request.node.name.encode()) % OPENCL_SAMPLING:
            pytest.skip("runs on OpenCL only with --full")
        request.getfixturevalue("opencl_context")
        return os.environ.get("TENON_TEST_OPENCL", "opencl")
    return request.param
