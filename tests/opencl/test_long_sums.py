"""Long sums in the GPU's kernels stay accurate, and large windows keep their own kernels."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from tests.accuracy import check_error, positive, softmax
from tests.onnx.harness import Fed

GPU = {"target": "opencl:gpu"}


@pytest.mark.parametrize(("shape", "axis"), [((2, 3_000_001), 1), ((200_000, 24), 0)])
def test_a_sum(shape, axis):
    graph = Fed()
    x = positive(graph, *shape)
    y = graph.ReduceSum(graph.feed(x), [axis], keepdims=0)
    check_error(graph, y, x.sum(axis, np.float64), "gpu_lines", **GPU)


def test_a_sum_of_equal_terms_does_not_drift():
    graph = Fed()
    x = np.full((1_000_000, 16), 0.1, np.float32)
    (y,) = graph.run(graph.ReduceSum(graph.feed(x), [0]), **GPU)
    np.testing.assert_allclose(y, 100_000, rtol=2e-6)


@pytest.mark.parametrize(
    ("operator", "function", "dtype"),
    [
        ("ReduceSum", np.sum, np.int64),
        ("ReduceSum", np.sum, np.float64),
        ("ReduceProd", np.prod, np.int32),
        ("ReduceMax", np.max, np.uint8),
    ],
)
def test_work_items_share_a_long_reduction_of_another_type(operator, function, dtype):
    graph = Fed()
    y = graph.node(operator, graph.input("x", [3, "n", 2], dtype), [1])
    module = tenon.compile(graph.model(y), dims={"n": tenon.Dim(min=1, typical=4096)}, **GPU)
    assert any(str(kernel.schedule).startswith("gpu_nest") for kernel in module.kernels)
    for length in [1, 63, 4096, 70_001]:
        x = (2 * graph.random.integers(0, 128, (3, length, 2)) + 1).astype(dtype)
        np.testing.assert_array_equal(module(x)[0], function(x, 1, keepdims=True).astype(dtype))


def test_a_softmax():
    graph = Fed()
    x = positive(graph, 2, 1_000_003)
    y = graph.Softmax(graph.feed(x))
    check_error(graph, y, softmax(x.astype(np.float64)), "gpu_lines", **GPU)


def test_a_normalisation_whose_first_element_is_far_out():
    graph = Fed()
    x = (0.8 + 0.01 * graph.random.standard_normal((1, 4, 700, 1001))).astype(np.float32)
    x[:, :, 0, 0] = -30
    y = graph.InstanceNormalization(graph.feed(x), [1.0] * 4, [0.0] * 4)
    wide = x.astype(np.float64)
    centred = wide - wide.mean((2, 3), keepdims=True)
    exact = centred / np.sqrt(wide.var((2, 3), keepdims=True) + 1e-5)
    (found,) = graph.run(y, **GPU)
    np.testing.assert_allclose(found, exact, rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize(
    ("m", "k", "n", "algorithm"),
    [(1024, 4099, 512, "gpu_staged"), (1, 1_000_003, 8, "gpu_direct")],
)
def test_a_deep_product(m, k, n, algorithm):
    graph = Fed()
    a, b = positive(graph, m, k), positive(graph, k, n)
    y = graph.MatMul(graph.feed(a), b)
    check_error(graph, y, a.astype(np.float64) @ b, algorithm, **GPU)


def test_a_convolution_of_many_channels():
    graph = Fed()
    x, weight = positive(graph, 1, 80, 34, 34), positive(graph, 64, 80, 3, 3)
    y = graph.Conv(graph.feed(x), weight)
    windows = sliding_window_view(x.astype(np.float64), (3, 3), axis=(2, 3))
    exact = np.einsum("nchwij,ocij->nohw", windows, weight, optimize=True)
    check_error(graph, y, exact, "gpu_staged", **GPU)


def test_a_wide_depthwise_window():
    graph = Fed()
    x, weight = positive(graph, 1, 4, 20_050), positive(graph, 4, 1, 20_001)
    y = graph.Conv(graph.feed(x), weight, group=4)
    windows = sliding_window_view(x.astype(np.float64), 20_001, axis=2)
    check_error(graph, y, np.einsum("ncxk,ck->ncx", windows, weight[:, 0]), "gpu_window", **GPU)


def test_a_large_average_of_equal_pixels_does_not_drift():
    graph = Fed()
    x = graph.feed(np.full((1, 4, 403, 402), 0.1, np.float32))
    (y,) = graph.run(graph.AveragePool(x, kernel_shape=[401, 401]), **GPU)
    np.testing.assert_allclose(y, 0.1, rtol=2e-6)


@pytest.mark.parametrize("window", [[1, 5001], [301, 7], [63, 63], [9, 9, 9]])
def test_no_window_is_too_large_for_its_algorithm(window):
    graph = Fed()
    x = graph.input("x", (1, 8, *(extent + 40 for extent in window)))
    outputs = [
        graph.MaxPool(x, kernel_shape=window),
        graph.AveragePool(x, kernel_shape=window),
        graph.Conv(x, graph.weight(8, 1, *window), group=8),
        graph.Conv(x, graph.weight(4, 8, *window)),
    ]
    kernels = tenon.compile(graph.model(*outputs), **GPU).kernels
    schedules = [kernel.schedule.split()[0] for kernel in kernels]
    assert schedules.count("gpu_window") == 3
    assert {"gpu_staged", "gpu_direct"} & set(schedules)
