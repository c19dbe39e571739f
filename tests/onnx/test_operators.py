"""Corners of the operators that engines have got wrong. The values come from the specification."""

import math

import numpy as np
import pytest

from tests.onnx.harness import Fed, apply, counting, floats, integers, same

INF, NAN = math.inf, math.nan
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def line(*values):
    """A signal of one channel."""
    return floats([[list(values)]])


def case(name, expected, operator, *operands, **keywords):
    return pytest.param(expected, operator, operands, keywords, id=name)


def resize(name, expected, size=None, scale=None, values=(0, 10, 20, 30), **attributes):
    scales, sizes = scale and [float(scale)], size and [size]
    return case(
        f"resize {name}", expected, "Resize", floats(values), None, scales, sizes, **attributes
    )


def mapped(coordinates, mode="linear", **attributes):
    return {"mode": mode, "coordinate_transformation_mode": coordinates, **attributes}


ROW, GRID = floats(1, 2, 3, 4), counting(2, 3)
HALVING = {"kernel_shape": [2], "strides": [2]}
THREES = {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}
# A query, two keys with equal scores, their values, and a mask that has only one column.
ONE_COLUMN_MASK = floats([[[[0]]]]), floats([[[[1], [1]]]]), floats([[[[2], [4]]]]), floats([[0]])

OPSETS = [
    case(
        "softmax 11 spans the rest",
        np.full((1, 2, 2), 0.25),
        "Softmax",
        np.zeros((1, 2, 2), "f"),
        opset=11,
    ),
    case(
        "softmax 13 spans one axis",
        np.full((1, 2, 2), 0.5),
        "Softmax",
        np.zeros((1, 2, 2), "f"),
        opset=13,
    ),
    case("hardmax 11", [[[0, 0], [0, 1]]], "Hardmax", counting(1, 2, 2), opset=11),
    case("slice 9", [2, 3], "Slice", ROW, starts=[1], ends=[-1], opset=9),
    case("slice 10", [2, 3], "Slice", ROW, [1], [-1], opset=10),
    case("one step back from past the end", [4], "Slice", ROW, [9], [2], [0], [-1]),
    case("clip 10", [2, 2, 3, 3], "Clip", ROW, min=2.0, max=3.0, opset=10),
    case("clip 11", [1, 2, 3, 3], "Clip", ROW, None, 3.0, opset=11),
    case("pad 10", [9, 1, 2, 3, 4], "Pad", ROW, pads=[1, 0], value=9.0, opset=10),
    case("pad 11", [9, 1, 2, 3], "Pad", ROW, [1, -1], 9.0, opset=11),
    case("upsample 7", [1, 1, 2, 2], "Upsample", floats(1, 2), scales=[2.0], opset=7),
    case("resize 10", [1, 1.5, 2, 2], "Resize", floats(1, 2), [2.0], mode="linear", opset=10),
    case(
        "resize 11",
        [1, 1.25, 1.75, 2],
        "Resize",
        floats(1, 2),
        None,
        [2.0],
        mode="linear",
        opset=11,
    ),
    case("squeeze 12", [[5]], "Squeeze", line(5), axes=[0], opset=12),
    case("squeeze 13", [[5]], "Squeeze", line(5), [0], opset=13),
    case("sum 12", [[3], [12]], "ReduceSum", GRID, axes=[1], opset=12),
    case("sum 13", [[3], [12]], "ReduceSum", GRID, [1], opset=13),
    case("max 17", [[3, 4, 5]], "ReduceMax", GRID, axes=[0], opset=17),
    case("max 18", [[3, 4, 5]], "ReduceMax", GRID, [0], opset=18),
    case("no axes", GRID**2, "ReduceSumSquare", GRID, noop_with_empty_axes=1, opset=18),
    case("add 6", [[1, 2, 3], [5, 6, 7]], "Add", GRID, floats(1, 2), broadcast=1, axis=0, opset=6),
    case("one-hot 10", [[0, 0], [5, 0]], "OneHot", integers(-1, 0), 2, floats(0, 5), opset=10),
    case("one-hot 11", [[0, 5], [5, 0]], "OneHot", integers(-1, 0), 2, floats(0, 5), opset=11),
    case(
        "centering across channels 8",
        [[[[-0.5]], [[0.5]]]],
        "MeanVarianceNormalization",
        counting(1, 2, 1, 1),
        across_channels=1,
        normalize_variance=0,
        opset=8,
    ),
    case(
        "layer norm 99", [0, 0], "LayerNormalization", floats(3, 3), [1.0], stash_type=1, opset=99
    ),
    case("attention 23 broadcasts a mask", [[[[3]]]], "Attention", *ONE_COLUMN_MASK, opset=23),
    case("attention 24 pads a mask", [[[[2]]]], "Attention", *ONE_COLUMN_MASK, opset=24),
]

