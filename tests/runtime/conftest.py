import subprocess
import sys
import textwrap

import numpy as np
import pytest

import tenon
from tests.models import Graph


@pytest.fixture(scope="session")
def pair_model():
    """Gives the sum and the product of a and b, of 2 or 5 rows by 3."""
    graph = Graph()
    a, b = (graph.input(name, ("rows", 3)) for name in "ab")
    return graph.model(graph.Add(a, b, outputs=["sum"]), graph.Mul(a, b, outputs=["product"]))


@pytest.fixture(scope="session")
def pair(pair_model):
    return tenon.compile(pair_model, dims={"rows": [2, 5]})


@pytest.fixture(scope="session")
def lookup_model():
    graph = Graph()
    table = graph.constant(np.arange(8, dtype=np.float32) * 10)
    return graph.model(graph.Gather(table, graph.input("ids", (2,), np.int64), name="embed"))


@pytest.fixture(scope="session")
def heavy_model():
    """Has enough work for several threads, and a node that is elided."""
    graph = Graph()
    value = graph.Reshape(graph.input("x", (4, 64, 256)), [256, 256], name="flatten")
    for layer in range(3):
        weight = graph.weight(256, 256, scale=1 / 16)
        value = graph.Relu(graph.MatMul(value, weight, name=f"layer{layer}"))
    return graph.model(value)


@pytest.fixture(scope="session")
def heavy(heavy_model):
    return tenon.compile(heavy_model, threads=2)


@pytest.fixture(scope="session", params=["native", "opencl"])
def target(request):
    return request.param


@pytest.fixture
def script(tmp_path, heavy):
    """Runs Python in a new process, where `module` is `heavy` and `x` its input. Returns stdout."""
    heavy.save(tmp_path / "heavy.so")
    prologue = (
        "import numpy as np, tenon\n"
        "module = tenon.load('heavy.so', threads=2)\n"
        "x = module.sample_inputs()['x']\n"
    )

    def run(source):
        command = [sys.executable, "-c", prologue + textwrap.dedent(source)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run
