"""A float32 model gives the CPU's results on a device with no float64."""

import numpy as np
import pytest

import tenon
from tests.models import Graph

SPECIAL = [
    0,
    -0.0,
    0.5,
    -0.5,
    1,
    -1,
    1.5,
    2.5,
    -2.5,
    41,
    2**24,
    3e38,
    2e-38,
    np.inf,
    -np.inf,
    np.nan,
]


@pytest.fixture(autouse=True)
def no_doubles(monkeypatch):
    monkeypatch.setenv("TENON_OPENCL_WITHOUT", "cl_khr_fp64")


def operands(graph):
    """Every pair of special values, and then numbers of all sizes."""
    count = 3000
    sizes = graph.random.standard_normal((2, count)) * 10 ** graph.random.uniform(-6, 9, (2, count))
    return np.hstack([np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1)), sizes]).astype(np.float32)


def on_both(model, *inputs):
    module = tenon.compile(model, target="opencl:gpu")
    assert "extensions" not in module.manifest["target"]
    return zip(module(*inputs), tenon.compile(model)(*inputs), strict=True)


def test_elementary_functions_keep_their_accuracy():
    graph = Graph()
    a, b = operands(graph)
    x, y = (graph.input(name, a.shape) for name in "xy")
    model = graph.model(graph.Sin(x), graph.Pow(x, graph.Tanh(y)), graph.Mod(x, y, fmod=1))
    sine, power, remainder = on_both(model, a, b)
    np.testing.assert_allclose(*sine, rtol=3e-7)
    np.testing.assert_allclose(*power, rtol=1e-5)
    np.testing.assert_array_equal(*remainder)


def test_emulated_arithmetic_is_exact_to_the_last_bit():
    graph = Graph()
    a, b = operands(graph)
    x, y = (graph.Cast(graph.input(name, a.shape), to=11) for name in "xy")
    ratio = graph.Div(x, y)
    steps = [
        graph.Floor(ratio),
        graph.Ceil(ratio),
        graph.Round(ratio),
        graph.Sqrt(graph.Abs(ratio)),
    ]
    rest = graph.Concat(
        *steps, ratio, graph.Mul(ratio, x), graph.Max(graph.Add(ratio, y), x), axis=0
    )
    # Three floats hold all the digits of a double.
    parts = []
    for _ in range(3):
        parts.append(graph.Cast(rest, to=1))
        rest = graph.Sub(rest, graph.Cast(parts[-1], to=11))
    whole = graph.Cast(graph.Clip(ratio, np.float64(-1e18), np.float64(1e18)), to=7)
    again = graph.Cast(graph.Cast(graph.Mul(whole, 3), to=11), to=7)
    for found, expected in on_both(graph.model(*parts, again), a, b):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.full
def test_an_image_of_open_size_is_resized():
    graph = Graph()
    x = graph.input("x", (1, 2, "height", 5))
    model = graph.model(graph.Resize(x, None, [1.0, 1.0, 1.7, 1.0], mode="linear"))
    for found, expected in on_both(model, graph.random.standard_normal((1, 2, 9, 5), np.float32)):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_model_of_doubles_says_what_it_needs(opencl_context):
    graph = Graph()
    model = graph.model(graph.Neg(graph.input("x", (4,), np.float64)))
    with pytest.raises(tenon.TenonError, match="needs the OpenCL extension cl_khr_fp64"):
        tenon.compile(model, target="opencl:gpu")(np.zeros(4))
