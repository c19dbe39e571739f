"""A NaN or an infinity reaches the outputs that depend on its element, and no others."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import apply, close, counting, floats, same, single

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.uniform(0.25, 1, shape).astype(np.float32)


def case(name, operator, *operands, **keywords):
    """The value is planted in each operand that is an array of floats."""
    return pytest.param(operator, operands, keywords, id=f"{operator} {name}".strip())


def transposed(name, *kernel, **keywords):
    return case(name, "ConvTranspose", IMAGE, noise(2, 3, *kernel).tolist(), **keywords)


def resize(name, height, width, **keywords):
    return case(name, "Resize", IMAGE, None, None, [1, 2, height, width], **keywords)


def recurrent(operator, gates, **keywords):
    weights = [(noise(2, 2 * gates, size) / 4).tolist() for size in (3, 2)]
    lengths = np.array([4, 2, 0], np.int32)
    attributes = {"hidden_size": 2, "direction": "bidirectional", **keywords}
    return case("", operator, noise(4, 3, 3), *weights, None, lengths, **attributes)


IMAGE, MATRIX = noise(1, 2, 5, 5), noise(4, 4)
CORNERS = {"coordinate_transformation_mode": "align_corners"}
CASES = [
    transposed("3/2", 3, 3, strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]),
    transposed("narrower than its stride", 2, 1, strides=[3, 2]),
    transposed("dilated", 2, 2, dilations=[2, 3]),
    transposed("dilated and strided", 2, 3, dilations=[3, 2], strides=[2, 2]),
    case("with an input for a weight", "ConvTranspose", IMAGE, noise(2, 3, 4, 3), strides=[2, 2]),
    case("overlapping", "Col2Im", noise(1, 18, 20), [4, 5], [3, 3], pads=[1] * 4),
    case("strided", "Col2Im", noise(1, 6, 6), [6, 7], [2, 3], strides=[2, 2], dilations=[1, 2]),
    resize("nearest", 7, 3),
    resize("linear", 9, 13, mode="linear", **CORNERS),
    resize("linear, smaller", 3, 3, mode="linear", **CORNERS),
    resize("cubic", 9, 9, mode="cubic", **CORNERS),
    resize("antialiased", 3, 2, mode="linear", antialias=1),
    case("", "GridSample", IMAGE, (noise(1, 4, 4, 2) * 4 - 2.5).tolist()),
    case("", "RoiAlign", IMAGE, [[-3.1, 0.7, 2.2, 2.9]], [0], output_height=2, output_width=2),
    case("", "Trilu", MATRIX),
    case("diagonal", "Einsum", MATRIX, equation="ii->i"),
    case("batched", "Einsum", noise(2, 3, 4), noise(2, 4), equation="bij,bj->bi"),
    case("without C", "Gemm", MATRIX, noise(4, 4), noise(4), beta=0.0),
    case("", "NegativeLogLikelihoodLoss", MATRIX, [0, 1, 2, 1], ignore_index=2, reduction="none"),
    case("", "SoftmaxCrossEntropyLoss", MATRIX, [0, 1, 2, 1], ignore_index=2, reduction="none"),
    case("", "LogSoftmax", MATRIX),
    case("", "CumSum", MATRIX, 0, exclusive=1, reverse=1),
    case("", "Pad", MATRIX, [1, -1, 2, 1], mode="reflect"),
    case("", "ScatterND", MATRIX, [[2], [0]], noise(2, 4)),
    case("", "ScatterElements", MATRIX, [[1, 1, 3, 0]], noise(1, 4), reduction="add"),
    case("", "OneHot", [1, 0, 7], 3, noise(2)),
    case("", "ReverseSequence", MATRIX, [1, 4, 2, 3]),
    case("", "Where", [True, False, True, True], MATRIX, noise(4)),
    recurrent("RNN", 1),
    recurrent("GRU", 3, linear_before_reset=1),
    recurrent("LSTM", 4),
]
SATURATING = {"RNN", "GRU", "LSTM"}  # their activations make an infinity finite


@pytest.mark.parametrize(("operator", "operands", "keywords"), CASES)
def test_reach(target, operator, operands, keywords):
    graph, outputs = single(operator, *operands, **keywords)
    model = graph.model(*outputs)
    module = tenon.compile(model, target=target)
    (clean,) = run_reference(model, graph.feeds, outputs).values()

    def with_value(name, index, value):
        array = graph.feeds[name].copy()
        array.flat[index] = value
        return graph.feeds | {name: array}

    for name, array in graph.feeds.items():
        if array.dtype.kind != "f":
            continue
        for index in np.unique(np.linspace(0, array.size - 1, 7).astype(int)):
            (moved,) = run_reference(model, with_value(name, index, 50), outputs).values()
            depends = np.abs(moved - clean) > 1e-6
            for planted in [np.nan] if operator in SATURATING else [np.nan, np.inf]:
                actual = module.run(with_value(name, index, planted))[0]
                same(~np.isfinite(actual), depends)
                close(actual[~depends], clean[~depends])


def test_an_infinite_weight_meets_no_padding(target):
    y = apply(target, "ConvTranspose", floats([[[1, 2]]]), [[[1, 10, np.inf]]], strides=[2])
    same(y, [[[1, 10, np.inf, 20, np.inf]]])


def test_a_linear_resize_by_a_fifth_reads_every_fifth_pixel_alone(target):
    x = np.where(np.arange(15) % 5 == 0, counting(15), np.float32(np.nan))
    keywords = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    same(apply(target, "Resize", x, None, [0.2], **keywords), [0, 5, 10])


def test_an_infinity_stays_infinite_at_the_border_of_a_cubic_resize(target):
    y = apply(target, "Resize", floats(np.inf, 1, 1, 1, 1), None, None, [10], mode="cubic")
    same(y[:3], [np.inf] * 3)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(("padding", "outside"), [("zeros", [0, 0]), ("border", [5, 3])])
def test_sampling_at_positions_that_are_not_finite(target, mode, padding, outside):
    grid = floats([[[[np.nan, 0], [np.inf, 0], [-np.inf, 0]]]])
    y = apply(target, "GridSample", counting(1, 1, 3, 3), grid, mode=mode, padding_mode=padding)
    same(y, [[[[np.nan, *outside]]]])


def test_a_region_with_a_nan_is_not_empty(target):
    y = apply(target, "RoiAlign", np.ones((1, 1, 4, 4), "f"), floats([[0, 0, np.nan, 2]]), [0])
    same(y, [[[[np.nan]]]])


@pytest.mark.parametrize("length", [16, 17])
def test_a_transform_keeps_a_nan_in_its_row(target, length):
    x = noise(3, length, 2)
    x[1, 5] = np.nan
    same(np.isnan(apply(target, "DFT", x)), np.broadcast_to([[[0]], [[1]], [[0]]], x.shape))


def test_functions_of_one_operand_pass_a_nan_on(target):
    operators = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
        HardSigmoid HardSwish LeakyRelu Log Mish Neg Reciprocal Round Selu Sigmoid Sign Sin Sinh
        Softplus Softsign Sqrt Tan Tanh""".split()
    graph, _ = single("Identity", floats(1, np.nan, 1))
    results = graph.run(*(graph.node(name, "x0") for name in operators), target=target)
    for name, y in zip(operators, results, strict=True):
        assert np.isnan(y).tolist() == [False, True, False], name
