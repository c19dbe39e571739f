import pytest


@pytest.fixture(params=["opencl:cpu", "opencl:gpu"])
def target(request):
    return request.param
