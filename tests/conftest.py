import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests import missing_tools

PACKAGE = Path(__file__).resolve().parents[1] / "build/python"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run slow suites whole, not a sample")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: a slow test, which runs only with --full")
    # Child processes find the same package as the tests do.
    os.environ["PYTHONPATH"] = str(PACKAGE)
    missing_tools.skip_their_tests()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        for item in items:
            if item.get_closest_marker("full"):
                item.add_marker(pytest.mark.skip(reason="runs only with --full"))


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `tenon ARGUMENTS` in this process, in an empty folder."""
    from tenon.commands import main

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Finished(status, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="session")
def opencl_context():
    """A module that keeps the device's context open. For each new context, PoCL reads its built-in
    functions again, which takes longer than most tests do."""
    import tenon
    from tests.models import perceptron

    module = tenon.compile(perceptron(), target="opencl")
    module.run(module.sample_inputs())
    return module


@pytest.fixture(autouse=True)
def no_program_cache(monkeypatch):
    """To hand over a program's binary, PoCL builds every kernel a second time."""
    monkeypatch.setenv("TENON_CACHE_DIR", "")
