"""Weights and activations that are stored as half floats."""

import numpy as np
import pytest

import tenon
from benchmarks import synthetic
from tests.models import Graph, check, perceptron

HALVES = {"precision": "float16"}


def rounded(array):
    return array.astype(np.float16).astype(np.float64)


def weight_bytes(module):
    return max(end for _, end in module.manifest["variants"][0]["weight_ranges"])


def test_half_weights_stay_so(target):
    graph = Graph()
    weight = graph.random.standard_normal((301, 256)).astype(np.float16)
    weight[0, :3] = 6e-8, 65504, -0.0
    model = graph.model(graph.MatMul(graph.input("x", (5, 301)), graph.Cast(weight, to=1)))
    module = check(model, target=target)
    assert weight.nbytes <= weight_bytes(module) < 1.2 * weight.nbytes


def test_half_weights_stay_so_when_their_channels_are_padded():
    graph = Graph()
    weight = graph.random.standard_normal((64, 31, 3, 3)).astype(np.float16)
    model = graph.model(graph.Conv(graph.input("x", (1, 31, 4, 4)), graph.Cast(weight, to=1)))
    assert weight_bytes(tenon.compile(model, target="opencl:gpu")) < 1.2 * weight.nbytes


def test_storage_is_rounded_once_and_sums_are_not(target):
    graph = Graph()
    first, second = (graph.random.standard_normal(it, np.float32) for it in [(700, 96), (96, 70)])
    model = graph.model(graph.MatMul(graph.MatMul(graph.input("x", ("rows", 700)), first), second))
    module = tenon.compile(model, target=target, **HALVES)
    assert module.manifest["target"]["precision"] == "float16"
    assert weight_bytes(module) < 0.7 * (first.nbytes + second.nbytes)
    x = graph.random.standard_normal((37, 700), np.float32)
    (found,) = module(x)
    expected = rounded(x @ rounded(first)) @ rounded(second)
    # A few of the hidden values lie so near a tie that they round the other way.
    assert np.median(np.abs(found - expected)) < 0.01 * np.median(
        np.abs(found - x @ first @ second)
    )
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


def test_views_and_concats_of_halves_are_right_and_take_half_the_memory():
    graph = Graph()
    x = graph.input("x", (1, 8, 20, 20))
    a, b = (graph.Conv(x, graph.weight(count, 8, 1, 1)) for count in (12, 7))
    backwards = graph.Slice(graph.Concat(a, b, axis=1), [17], [2], [1], [-1])
    model = graph.model(graph.MaxPool(backwards, kernel_shape=[2, 2]))
    arena = check(model, target="opencl:gpu", **HALVES).variants[0].arena_bytes
    assert arena <= 0.51 * tenon.compile(model, target="opencl:gpu").variants[0].arena_bytes


@pytest.mark.full
def test_masks_and_squares_keep_their_range():
    graph = Graph()
    x, mask = graph.input("x", (6, 16)), graph.input("mask", (6, 1))
    hidden = graph.MatMul(x, graph.weight(16, 32, scale=100))
    shares = graph.Softmax(
        graph.Add(graph.MatMul(hidden, graph.weight(32, 8, scale=1e-3)), graph.Mul(mask, -3e38))
    )
    model = graph.model(shares, graph.ReduceSum(graph.Mul(hidden, hidden), [1]))
    inputs = {
        "x": graph.random.standard_normal((6, 16), np.float32),
        "mask": np.float32([[0], [1]] * 3),
    }
    check(model, inputs, target="opencl:gpu", **HALVES)


@pytest.mark.full
@pytest.mark.parametrize("network", synthetic.MODELS)
def test_small_networks_match(target, network):
    check(synthetic.MODELS[network](), target=target, **HALVES)


@pytest.mark.parametrize(
    ("options", "message"),
    [(HALVES, "float16 is for OpenCL"), ({"precision": "half"}, '"float32" or "float16", not')],
)
def test_a_bad_precision_says_why(options, message):
    with pytest.raises(tenon.InputError, match=message):
        tenon.compile(perceptron(), **options)
