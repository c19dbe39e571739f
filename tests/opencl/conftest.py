import pytest


@pytest.fixture(params=["opencl:cpu", "opencl:gpu"])
def target(request, opencl_context):
    return request.param
