"""The range for dynamic quantisation is found by the kernel that produces the tensor."""

import numpy as np
import pytest

import tenon
from tests.models import Graph

WIDTH = 43


def dense(graph, x):
    return graph.MatMul(x, graph.random.standard_normal((WIDTH, 21), np.float32))


def integer(graph, x, density=1):
    weight = graph.random.integers(-128, 128, (WIDTH, 40), np.int8)
    weight[graph.random.random(WIDTH) > density] = 0
    sums = graph.MatMulInteger(graph.QuantizeLinear(x, np.float32(0.02), np.uint8(99)), weight)
    return graph.Cast(sums, to=1)


def sparse(graph, x):
    return integer(graph, x, density=0.08)


def normalized(graph, x):
    return graph.LayerNormalization(x, np.ones(WIDTH, np.float32))


def attention(graph, x):
    weights = graph.Softmax(graph.MatMul(x, graph.Transpose(x)))
    return graph.Transpose(graph.MatMul(weights, x))


def reciprocal(graph, x):
    """A lane past the end, which is loaded as 0, would give infinity."""
    return graph.Reciprocal(graph.Transpose(x))


PRODUCERS = [dense, integer, sparse, normalized, attention, reciprocal]


def compiled(rows):
    graph = Graph()
    x = graph.input("x", (rows, WIDTH))
    outputs = []
    for produce in PRODUCERS:
        y = produce(graph, x)
        outputs += [y, *graph.node("DynamicQuantizeLinear", y, outputs=3)[1:]]
    return tenon.compile(graph.model(*outputs), threads=2)


def check(module, rows, size=1):
    x = np.random.default_rng(rows).standard_normal((rows, WIDTH), np.float32) * size
    results = iter(module.run({"x": x}))
    for produce, y, scale, zero in zip(PRODUCERS, results, results, results, strict=True):
        low, high = y.min(initial=0), y.max(initial=0)
        assert scale == ((high - low) / np.float32(255) or 1), produce.__name__
        assert zero == np.rint(-low / scale), produce.__name__


@pytest.mark.parametrize("rows", [301, pytest.param(1, marks=pytest.mark.full)])
def test_no_kernel_reads_the_tensor_again(rows):
    module = compiled(rows)
    check(module, rows)
    # All that is left joins the two ends of 64 parts.
    ranges = [kernel.name.split("_")[1] for kernel in module.kernels if kernel.kind == "range"]
    assert ranges == ["128"] * len(PRODUCERS)


def test_a_range_is_over_the_size_at_hand_whatever_ran_before():
    module = compiled("rows")
    for rows, size in [(2000, 3), (13, 1), (1, 0.1), (0, 1)]:
        check(module, rows, size)
