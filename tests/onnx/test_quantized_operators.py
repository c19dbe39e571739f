"""Each quantised operator against its definition, in int64 or float64."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, floats, optional_passes, refusal, same, single

MICROSOFT = {"domain": "com.microsoft"}
SIGNS = list(itertools.product(["u1", "i1"], repeat=2))


def extreme_bytes(graph, dtype, *shape):
    """Half of them are at an end of the range."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = graph.random.choice([low, high], shape)
    anywhere = graph.random.integers(low, high + 1, shape)
    return np.where(graph.random.random(shape) < 0.5, ends, anywhere).astype(dtype)


def convolve(x, weight, groups=1, pad=0, stride=1):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2:], (2, 3))
    parts = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    sums = [np.einsum("nchwij,ocij->nohw", *part) for part in parts]
    return np.concatenate(sums, 1)[..., ::stride, ::stride]


def within_a_step(actual, real, scale, zero):
    """And off by one only where the exact value is all but a tie."""
    limits = np.iinfo(zero.dtype)
    exact = np.clip(real / float(scale) + int(zero), limits.min, limits.max)
    assert actual.dtype == zero.dtype
    assert len(np.unique(actual)) > 2
    np.testing.assert_allclose(actual, exact, rtol=0, atol=0.502)


@pytest.mark.parametrize("fed", ["", "weight", "zeros"])
@pytest.mark.parametrize(("a_type", "b_type"), SIGNS)
def test_integer_matmuls_are_exact(target, a_type, b_type, fed):
    graph = Fed()
    a, b = extreme_bytes(graph, a_type, 2, 5, 67), extreme_bytes(graph, b_type, 67, 19)
    a_zero, b_zero = extreme_bytes(graph, a_type, 2, 5, 1), extreme_bytes(graph, b_type, 19)
    zeros = map(graph.feed, (a_zero, b_zero)) if fed == "zeros" else (a_zero, b_zero)
    y = graph.MatMulInteger(graph.feed(a), graph.feed(b) if fed == "weight" else b, *zeros)
    same(graph.run(y, target=target)[0], (a.astype(int) - a_zero) @ (b.astype(int) - b_zero))


@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_constant_first_factor(target, batch):
    graph = Fed()
    a, b = extreme_bytes(graph, "i1", 7, 33), extreme_bytes(graph, "u1", *batch, 33, 5)
    y = graph.MatMulInteger(a, graph.feed(b), np.int8(-3), np.uint8(200))
    same(graph.run(y, target=target)[0], (a.astype(int) + 3) @ (b.astype(int) - 200))


def test_a_tensor_times_itself(target):
    graph = Fed()
    x = extreme_bytes(graph, "u1", 9, 9)
    fed = graph.feed(x)
    y = graph.MatMulInteger(fed, fed, np.uint8(3), np.uint8(250))
    same(graph.run(y, target=target)[0], (x.astype(int) - 3) @ (x.astype(int) - 250))


def test_a_plain_matmul_of_bytes_wraps(target):
    graph = Fed()
    a, b = extreme_bytes(graph, "i1", 3, 9), extreme_bytes(graph, "i1", 9, 4)
    same(graph.run(graph.MatMul(graph.feed(a), b), target=target)[0], a @ b)


