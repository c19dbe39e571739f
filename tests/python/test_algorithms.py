"""`algorithms=` and `--no-algorithm` reach the compiler from every way in."""

import numpy as np
import onnx
import pytest

import tenon
from tenon.options import ALGORITHMS
from tests.models import Graph

TARGET = {"target": "x86-64-v3", "threads": 1}


def model_for(algorithm):
    graph = Graph()
    if algorithm == "winograd":
        x, weight = graph.input("x", (1, 64, 28, 28)), graph.weight(64, 64, 3, 3)
        return graph.model(graph.Conv(x, weight, pads=[1] * 4))
    return graph.model(graph.MatMul(graph.input("x", (128, 768)), graph.weight(768, 768)))


def algorithms_in(module):
    return {kernel.schedule.partition(" ")[0] for kernel in module.kernels}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_only_false_rules_an_algorithm_out(name):
    others = {other: other == name for other in ALGORITHMS}
    assert name in algorithms_in(tenon.compile(model_for(name), algorithms=others, **TARGET))
    without = tenon.compile(model_for(name), algorithms={name: False}, **TARGET)
    assert name not in algorithms_in(without)


def test_a_weight_with_too_few_zeros_gets_the_dense_algorithm_that_it_would_anyway():
    graph = Graph()
    weight = graph.random.standard_normal((768, 768), np.float32)
    weight[graph.random.random(weight.shape) < 0.2] = 0
    model = graph.model(graph.MatMul(graph.input("x", (128, 768)), weight))
    for sparse in ("auto", "off"):
        assert algorithms_in(tenon.compile(model, sparse=sparse, **TARGET)) == {"strassen"}


def test_the_flag(command):
    onnx.save(model_for("winograd"), "m.onnx")
    line = "compile m.onnx --target x86-64-v3 --threads 1 --no-algorithm strassen --no-algorithm"
    assert command(*line.split(), "winograd").status == 0
    assert "winograd" not in algorithms_in(tenon.Module("m.so", lazy=True))
    refused = command(*line.split(), "fft")
    assert (refused.status, "'fft' is not an algorithm" in refused.err) == (2, True)


def test_the_tuner_starts_without_it():
    model = model_for("winograd")
    for allowed in (True, False):
        tasks = tenon.extract_tasks(model, algorithms={"winograd": allowed}, **TARGET)
        assert any(task.default_schedule.startswith("winograd") for task in tasks) == allowed


def test_the_backend_sums_exactly_without_winograd():
    random, graph = np.random.default_rng(0), Graph()
    x = random.standard_normal((1, 64, 28, 28), np.float32)
    weight = np.zeros((64, 64, 3, 3), np.float32)
    weight[:, :, 1, 1] = np.eye(64)
    model = graph.model(graph.Conv(graph.input("x", x.shape), weight, pads=[1] * 4))
    prepared = tenon.backend.prepare(model, algorithms={"winograd": False}, sparse="off")
    np.testing.assert_array_equal(prepared.run([x])[0], x)