WINDOWS = [
    case(
        "ceil adds a window", line(2, 4, 5), "MaxPool", line(1, 2, 3, 4, 5), ceil_mode=1, **HALVING
    ),
    case(
        "ceil starts none in padding",
        line(1, 3),
        "MaxPool",
        line(1, 2, 3),
        pads=[1, 1],
        ceil_mode=1,
        **HALVING,
    ),
    case("padding is not 0", line(-1, -2), "MaxPool", line(-1, -2, -3, -4), **THREES),
    case("average of the input", line(3, 6), "AveragePool", line(2, 4, 6, 8), **THREES),
    case(
        "average with padding",
        line(2, 6),
        "AveragePool",
        line(2, 4, 6, 8),
        count_include_pad=1,
        **THREES,
    ),
    case(
        "average ends with the padding",
        line(2, 6, 4),
        "AveragePool",
        line(2, 4, 6, 8),
        count_include_pad=1,
        ceil_mode=1,
        **THREES,
    ),
    case(
        "same upper, dilated",
        line(30, 41, 2, 3),
        "Conv",
        line(1, 2, 3, 4),
        line(1, 10),
        dilations=[3],
        auto_pad="SAME_UPPER",
    ),
    case(
        "same lower, dilated",
        line(20, 30, 41, 2),
        "Conv",
        line(1, 2, 3, 4),
        line(1, 10),
        dilations=[3],
        auto_pad="SAME_LOWER",
    ),
    case(
        "transposed",
        line(1, 10, 102, 20, 200),
        "ConvTranspose",
        line(1, 2),
        line(1, 10, 100),
        strides=[2],
    ),
    case(
        "transposed, same upper",
        line(1, 10, 102, 20),
        "ConvTranspose",
        line(1, 2),
        line(1, 10, 100),
        strides=[2],
        auto_pad="SAME_UPPER",
    ),
    case(
        "transposed, same lower",
        line(10, 102, 20, 200),
        "ConvTranspose",
        line(1, 2),
        line(1, 10, 100),
        strides=[2],
        auto_pad="SAME_LOWER",
    ),
    case(
        "transposed, dilated",
        line(1, 0, 2, 10, 0, 20, 0),
        "ConvTranspose",
        line(1, 2),
        line(1, 10),
        strides=[2],
        dilations=[3],
        output_padding=[1],
    ),
    case(
        "transposed, same upper with output padding",
        line(10, 102, 20, 200),
        "ConvTranspose",
        line(1, 2),
        line(1, 10, 100),
        strides=[2],
        auto_pad="SAME_UPPER",
        output_padding=[1],
    ),
    case(
        "transposed, same lower with output padding",
        line(102, 1020, 200, 2000),
        "ConvTranspose",
        line(1, 2),
        line(1, 10, 100, 1000),
        strides=[2],
        auto_pad="SAME_LOWER",
        output_padding=[1],
    ),
    case(
        "transposed, same with a kernel shorter than its stride",
        line(0, 1, 0, 0, 2, 0),
        "ConvTranspose",
        line(1, 2),
        [[[1.0]]],
        strides=[3],
        auto_pad="SAME_UPPER",
    ),
]