@pytest.mark.parametrize("fed", ["", "weight", "zero"])
@pytest.mark.parametrize(
    ("x_type", "w_type", "groups", "outputs", "size", "stride"),
    [
        ("u1", "i1", 1, 5, 3, 1),
        ("i1", "u1", 2, 6, 3, 2),
        ("u1", "u1", 6, 6, 3, 1),
        ("i1", "i1", 1, 17, 1, 2),
    ],
)
def test_integer_convolutions_are_exact_in_the_padding_too(
    target, x_type, w_type, groups, outputs, size, stride, fed
):
    graph = Fed()
    x = extreme_bytes(graph, x_type, 2, 6, 7, 8)
    w = extreme_bytes(graph, w_type, outputs, 6 // groups, size, size)
    x_zero, w_zero = np.array(77, x_type), extreme_bytes(graph, w_type, outputs)
    y = graph.ConvInteger(
        *(graph.feed(x), graph.feed(w) if fed == "weight" else w),
        *(graph.feed(x_zero) if fed == "zero" else x_zero, w_zero),
        group=groups,
        pads=[size // 2] * 4,
        strides=[stride] * 2,
    )
    centered = w.astype(int) - w_zero.reshape(-1, 1, 1, 1)
    expected = convolve(x.astype(int) - x_zero, centered, groups, size // 2, stride)
    same(graph.run(y, target=target)[0], expected)


def test_one_channel_is_exact_in_32_bit_integers_too():
    graph = Fed()
    x, w = extreme_bytes(graph, np.uint8, 1, 1, 5, 5), extreme_bytes(graph, np.int8, 1, 1, 3, 3)
    y = graph.ConvInteger(graph.feed(x), w, np.uint8(1), pads=[1] * 4)
    expected = convolve(x.astype(int) - 1, w.astype(int), pad=1)
    same(graph.run(y, disabled_passes=["form-integer-products"])[0], expected)


def test_products_are_exact_with_no_pass_at_all():
    graph = Fed()
    x, w = extreme_bytes(graph, "u1", 1, 300, 3, 3), extreme_bytes(graph, "i1", 2, 300, 3, 3)
    y = graph.ConvInteger(graph.feed(x), w, np.uint8(1), pads=[1] * 4)
    expected = convolve(x.astype(int) - 1, w.astype(int), pad=1)
    same(graph.run(y, disabled_passes=optional_passes())[0], expected)
    same(graph.run(y, disabled_passes=["form-integer-products"])[0], expected)


@pytest.mark.parametrize(("x_type", "w_type"), SIGNS)
def test_qlinear_conv(target, x_type, w_type):
    graph = Fed()
    x, w = extreme_bytes(graph, x_type, 1, 8, 6, 6), extreme_bytes(graph, w_type, 20, 8, 3, 3)
    scales = graph.random.uniform(0.01, 0.02, 20).astype("f")
    zeros, bias = extreme_bytes(graph, w_type, 20), graph.random.integers(-9999, 9999, 20, "i4")
    x_zero, output = np.array(100, x_type), (np.float32(40), np.array(51, x_type))
    y = graph.QLinearConv(graph.feed(x), 0.5, x_zero, w, scales, zeros, *output, bias, pads=[1] * 4)
    sums = convolve(x.astype(int) - 100, w.astype(int) - zeros.reshape(-1, 1, 1, 1), pad=1)
    real = (sums + bias[:, None, None]) * 0.5 * scales[:, None, None]
    within_a_step(graph.run(y, target=target)[0], real, *output)


def test_a_bias_that_cancels_large_sums_loses_no_digit(target):
    graph = Fed()
    x = np.full((1, 4608, 1, 5), 255, "u1")
    x[0, 0, 0] -= np.arange(5, dtype="u1")
    w = np.full((1, 4608, 1, 1), 127, "i1")
    w[0, 0] = 1
    bias = np.array([100 - 255 * (4607 * 127 + 1)], "i4")
    none = 1.0, np.uint8(0)
    y = graph.QLinearConv(graph.feed(x), *none, w, 1.0, np.int8(0), *none, bias)
    same(graph.run(y, target=target)[0].ravel(), [100, 99, 98, 97, 96])


@pytest.mark.parametrize("zero", [10, 11])
def test_requantising_rounds_ties_to_even_before_it_adds_the_zero_point(target, zero):
    graph = Fed()
    x = graph.feed(np.array([[1], [3], [5], [-1], [-3]], "i1"))
    none = 1.0, np.int8(0)
    y = graph.QLinearMatMul(x, *none, np.ones((1, 1), "i1"), *none, 2.0, np.int8(zero))
    same(graph.run(y, target=target)[0].ravel(), np.array([0, 2, 2, 0, -2]) + zero)


def test_sums_too_deep_for_32_bits_stay_floats():
    graph = Fed()
    depth = 40_000
    x = graph.DequantizeLinear(graph.feed(np.full((1, depth), 255, "u1")), 1.0, np.uint8(0))
    w = graph.DequantizeLinear(np.full((depth, 2), 255, "u1"), 1.0, np.uint8(0))
    close(graph.run(graph.MatMul(x, w))[0], floats([[255 * 255 * depth] * 2]))


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def average(x):
    return convolve(x, np.full((x.shape[1], 1, 3, 3), 1 / 9), x.shape[1], pad=1, stride=2)


WINDOW = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
UNARY = [
    ("QLinearLeakyRelu", {"alpha": 0.3}, lambda x: np.where(x < 0, 0.3 * x, x), 0.03),
    ("QLinearSigmoid", {}, lambda x: 1 / (1 + np.exp(-x)), 1 / 200),
    ("QLinearSoftmax", {"axis": 1, "opset": 13}, lambda x: softmax(x, 1), 1 / 200),
    ("QLinearSoftmax", {"axis": 2, "opset": 11}, lambda x: softmax(x, (2, 3)), 1 / 999),
    ("QLinearGlobalAveragePool", {}, lambda x: x.mean((2, 3), keepdims=True), 0.01),
    ("QLinearAveragePool", WINDOW | {"count_include_pad": 1}, average, 0.02),
    ("QLinearAveragePool", WINDOW, lambda x: average(x) / average(x * 0 + 1), 0.02),
    (
        "QLinearAveragePool",
        WINDOW | {"count_include_pad": 1, "channels_last": 1},
        lambda x: np.moveaxis(average(np.moveaxis(x, -1, 1)), 1, -1),
        0.02,
    ),
]


def operand(graph, dtype, shape, scale, zero):
    """The three inputs of a quantised operand, and the numbers that it stands for."""
    x, scale = extreme_bytes(graph, dtype, *shape), np.float32(scale)
    zero = np.array(np.iinfo(dtype).min + zero, dtype)
    return (graph.feed(x), scale, zero), (x.astype(float) - zero) * float(scale)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize(("name", "attributes", "formula", "scale"), UNARY)
def test_operators_of_one_operand(target, name, attributes, formula, scale, dtype):
    graph = Fed()
    x, real = operand(graph, dtype, (2, 5, 6, 7), 0.03, 120)
    output = np.float32(scale), np.array(np.iinfo(dtype).min + 51, dtype)
    y = graph.node(name, *x, *output, **attributes, **MICROSOFT)
    within_a_step(graph.run(y, target=target)[0], formula(real), *output)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_operators_of_two_operands(target, dtype):
    graph = Fed()
    a, real_a = operand(graph, dtype, (3, 20), 0.03, 120)
    b, real_b = operand(graph, dtype, (1, 20), 0.011, 31)
    flags = graph.random.random((3, 1)) < 0.5
    output = np.float32(0.04), np.array(np.iinfo(dtype).min + 101, dtype)
    cases = {
        graph.QLinearAdd(*a, *b, *output, **MICROSOFT): real_a + real_b,
        graph.QLinearMul(*a, *b, *output, **MICROSOFT): real_a * real_b,
        graph.QLinearConcat(*output, *a, *b, axis=0, **MICROSOFT): np.vstack([real_a, real_b]),
        graph.QLinearWhere(graph.feed(flags), *a, *b, *output, **MICROSOFT): np.where(
            flags, real_a, real_b
        ),
    }
    for y, real in zip(graph.run(*cases, target=target), cases.values(), strict=True):
        within_a_step(y, real, *output)


@pytest.mark.parametrize("transposed", [0, 1])
def test_qgemm_with_a_scale_for_each_column(target, transposed):
    graph = Fed()
    a, real_a = operand(graph, "u1", (4, 30), 0.03, 120)
    b, scales = extreme_bytes(graph, "i1", 30, 9), graph.random.uniform(0.01, 0.02, 9).astype("f")
    bias = graph.random.integers(-9999, 9999, 9, "i4")
    weight = b.T.copy() if transposed else b, scales, np.zeros(9, "i1"), bias
    output = np.float32(0.3), np.uint8(127)
    y = graph.QGemm(*a, *weight, *output, transB=transposed, alpha=0.5, **MICROSOFT)
    real = 0.5 * (real_a @ b + bias * float(a[1])) * scales
    within_a_step(graph.run(y, target=target)[0], real, *output)


@pytest.mark.parametrize("order", [1, -1])
def test_the_scales_of_matmul_integer_to_float_come_in_either_order(order):
    graph = Fed()
    a, b = extreme_bytes(graph, "u1", 4, 8), extreme_bytes(graph, "i1", 8, 4)
    scales = [graph.feed(floats(0.5)), floats(1, 2, 3, 4)]
    y = graph.MatMulIntegerToFloat(graph.feed(a), b, *scales[::order], np.uint8(3), **MICROSOFT)
    same(graph.run(y)[0], (a.astype(int) - 3) @ b * [0.5, 1, 1.5, 2])


def test_quantised_embeddings_with_their_normalisation(target):
    graph = Fed()
    ids, segments = (graph.feed(graph.random.integers(0, n, (2, 5), "i4")) for n in (50, 2))
    shapes = [(50, 16), (8, 16), (2, 16), (16,), (16,)]
    outputs = graph.QEmbedLayerNormalization(
        *(ids, segments, *(extreme_bytes(graph, "u1", *shape) for shape in shapes)),
        graph.feed(np.array([[1, 1, 1, 0, 0], [1] * 5], "i4")),
        *(0.01, 0.02, 0.03, 0.004, 0.005),
        *np.array([128, 100, 7, 0, 255], "u1"),
        **{"outputs": 2, "epsilon": 1e-5, **MICROSOFT},
    )
    y, lengths = graph.run(*outputs, target=target)
    close(y, run_reference(graph.model(*outputs), graph.feeds, outputs)[outputs[0]])
    same(lengths, [3, 5])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_an_embedding_table_stays_in_bytes(target, tmp_path, axis):
    graph = Fed()
    table = extreme_bytes(graph, "u1", 2000, 256)
    shape = () if axis is None else table.shape[axis]
    scale, zero = graph.random.random(shape, np.float32), graph.random.integers(0, 256, shape, "u1")
    ids = np.array([[5, 1999], [0, -1]])
    y = graph.Gather(graph.DequantizeLinear(table, scale, zero, axis=axis or 0), graph.feed(ids))
    module = tenon.compile(graph.model(y), target=target)
    if axis == 0:
        scale, zero = scale[:, None], zero[:, None]
    same(module.run(graph.feeds)[y], ((table.astype("f") - zero) * scale)[ids])
    module.save(tmp_path / "module.so")
    assert (tmp_path / "module.so").stat().st_size < 1.2 * table.nbytes


@pytest.mark.parametrize(
    ("x", "expected", "scale", "zero"),
    [
        ([0, 0, 0], [0, 0, 0], 1, 0),
        ([1, 255, 2.5], [1, 255, 2], 1, 0),
        ([-510, -2, -5], [0, 254, 253], 2, 255),
        ([-51, 204, 0.5], [0, 255, 51], 1, 51),
    ],
)
def test_a_dynamic_range_holds_zero(target, x, expected, scale, zero):
    graph, outputs = single("DynamicQuantizeLinear", floats([x]), outputs=3)
    results = graph.run(*outputs, target=target)
    for actual, wanted in zip(results, ([expected], scale, zero), strict=True):
        same(actual, wanted)


def test_sixteen_bits_round_and_saturate(target):
    graph = Fed()
    x = graph.feed(floats(-1e9, -2.5, 3.5, 40000.5, np.inf))
    unsigned = graph.QuantizeLinear(x, 1.0, np.uint16(3))
    signed = graph.QuantizeLinear(x, 1.0, output_dtype=TensorProto.INT16)
    back = graph.DequantizeLinear(unsigned, 2.0, np.uint16(3))
    results = graph.run(unsigned, signed, back, target=target)
    same(results[0], [0, 1, 7, 40003, 65535])
    same(results[1], [-32768, -2, 4, 32767, 32767])
    same(results[2], [-6, -4, 8, 80000, 131064])


def test_a_negative_scale_turns_a_max_pool_around(target):
    graph = Fed()
    x = graph.DequantizeLinear(graph.feed(np.array([[[1, 200, 7, 3]]], "u1")), -1.0)
    same(graph.run(graph.MaxPool(x, kernel_shape=[2]), target=target)[0], [[[-1, -7, -3]]])


def test_bad_parameters_are_refused():
    x = np.zeros((2, 3), "u1")
    graph, outputs = single("DequantizeLinear", x, [1.0, 2.0])
    message = "a scale or a zero point of shape [2] does not fit shape [2, 3]"
    assert message in refusal(graph.model(*outputs))
    graph, outputs = single("MatMulInteger", x.astype("f"), x.T.copy())
    assert "it cannot dequantise float32" in refusal(graph.model(*outputs))
    graph, outputs = single("QLinearConcat", 1.0, np.uint8(0), x, 1.0, axis=0, **MICROSOFT)
    assert "three inputs for each part, but has 4" in refusal(graph.model(*outputs))
