"""Sums of any length, in any layout, are about as close to float64 as ONNX Runtime's, or closer."""

import numpy as np
import onnxruntime
import pytest

import tenon
from tests.models import Graph

EPSILON = np.float32(1e-5)


def normalized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


OPERATORS = {
    "sum": (lambda graph, x, n: graph.ReduceSum(x, [1]), lambda x: x.sum(-1, keepdims=True)),
    "softmax": (lambda graph, x, n: graph.Softmax(x), softmax),
    "normalize": (
        lambda graph, x, n: graph.LayerNormalization(x, np.ones(n, np.float32)),
        normalized,
    ),
}


def rows_of(length, outlier=None):
    """Sixteen rows of low contrast, as the channels of a bright image are."""
    x = 3 + np.random.default_rng(0).standard_normal((16, length), np.float32) / 10
    if outlier is not None:
        x[:, 0] = outlier
    return x


def model_and_inputs(operator, x, source):
    graph = Graph()
    inputs = {"x": np.ascontiguousarray(x.T) if source == "columns" else x}
    if source == "constant":
        value, inputs = graph.constant(x), {}
    else:
        value = graph.input("x", inputs["x"].shape)
    if source == "columns":
        value = graph.Transpose(value)
    return graph.model(OPERATORS[operator][0](graph, value, x.shape[1])), inputs


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("length", [768, 70_001])
@pytest.mark.parametrize("source", ["rows", "columns", "plain loops", "constant"])
def test_the_error_is_within_four_times_onnx_runtimes(operator, length, source):
    x = rows_of(length, outlier=0 if operator == "normalize" else None)
    model, inputs = model_and_inputs(operator, x, source)
    disabled = ["choose-schedules"] if source == "plain loops" else []
    (ours,) = tenon.compile(model, disabled_passes=disabled).run(inputs)
    (theirs,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    exact = OPERATORS[operator][1](x.astype(np.float64))
    assert np.abs(ours - exact).max() <= 4 * np.abs(theirs - exact).max()


@pytest.mark.parametrize("source", ["rows", "columns"])
def test_an_odd_first_element_costs_the_others_no_digits(source):
    x = rows_of(200_000, outlier=-40)
    model, inputs = model_and_inputs("normalize", x, source)
    errors = tenon.compile(model).run(inputs)[0] - normalized(x.astype(np.float64))
    assert np.abs(errors[:, 1:]).max() < 2e-6


@pytest.mark.parametrize("value", [0.1, 12345.678, 1e30])
def test_a_long_constant_row_normalizes_to_zeros(value):
    model, inputs = model_and_inputs("normalize", np.full((2, 5003), value, np.float32), "rows")
    assert not tenon.compile(model).run(inputs)[0].any()


@pytest.mark.parametrize("source", ["rows", "columns", "plain loops"])
def test_infinities_and_nans_pass_through_blocks(source):
    x = rows_of(5000)
    x[0, 17], x[1, 4999], x[2, [5, 3000]] = np.inf, np.nan, [np.inf, -np.inf]
    model, inputs = model_and_inputs("sum", x, source)
    disabled = ["choose-schedules"] if source == "plain loops" else []
    sums = tenon.compile(model, disabled_passes=disabled).run(inputs)[0].ravel()
    np.testing.assert_array_equal(sums[:3], [np.inf, np.nan, np.nan])
    assert np.isfinite(sums[3:]).all()


@pytest.mark.parametrize("channels_last", [False, True])
def test_the_average_of_a_large_window_keeps_its_digits(channels_last):
    x = rows_of(120 * 120).reshape(1, 16, 120, 120)
    graph = Graph()
    given = np.ascontiguousarray(x.transpose(0, 2, 3, 1)) if channels_last else x
    image = graph.input("x", given.shape)
    if channels_last:
        image = graph.Transpose(image, perm=[0, 3, 1, 2])
    model = graph.model(graph.AveragePool(image, kernel_shape=[60, 60], strides=[60, 60]))
    exact = x.reshape(1, 16, 2, 60, 2, 60).mean((3, 5), np.float64)
    np.testing.assert_allclose(tenon.compile(model)(given)[0], exact, rtol=5e-7)


@pytest.mark.parametrize("axis", [0, 1])
def test_float64_softmax_is_one_accurate_kernel(axis):
    x = 30 * np.random.default_rng(0).standard_normal((37, 301))
    x[3, 4], x[5, 6] = -np.inf, -1e300
    graph = Graph()
    module = tenon.compile(graph.model(graph.Softmax(graph.input("x", x.shape, "f8"), axis=axis)))
    assert [kernel.kind for kernel in module.kernels] == ["softmax"]
    np.testing.assert_allclose(module(x)[0], softmax(x) if axis else softmax(x.T).T, rtol=1e-14)
