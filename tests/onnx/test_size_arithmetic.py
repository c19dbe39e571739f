"""Arithmetic on open sizes gives what the model's own types would."""

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from tests.models import Graph, check


def of_size(build):
    graph = Graph()
    size = graph.Size(graph.input("x", ("rows", "columns"), np.uint8))
    return tenon.compile(graph.model(build(graph, size)))


def as_float(graph, value):
    return graph.Cast(value, to=TensorProto.FLOAT)


@pytest.mark.parametrize(
    ("build", "shape", "expected"),
    [
        (lambda g, n: g.Greater(g.Mul(as_float(g, n), 0.3), 600000.0), (1080, 1920), True),
        (lambda g, n: g.Max(g.Mul(as_float(g, n), 0.25), 600000.0), (2000, 2000), 1e6),
        (lambda g, n: g.Greater(g.Mul(n, 62500), 3_000_000_000), (1, 50000), True),
        (lambda g, n: g.Less(g.Mul(as_float(g, n), 4096.0), 3e9), (1000, 1000), False),
    ],
)
def test_a_large_constant_is_compared_and_not_taken_for_the_end(build, shape, expected):
    assert of_size(build)(np.zeros(shape, np.uint8))[0] == expected


def test_a_resampled_length_rounds_as_float32_does():
    graph = Graph()
    x = graph.input("x", ("n",), np.uint8)
    length = graph.Ceil(graph.Div(graph.Mul(as_float(graph, graph.Shape(x)), 160.0), 441.0))
    model = graph.model(graph.Slice(x, [0], graph.Cast(length, to=TensorProto.INT64)))
    assert tenon.compile(model)(np.zeros(220828, np.uint8))[0].shape == (80119,)


def test_products_are_not_merged_across_a_size_from_data():
    graph = Graph()
    x = graph.DequantizeLinear(graph.input("x", (4, 32), np.uint8), 0.5)

    def product():
        weight = graph.random.integers(-9, 9, (32, 16)).astype(np.int8)
        return graph.MatMul(x, graph.DequantizeLinear(weight, 0.25))

    first = product()
    count = graph.Size(graph.NonZero(graph.input("mask", (5,), np.bool_)))
    second = graph.Mul(product(), as_float(graph, count))
    check(graph.model(graph.MatMul(first, graph.Transpose(second))))