RESIZES = [
    resize("half pixel", [5, 25], 2, **mapped("half_pixel")),
    resize("half pixel to one", [15], 1, **mapped("half_pixel")),
    resize("pytorch to one", [0], 1, **mapped("pytorch_half_pixel")),
    resize("corners", [0, 15, 30], 3, **mapped("align_corners")),
    resize("asymmetric", [0, 20], 2, **mapped("asymmetric")),
    resize("symmetric", [7, 23], scale=0.625, **mapped("half_pixel_symmetric")),
    resize("a scale is not its size", [3, 19], scale=0.625, **mapped("half_pixel")),
    resize("tf for nn", [10, 30], 2, opset=11, **mapped("tf_half_pixel_for_nn", "nearest")),
    resize("prefer floor", [0, 20], 2, nearest_mode="round_prefer_floor"),
    resize("prefer ceil", [10, 30], 2, nearest_mode="round_prefer_ceil"),
    resize("floor", [0, 10, 20], 3, **mapped("asymmetric", "nearest", nearest_mode="floor")),
    resize("ceil", [0, 20, 30], 3, **mapped("asymmetric", "nearest", nearest_mode="ceil")),
    resize(
        "exact indices",
        np.arange(82) * 14 // 82,
        82,
        values=range(14),
        **mapped("asymmetric", "nearest", nearest_mode="floor"),
    ),
    resize(
        "0.7 of 10 is 7",
        [0, 1, 2, 4, 5, 7, 8],
        scale=0.7,
        values=range(10),
        **mapped("asymmetric", "nearest", nearest_mode="floor"),
    ),
    case(
        "resize crop",
        [20, 30, 40, -1],
        "Resize",
        floats(0, 10, 20, 30, 40),
        [0.5, 1.25],
        None,
        [4],
        **mapped("tf_crop_and_resize", extrapolation_value=-1.0),
    ),
]

EMPTY = np.zeros((2, 0), np.float32)
SHAPES = [
    case("negative index and axis", [[2, 0], [5, 3]], "Gather", GRID, integers(-1, -3), axis=-1),
    case("scalar index", [3, 4, 5], "Gather", GRID, integers(1)),
    case("index of rank 1", [[3, 4, 5]], "Gather", GRID, integers([1])),
    case("negative coordinates", [5], "GatherND", GRID, integers([[-1, -1]])),
    case("negative scatter", [1, 2, 3, 9], "ScatterElements", ROW, integers([-1]), floats([9])),
    case("rank 0", 5, "Add", floats(2), floats(3)),
    case("rank 0 with rank 1", [5], "Add", floats(2), floats([3])),
    case("reduced to rank 0", 10, "ReduceSum", ROW, keepdims=0),
    case("reducing rank 0", 7, "ReduceMax", floats(7)),
    case("vector by vector", 30, "MatMul", ROW, ROW),
    case("empty through", EMPTY, "Relu", EMPTY),
    case("empty sum", [[0], [0]], "ReduceSum", EMPTY, [1]),
    case("empty max", [[-INF], [-INF]], "ReduceMax", EMPTY, [1]),
    case("empty product", np.zeros((2, 2)), "MatMul", EMPTY, EMPTY.T),
    case("empty in concat", GRID, "Concat", EMPTY, GRID, axis=1),
    case("empty slice", [], "Slice", ROW, [3], [1]),
    case("backward slice", [4, 3, 2, 1], "Slice", ROW, [HIGHEST], [LOWEST], [0], [-1]),
    case("backward by two", [3, 1], "Slice", ROW, [-2], [-5], [0], [-2]),
    case("huge step", [4], "Slice", ROW, [-1], [LOWEST], [0], [LOWEST]),
    case("zero copies an extent", counting(2, 3, 1), "Reshape", GRID, [0, -1, 1]),
    case("zero is allowed", np.zeros((0, 5)), "Reshape", EMPTY, [0, 5], allowzero=1),
    case("both sides broadcast", [[9, 8], [19, 18]], "Sub", floats([[10], [20]]), floats(1, 2)),
    case("expand keeps the larger", GRID, "Expand", GRID, [1, 1]),
    case("skipped input", [0, 1, 2, 3, 4], "Pad", ROW, [1, 0], None, [0]),
    case("long reflection", [2, 1, 2, 1, 2, 1], "Pad", floats(1, 2), [3, 1], mode="reflect"),
]

