"""Matmuls and convolutions: their rounding errors, their exact results, and their element types."""

import numpy as np
import onnxruntime as ort
import pytest

import tenon
from tests.models import Graph, check


def algorithms_of(module):
    return [kernel.schedule.split()[0] for kernel in module.kernels]


def reference(model, inputs):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]


def convolve(x, weight):
    """3x3 with a padding of 1, in the operands' own type."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, weight, optimize=True)


@pytest.mark.parametrize("is_weight", [False, True])
@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize(
    ("m", "k", "n"), [(64, 3072, 256), (8, 200_000, 16), (1, 100_000, 64), (64, 100_000, 1)]
)
def test_a_deep_product_does_not_drift(m, k, n, offset, is_weight):
    graph = Graph()
    a, b = (graph.random.standard_normal(shape, np.float32) + offset for shape in [(m, k), (k, n)])
    inputs = {"a": a} if is_weight else {"a": a, "b": b}
    names = [graph.input(name, array.shape) for name, array in inputs.items()]
    model = graph.model(graph.MatMul(*names, *([b] if is_weight else [])))
    exact = a.astype(np.float64) @ b

    def error(found):
        return np.sqrt(np.mean((found - exact) ** 2))

    assert error(tenon.compile(model).run(inputs)[0]) <= 4 * error(reference(model, inputs))


@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("m", "k", "n"), [(37, 801, 45), (1, 300, 257), (257, 300, 1)])
def test_every_type_has_a_vector_kernel(m, k, n, dtype):
    graph = Graph()
    a, b = (graph.random.integers(-1000, 1000, shape).astype(dtype) for shape in [(m, k), (k, n)])
    y = graph.MatMul(graph.input("a", a.shape, dtype), graph.input("b", b.shape, dtype))
    module = tenon.compile(graph.model(y))
    assert algorithms_of(module) == ["gemv" if 1 in (m, n) else "tiled"]
    np.testing.assert_array_equal(module(a, b)[0], a @ b)


@pytest.mark.parametrize("channels", [16, 64])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_conv_integer_is_exact(channels, is_scaled):
    graph = Graph()
    x = graph.random.integers(0, 256, (1, channels, 28, 28), np.uint8)
    weight, zero = graph.random.integers(0, 256, (32, channels, 3, 3), np.uint8), np.uint8(128)
    y = graph.ConvInteger(graph.input("x", x.shape, np.uint8), weight, zero, zero, pads=[1] * 4)
    expected = convolve(x.astype(np.int64) - 128, weight.astype(np.int64) - 128)
    if is_scaled:
        y = graph.Mul(graph.Cast(y, to=1), 0.375)
        expected = expected.astype(np.float32) * np.float32(0.375)
    module = tenon.compile(graph.model(y))
    assert algorithms_of(module)[-1].startswith(("direct_", "winograd_"))  # an integer kernel
    np.testing.assert_array_equal(module(x)[0], expected)


def test_matmul_integer_is_exact_with_a_zero_point_for_each_column():
    graph = Graph()
    x = graph.random.integers(0, 256, (256, 256), np.uint8)
    weight = graph.random.integers(0, 256, (256, 1536), np.uint8)
    zeros = graph.random.integers(0, 256, 1536, np.uint8)
    y = graph.MatMulInteger(graph.input("x", x.shape, np.uint8), weight, None, zeros)
    expected = x.astype(np.float64) @ (weight.astype(np.float64) - zeros)
    np.testing.assert_array_equal(tenon.compile(graph.model(y))(x)[0], expected)


def mask_with_a_hole():
    mask = np.ones((1, 32, 32, 32), np.float32)
    mask[:, :, 5:18, 7:22] = 0
    return mask


@pytest.mark.parametrize("kind", ["ones", "box", "whole"])
def test_a_filter_of_a_mask_is_zero_in_its_holes(kind):
    graph, mask, shape = Graph(), mask_with_a_hole(), (32, 32, 3, 3)
    weight = {
        "ones": np.ones(shape),
        "box": np.full(shape, 1 / 9),
        "whole": graph.random.integers(-300, 300, shape),
    }[kind].astype(np.float32)
    y = graph.Conv(graph.input("mask", mask.shape), weight, pads=[1] * 4)
    found, expected = tenon.compile(graph.model(y))(mask)[0], convolve(mask, weight)
    np.testing.assert_array_equal(found == 0, expected == 0)
    np.testing.assert_allclose(found, expected, rtol=1e-5 if kind == "box" else 0)


@pytest.mark.parametrize("test", ["Equal", "Greater", "Sign", "Ceil", "Cast"])
def test_any_filter_is_plain_if_its_result_is_tested(test):
    graph, mask = Graph(), mask_with_a_hole()
    y = graph.Abs(
        graph.Conv(graph.input("x", mask.shape), graph.weight(32, 32, 3, 3), pads=[1] * 4)
    )
    if test in ("Equal", "Greater"):
        y = graph.node(test, y, 0.0)
    else:
        y = graph.Cast(y, to=9) if test == "Cast" else graph.node(test, y)
    module = tenon.compile(graph.model(y))
    assert "winograd" not in algorithms_of(module)
    holes = module(mask)[0][:, :, 6:17, 8:21]
    assert (holes == (test == "Equal")).all()


@pytest.mark.parametrize("after", ["LeakyRelu", "Elu", "HardSwish", "Softplus"])
def test_an_ordinary_layer_keeps_winograd(after):
    graph = Graph()
    y = graph.Conv(graph.input("x", (1, 32, 32, 32)), graph.weight(32, 32, 3, 3), pads=[1] * 4)
    assert algorithms_of(check(graph.model(graph.node(after, y)))) == ["winograd"]


def test_a_float_layer_keeps_winograd_with_its_weight_and_result_quantised():
    graph = Graph()
    weight = graph.DequantizeLinear(graph.random.integers(-127, 128, (32, 32, 3, 3), np.int8), 0.01)
    y = graph.Conv(graph.input("x", (1, 32, 32, 32)), weight, pads=[1] * 4)
    y = graph.QuantizeLinear(y, 0.2, np.uint8(128))
    assert "winograd" in algorithms_of(tenon.compile(graph.model(y)))
