"""Sorting, positions of extremes, scans and mapped reductions, at lengths that take each path."""

import numpy as np
import pytest

from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, apply, close, same, single


def with_ties(shape, dtype):
    """Few distinct values, among them the type's extremes."""
    random = np.random.default_rng(0)
    x = random.integers(0, 100, shape).astype(dtype)
    is_float = np.dtype(dtype).kind == "f"
    for value in (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x[random.random(shape) < 0.002] = value
    return x


@pytest.mark.parametrize(("dtype", "largest"), [("f4", 1), ("f8", 0), ("u1", 0), ("i8", 1)])
@pytest.mark.parametrize(("length", "k"), [(3, 2), (70, 1), (170, 9), (333, 333), (1001, 7)])
def test_top_k(target, dtype, largest, length, k):
    x = with_ties((2, length, 3), dtype)
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis=1, kind="stable")[:, :k]
    values, indices = apply(target, "TopK", x, [k], axis=1, largest=largest, outputs=2)
    same(indices, order)
    same(values, np.take_along_axis(x, order, 1))


@pytest.mark.parametrize(("dtype", "length"), [("i4", 500), ("i8", 500), ("i8", 5)])
def test_top_k_of_nothing_but_the_lowest_value(target, dtype, length):
    x = np.full(length, np.iinfo(dtype).min, dtype)
    same(apply(target, "TopK", x, [3], outputs=2)[1], [0, 1, 2])


SHAPES = [((5, 1003), 1), ((1003, 5), 0), ((2, 21, 101), 1), ((1500, 3), 1)]


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_positions_of_extremes(target, dtype, shape, axis):
    x = with_ties(shape, dtype)
    if dtype == "f4":
        x.flat[[7, -1]] = np.nan
    graph = Fed()
    name, keywords = graph.feed(x), {"axis": axis, "keepdims": 0}
    outputs = graph.ArgMax(name, **keywords), graph.ArgMin(name, select_last_index=1, **keywords)
    first, last = graph.run(*outputs, target=target)
    same(first, x.argmax(axis))
    same(last, shape[axis] - 1 - np.flip(x, axis).argmin(axis))


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_reductions_of_a_function(target, shape, axis):
    graph = Fed()
    name = graph.noise(*shape)
    x = graph.feeds[name].astype(np.float64)
    log_sum = np.log(np.exp(x).sum(axis, keepdims=True))
    outputs = {
        graph.LogSoftmax(name, axis=axis): x - log_sum,
        graph.ReduceLogSumExp(name, [axis]): log_sum,
        graph.ReduceL1(name, [axis]): np.abs(x).sum(axis, keepdims=True),
        graph.Einsum(name, name, equation="...i,...i->..."): (x * x).sum(-1),
        graph.ReduceL2(name): np.sqrt((x * x).sum(keepdims=True)),
    }
    for actual, expected in zip(graph.run(*outputs, target=target), outputs.values(), strict=True):
        close(actual, expected.astype(np.float32), 1e-6)


@pytest.mark.parametrize(("reverse", "exclusive"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("shape", "axis"), [((200_000,), 0), ((301, 133), 0), ((2, 9, 1031), 1)])
def test_long_scans_are_as_accurate_as_onnx_runtime(target, shape, axis, reverse, exclusive):
    x = np.random.default_rng(0).random(shape, np.float32)
    graph, outputs = single("CumSum", x, axis, reverse=reverse, exclusive=exclusive)
    wide = x.astype(np.float64)
    exact = np.flip(np.flip(wide, axis).cumsum(axis), axis) if reverse else wide.cumsum(axis)
    exact -= wide * exclusive
    (theirs,) = run_reference(graph.model(*outputs), graph.feeds, outputs).values()
    (ours,) = graph.run(*outputs, target=target)
    assert np.abs(ours - exact).max() <= 4 * np.abs(theirs - exact).max()


def test_a_deep_grouped_product_does_not_drift(target):
    depth = 100_003
    x, weights = np.full((1, depth), 0.1, "f"), np.ones((1, depth, 2), "f")
    same(apply(target, "GroupedMatMul", x, weights, [[0]], opset=29), [[[depth / 10] * 2]], 4e-6)


@pytest.mark.parametrize("length", [20, 256, 1003])
def test_log_softmax_with_ties_masks_and_tiny_terms(target, length):
    x = np.full((6, length), -np.inf, np.float32)
    x[0], x[1, [3, -1]], x[2:4] = 7, [0, -40], 1
    x[2, -1], x[3, 1], x[4, 5], x[5, [0, 2, length // 2]] = np.nan, np.inf, -1e30, 2
    expected = np.full_like(x, -np.inf)
    expected[0], expected[1, [3, -1]], expected[2:4] = -np.log(length), [-np.exp(-40), -40], np.nan
    expected[4, 5], expected[5, [0, 2, length // 2]] = 0, -np.log(3)
    same(apply(target, "LogSoftmax", x), expected)


def test_after_a_convolution_whose_channels_are_innermost(target):
    graph = Fed()
    x = graph.Conv(graph.noise(1, 8, 11, 13), graph.weight(80, 8, 3, 3), pads=[1] * 4)
    outputs = [
        graph.ArgMax(x, axis=1),
        graph.LogSoftmax(x, axis=1),
        graph.LogSoftmax(graph.Flatten(x)),
        graph.ReduceL2(x, [1, 3]),
        graph.CumSum(x, 1),
        graph.CumSum(graph.Reshape(x, [4, -1]), 0),
        *graph.TopK(x, [3], axis=1, outputs=2),
        graph.ConvTranspose(x, graph.weight(80, 16, 3, 3), strides=[2, 2]),
        graph.Col2Im(graph.Reshape(x, [1, 80, -1]), [12, 14], [2, 2]),
        graph.ScatterND(x, [[0, 7]], graph.noise(1, 11, 13)),
    ]
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs).values()
    for actual, wanted in zip(graph.run(*outputs, target=target), expected, strict=True):
        close(actual, wanted)