DIVIDENDS, DIVISORS = integers(7, -7, 7, -7), integers(2, 2, -2, -2)
INTEGERS = [
    case("division truncates", [3, -3, -3, 3], "Div", DIVIDENDS, DIVISORS),
    case("mod follows the divisor", [1, 1, -1, -1], "Mod", DIVIDENDS, DIVISORS),
    case("fmod follows the dividend", [1, -1, 1, -1], "Mod", DIVIDENDS, DIVISORS, fmod=1),
    case("division never traps", [0, LOWEST], "Div", integers(5, LOWEST), integers(0, -1)),
    case("remainder never traps", [0, 0], "Mod", integers(5, LOWEST), integers(0, -1)),
    case("exact sum", [2**62 + 3], "Add", integers([2**62 + 1]), integers([2])),
    case("exact reduction", [2**60 + 2], "ReduceSum", integers(2**60 + 1, 1)),
    case("exact product", [[2**55 + 3]], "MatMul", integers([[2**55, 1]]), integers([[1], [3]])),
    case("exact power", [3**39], "Pow", integers([3]), integers([39])),
    case("exact comparison", [True], "Less", integers([2**62]), integers([2**62 + 1])),
    case("exact range", [2**60 + 1, 2**60 + 2], "Range", 2**60 + 1, 2**60 + 3, 1),
    case("unsigned division", [100], "Div", integers([200], dtype="u1"), integers([2], dtype="u1")),
    case("unsigned order", [2**63], "ReduceMax", integers(1, 2**63, dtype="u8")),
    case("unsigned to float", [2.0**32], "Cast", integers([2**32 - 1], dtype="u4"), to=1),
    case(
        "casts saturate", [2**31 - 1, -(2**31), 0, -1], "Cast", floats(1e20, -INF, NAN, -1.9), to=6
    ),
]


@pytest.mark.parametrize(
    ("expected", "operator", "operands", "keywords"), OPSETS + WINDOWS + RESIZES + SHAPES + INTEGERS
)
def test_literal(target, expected, operator, operands, keywords):
    same(apply(target, operator, *operands, **keywords), expected)


@pytest.mark.parametrize(("opset", "keywords"), [(12, {"split": [1, 3]}), (13, {})])
def test_split_sizes_moved_to_an_input(target, opset, keywords):
    sizes = [] if keywords else [[1, 3]]
    first, rest = apply(target, "Split", ROW, *sizes, outputs=2, opset=opset, **keywords)
    same(first, [1])
    same(rest, [2, 3, 4])


@pytest.mark.parametrize(
    ("operator", "keywords", "low", "high"),
    [
        ("Tanh", {}, lambda x: -1, lambda x: 1),
        ("Sigmoid", {}, lambda x: 0, lambda x: 1),
        ("Softplus", {}, lambda x: 0, lambda x: x),
        ("Mish", {}, lambda x: 0, lambda x: x),
        ("Gelu", {}, lambda x: 0, lambda x: x),
        ("Gelu", {"approximate": "tanh"}, lambda x: 0, lambda x: x),
    ],
)
def test_activations_stay_finite_in_the_body_and_the_tail(target, operator, keywords, low, high):
    x = np.resize(floats(100, -100, 1e4, -1e4, 3e38, -3e38), 37)
    same(apply(target, operator, x, **keywords), np.where(x < 0, low(x), high(x)), atol=1e-30)


@pytest.mark.parametrize("length", [3, 37])
def test_a_mask_of_minus_infinity_gives_exactly_zero(target, length):
    x = np.full((2, length), -INF, np.float32)
    x[0, -2:], x[1, 0] = 5, -1e30
    expected = np.zeros_like(x)
    expected[0, -2:], expected[1, 0] = 0.5, 1
    same(apply(target, "Softmax", x), expected)


def test_masked_keys_weigh_nothing_in_attention(target):
    graph = Fed()
    mask = np.where(np.arange(40) == 39, 0, -INF).astype(np.float32)
    scores = graph.Add(graph.MatMul(graph.noise(9, 4), graph.noise(4, 40)), graph.feed(mask))
    (y,) = graph.run(
        graph.MatMul(graph.Softmax(scores), graph.feed(counting(40, 2))), target=target
    )
    same(y, [[78, 79]] * 9)


def test_isnan_survives_optimisation(target):
    graph = Fed()
    x = graph.feed(floats(1, INF, NAN))
    outputs = graph.IsNaN(graph.Sub(x, x)), graph.IsNaN(graph.Mul(x, 0.0)), graph.Equal(x, x)
    difference, product, itself = graph.run(*outputs, target=target)
    same(difference, [False, True, True])
    same(product, [False, True, True])
    same(itself, [True, True, False])


