import pytest


@pytest.fixture(autouse=True)
def no_program_cache(monkeypatch):
    """To hand over a program's binary, PoCL builds every kernel a second time."""
    monkeypatch.setenv("TENON_CACHE_DIR", "")


@pytest.fixture(params=["opencl:cpu", "opencl:gpu"])
def target(request):
    return request.param
