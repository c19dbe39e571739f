import functools

import pytest

import tenon
from tests.models import perceptron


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
def target(request):
    if request.param == "opencl" and (reason := why_no_opencl()):
        pytest.skip(f"OpenCL is not available: {reason}")
    return request.param