@pytest.mark.parametrize("operator", ["LayerNormalization", "InstanceNormalization"])
def test_variance_does_not_cancel(target, operator):
    signs = np.resize(floats(1, -1), (1, 1, 70))
    y = apply(target, operator, 10_000 + signs / 4, [1.0], [0.0], epsilon=0.0)
    same(y, signs, rtol=1e-2)


def test_nan_goes_through_relu_and_max_wherever_they_run(target):
    x = np.ones((1, 8, 5, 7), np.float32)
    x[0, :, 4, 6] = x[0, :, 0, 0] = NAN
    graph = Fed()
    name = graph.feed(x)
    outputs = {
        graph.Relu(name): x,
        graph.Max(0.0, name): x,
        graph.Min(name, 2.0): x,
        graph.Clip(name, 0.0, 6.0): x,
        graph.Relu(graph.Conv(name, np.full((8, 8, 1, 1), 0.125, "f"))): x,
        graph.Relu(graph.MatMul(name, np.ones((7, 1), "f"))): x.sum(3, keepdims=True),
        graph.ReduceMax(name, [3]): x.max(3, keepdims=True),
        graph.MaxPool(name, kernel_shape=[5, 1]): x.max(2, keepdims=True),
    }
    for actual, expected in zip(graph.run(*outputs, target=target), outputs.values(), strict=True):
        same(actual, expected)


def test_top_k_is_stable_and_ranks_nan_highest(target):
    values, indices = apply(target, "TopK", floats(1, 3, NAN, 3, -0.0, 0, -INF), [6], outputs=2)
    same(values, [NAN, 3, 3, 1, 0, 0])
    same(indices, [2, 1, 3, 0, 4, 5])


def recurrent_layer(target, operator, lengths, **keywords):
    """Two steps for two sequences, with weights of 1 and initial states of 4."""
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[operator]
    weights, initial = np.ones((1, gates, 1), "f"), [np.full((1, 2, 1), 4, "f")] * states
    operands = np.ones((2, 2, 1), "f"), weights, weights, None, integers(lengths, dtype="i4")
    return apply(target, operator, *operands, *initial, outputs=1 + states, **keywords)


@pytest.mark.parametrize(
    ("operator", "hidden"),
    [("RNN", [0, 0]), ("GRU", [2, 1]), ("LSTM", [math.tanh(2) / 2, math.tanh(1) / 2])],
)
def test_a_clip_of_zero_clips(target, operator, hidden):
    """Every gate is then a half, and every candidate 0."""
    same(recurrent_layer(target, operator, [2, 2], clip=0.0)[0][:, 0, 0, 0], hidden)


@pytest.mark.parametrize("operator", ["RNN", "GRU", "LSTM"])
def test_an_empty_sequence_ends_in_its_initial_state(target, operator):
    y, *states = recurrent_layer(target, operator, [0, 2])
    same(y[:, 0, 0, 0], [0, 0])
    for state in states:
        same(state[0, 0], [4])
    same(states[0][0, 1], y[1, 0, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_remainders_are_exact(target, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    exponents = random.integers(limits.minexp + 60, limits.maxexp - 1, (2, 500))
    x, y = np.ldexp(random.uniform(-2, 2, (2, 500)), exponents).astype(dtype)
    x[:4], y[:4] = [6, INF, 1, 1], [-3, 1, INF, 0]
    with np.errstate(invalid="ignore"):
        same(apply(target, "Mod", x, y, fmod=1), np.fmod(x, y), rtol=0)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 4e-7), (np.float64, 1e-15)])
def test_sines_of_angles_of_every_size(target, dtype, rtol):
    exponents = np.arange(-30, np.finfo(dtype).maxexp)
    x = np.ldexp(np.random.default_rng(0).uniform(-2, 2, len(exponents)), exponents).astype(dtype)
    x = np.concatenate([x, (np.arange(1, 50) * np.pi).astype(dtype)])
    same(apply(target, "Sin", x), np.sin(x.astype(np.float64)), rtol)


@pytest.mark.parametrize("shape", [(19, 1, 1), (19, 3, 3), (2, 37, 37)])
def test_determinants(target, shape):
    x = np.random.default_rng(0).standard_normal(shape)
    x[0, :, 0] = 0
    same(apply(target, "Det", x), np.linalg.det(x), 1e-12)
