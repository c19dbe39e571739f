"""Windows, programs and maps with loops run in vectors, and give exactly what they should."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from tests.models import Graph, check


def algorithms_of(module):
    return [kernel.schedule.split()[0] for kernel in module.kernels]


def windowed(operator, shape, window):
    graph = Graph()
    x, pads = graph.input("x", shape), [extent // 2 for extent in window] * 2
    if operator == "Conv":
        weight = graph.weight(shape[1], 1, *window)
        return graph.model(graph.Conv(x, weight, group=shape[1], pads=pads))
    return graph.model(graph.node(operator, x, kernel_shape=window, pads=pads))


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "Conv"])
@pytest.mark.parametrize(
    ("shape", "window"),
    [((1, 16, 3000), [1001]), ((1, 2, 40, 70), [9, 67]), ((1, 1, 50, 130), [3, 3])],
)
def test_wide_windows_and_single_channels_are_one_vector_kernel(operator, shape, window):
    assert algorithms_of(check(windowed(operator, shape, window))) == ["planar_window"]


@pytest.mark.parametrize("target", ["aarch64", "wasm32", "x86-64-v3", "opencl:cpu"])
def test_a_wide_window_is_vectorized_for_every_cpu(target):
    model = windowed("Conv", (1, 32, 80, 80), [75, 75])
    assert algorithms_of(tenon.compile(model, target=target)) == ["planar_window"]


def test_a_small_window_between_convolutions_keeps_channels_last():
    graph = Graph()
    x = graph.Conv(graph.input("x", (1, 8, 64, 64)), graph.weight(32, 8, 3, 3))
    y = graph.Conv(graph.MaxPool(x, kernel_shape=[3, 3]), graph.weight(8, 32, 3, 3))
    assert algorithms_of(check(graph.model(y)))[1] == "window"


@pytest.mark.parametrize(("operator", "combine"), [("MaxPool", np.max), ("AveragePool", np.mean)])
def test_an_odd_element_reaches_only_the_windows_that_hold_it(operator, combine):
    graph = Graph()
    x = graph.random.random((1, 2, 2500), np.float32)
    x[0, 0, [300, 1100, 2000]] = np.nan, np.inf, 1e30
    model = graph.model(graph.node(operator, graph.input("x", x.shape), kernel_shape=[101]))
    expected = combine(sliding_window_view(x.astype(np.float64), 101, axis=2), axis=-1)
    np.testing.assert_allclose(tenon.compile(model)(x)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("size", [1, 5, 99])
def test_local_response_normalization_is_a_loop_nest(size):
    graph = Graph()
    x = graph.Conv(graph.input("x", (1, 3, 9, 9)), graph.weight(20, 3, 3, 3))
    y = graph.Conv(graph.LRN(x, size=size, alpha=0.1), graph.weight(4, 20, 3, 3))
    assert "nest" in algorithms_of(check(graph.model(y)))


@pytest.mark.parametrize("equation", ["bmk,bk->bm", "bkm,kb->bm", "kmb,bk->mb"])
def test_a_batch_of_matrices_by_vectors_is_one_loop_nest(equation):
    graph, extents = Graph(), {"b": 5, "m": 19, "k": 33}
    terms = equation.partition("->")[0].split(",")
    inputs = [graph.input(term, [extents[label] for label in term]) for term in terms]
    assert algorithms_of(check(graph.model(graph.Einsum(*inputs, equation=equation)))) == ["nest"]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_integer_division_is_exact_at_the_extremes(dtype):
    limits = np.iinfo(dtype)
    edges = [
        limits.min + 1,
        limits.min + 2,
        limits.max - 1,
        limits.max,
        1,
        2,
        3,
        7,
        limits.max // 3,
    ]
    a, b = (np.array(each, dtype).ravel() for each in np.meshgrid(edges, edges))
    graph = Graph()
    operands = graph.input("a", a.shape, dtype), graph.input("b", b.shape, dtype)
    model = graph.model(graph.Div(*operands), graph.Mod(*operands, fmod=1))
    quotients, remainders = tenon.compile(model)(a, b)
    np.testing.assert_array_equal(remainders, np.fmod(a, b))
    np.testing.assert_array_equal(quotients, (a - np.fmod(a, b)) // b)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
@pytest.mark.parametrize(
    ("shape", "permutation"),
    [((131, 77), (1, 0)), ((3, 9, 70), (1, 2, 0)), ((9, 70, 3), (2, 0, 1)), ((40, 6), (1, 0))],
)
def test_transposes_of_every_width_of_element(dtype, shape, permutation):
    graph = Graph()
    x = graph.random.integers(0, 256, shape).astype(dtype)
    model = graph.model(graph.Transpose(graph.input("x", shape, dtype), perm=permutation))
    np.testing.assert_array_equal(tenon.compile(model)(x)[0], x.transpose(permutation))


@pytest.mark.parametrize(("reverse", "exclusive"), [(0, 0), (1, 1)])
def test_a_large_scan_along_an_outer_axis_goes_through_memory_in_strips(reverse, exclusive):
    graph = Graph()
    x = graph.input("x", (3000, 203), np.int32)
    y = graph.CumSum(x, np.int64(0), reverse=reverse, exclusive=exclusive)
    (kernel,) = check(graph.model(y), threads=1).kernels
    assert kernel.schedule.startswith("program")
    assert "strip=0" not in kernel.schedule
