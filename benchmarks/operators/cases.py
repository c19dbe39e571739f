"""The cases: every family of operators, at sizes and in types that real models have."""

from typing import Any

from onnx import TensorProto, helper

from benchmarks.operators.case import (
    MICROSOFT,
    Case,
    Node,
    Operand,
    constant,
    distinct,
    fixed,
    integers,
    noise,
    real,
    uniform,
    weight,
)

TOKENS = noise(512, 768)
POSITIVE = uniform(0.1, 4, 512, 768)
IMAGE = noise(1, 64, 112, 112)
FEATURES = noise(1, 64, 56, 56)
PHOTO = noise(1, 3, 480, 640)
PLANES = noise(1, 16, 128, 128)
AUDIO = noise(1, 16, 16000)
LOGITS = noise(32, 32000)
SQUARE = noise(1024, 1024)
COUNTS = integers(-1000, 1000, 512, 768, dtype="int32")
BYTES = integers(0, 100, 128, 768, dtype="uint8")
BYTE_WEIGHTS = fixed(integers(-60, 60, 768, 768, dtype="int8"))
PIXELS = integers(0, 100, 1, 64, 56, 56, dtype="uint8")


def case(
    operator: str, detail: str, *inputs: Operand | Node | None, atol: float = 0, **attributes: Any
) -> Case:
    return Case(detail, Node(operator, *inputs, **attributes), atol)


def same(*window: int, stride: int = 1) -> dict[str, Any]:
    """The attributes of a window that is centred on each pixel."""
    pads = [extent // 2 for extent in window] * 2
    return {"kernel_shape": window, "pads": pads, "strides": [stride] * len(window)}


def elementwise() -> list[Case]:
    unary = ["Relu", "Sigmoid", "Tanh", "Gelu", "Softplus", "HardSwish", "Exp", "Sin", "Round"]
    mask = integers(0, 2, 512, 768, dtype="bool")
    divisors = integers(1, 100, 512, 768, dtype="int32")
    return [
        *(case(operator, "512x768", TOKENS) for operator in unary),
        case("Log", "512x768", POSITIVE),
        case("Pow", "512x768, two inputs", POSITIVE, TOKENS),
        case("PRelu", "64x112x112", IMAGE, weight(64, 1, 1)),
        case("Add", "512x768, a bias", TOKENS, weight(768)),
        case("Mul", "float16 512x768", *[noise(512, 768, dtype="float16")] * 2),
        case("Div", "int32 512x768", COUNTS, divisors),
        case("Less", "512x768", TOKENS, TOKENS),
        case("Where", "512x768", mask, TOKENS, TOKENS),
        case("Cast", "to float16 512x768", TOKENS, to=TensorProto.FLOAT16),
        case("Cast", "from float16", noise(512, 768, dtype="float16"), to=TensorProto.FLOAT),
        case("Cast", "to int32 512x768", uniform(-1e3, 1e3, 512, 768), to=TensorProto.INT32),
        case("Cast", "from uint8 64x56x56", PIXELS, to=TensorProto.FLOAT),
    ]


def products() -> list[Case]:
    heads = noise(12, 128, 64)
    doubles = noise(128, 512, dtype="float64")
    return [
        case("MatMul", "128x768x768", noise(128, 768), weight(768, 768)),
        case("MatMul", "1x2048x2048", noise(1, 2048), weight(2048, 2048)),
        case("MatMul", "two inputs 512x512x512", noise(512, 512), noise(512, 512)),
        case("MatMul", "two inputs 1x1024x1024", noise(1, 1024), SQUARE),
        case("MatMul", "two inputs 12x128x64x128", heads, noise(12, 64, 128)),
        case("MatMul", "float64 128x512x512", doubles, weight(512, 512, dtype="float64")),
        case("Gemm", "two inputs, transposed", noise(256, 768), TOKENS, transB=1),
        case("Einsum", "hid,hjd->hij", heads, heads, equation="hid,hjd->hij"),
        case("Det", "4096x4x4", noise(4096, 4, 4)),
    ]


def convolutions() -> list[Case]:
    def depthwise(detail: str, x: Operand, channels: int, *window: int) -> Case:
        taps = weight(channels, 1, *window)
        return case("Conv", f"depthwise {detail}", x, taps, group=channels, **same(*window))

    columns = noise(1, 32 * 9, 56 * 56), constant([56, 56]), constant([3, 3])
    return [
        case("Conv", "3x3 64x56x56", FEATURES, weight(64, 64, 3, 3), **same(3, 3)),
        case("Conv", "1x1 64x56x56", FEATURES, weight(128, 64, 1, 1)),
        case("Conv", "7x7/2 3x480x640", PHOTO, weight(32, 3, 7, 7), **same(7, 7, stride=2)),
        case("Conv", "5x5 one channel", noise(1, 1, 512, 512), weight(1, 1, 5, 5), **same(5, 5)),
        case("Conv", "3x3 in 8 groups", FEATURES, weight(64, 8, 3, 3), group=8, **same(3, 3)),
        case("Conv", "1-D 16x16000", AUDIO, weight(32, 16, 7), **same(7)),
        case("Conv", "3-D", noise(1, 16, 16, 32, 32), weight(16, 16, 3, 3, 3), **same(3, 3, 3)),
        depthwise("3x3 64x112x112", IMAGE, 64, 3, 3),
        depthwise("11x11 3x480x640", PHOTO, 3, 11, 11),
        depthwise("51x51 16x128x128", PLANES, 16, 51, 51),
        depthwise("63x63 16x128x128", PLANES, 16, 63, 63),
        depthwise("1-D 31 256x1000", noise(1, 256, 1000), 256, 31),
        case("ConvTranspose", "4x4/2", FEATURES, weight(64, 32, 4, 4), strides=[2, 2]),
        case("Col2Im", "3x3 32x56x56", *columns, pads=[1] * 4),
    ]


def pools() -> list[Case]:
    grey = noise(1, 1, 1024, 1024)
    halving: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return [
        case("MaxPool", "3x3/2 64x112x112", IMAGE, **same(3, 3, stride=2)),
        case("MaxPool", "2x2/2 with indices", IMAGE, outputs=2, **halving),
        case("MaxPool", "3x3 one channel", grey, **same(3, 3)),
        case("MaxPool", "uint8 3x3/2", PIXELS, **same(3, 3, stride=2)),
        case("MaxPool", "1-D 41 16x16000", AUDIO, **same(41)),
        case("MaxPool", "1-D 101 16x16000", AUDIO, **same(101)),
        case("AveragePool", "2x2/2 one channel", grey, **halving),
        case("AveragePool", "3x3 3x480x640", PHOTO, **same(3, 3)),
        case("AveragePool", "51x51 16x128x128", PLANES, **same(51, 51)),
        case("AveragePool", "63x63 16x128x128", PLANES, **same(63, 63)),
        case("AveragePool", "1-D 160/160", AUDIO, kernel_shape=[160], strides=[160]),
        case("GlobalAveragePool", "8x1280x7x7", noise(8, 1280, 7, 7)),
        case("GlobalMaxPool", "64x112x112", IMAGE),
        case("LpPool", "2x2/2 64x112x112", IMAGE, **halving),
    ]


def normalizations() -> list[Case]:
    scale, variance = weight(64), fixed(uniform(0.5, 2, 64))
    return [
        case("BatchNormalization", "64x112x112", IMAGE, scale, scale, scale, variance),
        case("InstanceNormalization", "64x112x112", IMAGE, scale, scale),
        case("GroupNormalization", "64x112x112", IMAGE, scale, scale, num_groups=8),
        case("LayerNormalization", "512x768", TOKENS, weight(768), weight(768)),
        case("RMSNormalization", "512x768", TOKENS, weight(768)),
        case("LpNormalization", "512x768", TOKENS),
        case("LRN", "64x56x56", FEATURES, size=5),
        case("Softmax", "32x32000", LOGITS),
        case("Softmax", "100000x4", noise(100000, 4)),
        case("Softmax", "over channels 21x128x128", noise(1, 21, 128, 128), axis=1),
        case("Softmax", "float64 512x768", noise(512, 768, dtype="float64")),
        case("LogSoftmax", "32x32000", LOGITS),
        case("SoftmaxCrossEntropyLoss", "32x32000", LOGITS, integers(0, 32000, 32)),
    ]


def reductions() -> list[Case]:
    first, last = constant([0]), constant([-1])
    return [
        case("ReduceSum", "rows 1024x1024", SQUARE, last),
        case("ReduceSum", "columns 1024x1024", SQUARE, first),
        case("ReduceSum", "all 1024x1024", uniform(0, 1, 1024, 1024)),
        case("ReduceSum", "float64 512x768", noise(512, 768, dtype="float64"), last),
        case("ReduceSum", "int32 512x768", COUNTS, last),
        case("ReduceMean", "axes 0, 2, 3", noise(8, 64, 28, 28), constant([0, 2, 3])),
        case("ReduceMean", "307200x3", noise(307200, 3), last),
        case("ReduceMax", "over channels 64x112x112", IMAGE, constant([1])),
        case("ReduceL2", "512x768", TOKENS, last),
        case("ReduceLogSumExp", "512x768", TOKENS, last),
        case("ArgMax", "32x32000", LOGITS, axis=-1),
        case("ArgMax", "over channels 21x128x128", noise(1, 21, 128, 128), axis=1),
        case("CumSum", "outer axis 1000x1000", noise(1000, 1000), constant(0)),
        case("CumSum", "outer axis 1024x1024", SQUARE, constant(0)),
        case("CumSum", "inner axis 1024x1024", SQUARE, constant(1)),
        case("TopK", "50 of 32x32000", LOGITS, constant([50]), outputs=2),
        case("TopK", "sorting 64x4096", noise(64, 4096), constant([4096]), outputs=2),
    ]


def rearrangements() -> list[Case]:
    border, frame = constant([0, 0, 2, 2, 0, 0, 2, 2]), integers(0, 256, 480, 640, 3, dtype="uint8")
    every_other = constant([0, 0]), constant([112, 112]), constant([2, 3]), constant([2, 2])
    return [
        case("Transpose", "1024x1024", SQUARE),
        case("Transpose", "to channels last 64x112x112", IMAGE, perm=[0, 2, 3, 1]),
        case("Transpose", "to channels last 3x480x640", PHOTO, perm=[0, 2, 3, 1]),
        case("Transpose", "uint8 to channels first 480x640x3", frame, perm=[2, 0, 1]),
        case("Transpose", "heads 512x12x64", noise(1, 512, 12, 64), perm=[0, 2, 1, 3]),
        case("Concat", "channels 64x56x56", FEATURES, FEATURES, axis=1),
        case("Split", "in three 512x768", TOKENS, outputs=3, num_outputs=3, axis=1),
        case("Slice", "every other pixel", IMAGE, *every_other),
        case("Pad", "zeros 64x112x112", IMAGE, border),
        case("Pad", "reflect 64x112x112", IMAGE, border, mode="reflect"),
        case("Tile", "2x2 512x768", TOKENS, constant([2, 2])),
        case("DepthToSpace", "64x112x112", IMAGE, blocksize=2, mode="CRD"),
        case("Trilu", "1024x1024", SQUARE),
        case("OneHot", "512x1000", integers(0, 1000, 512), constant(1000), real([0, 1])),
    ]


def gathers_and_scatters() -> list[Case]:
    positions, rows = integers(0, 768, 512, 768), noise(256, 768)
    return [
        case("Gather", "512 embeddings", weight(8000, 768), integers(0, 8000, 512)),
        case("Gather", "columns 512x768", TOKENS, integers(0, 768, 256), axis=1),
        case("GatherElements", "512x768", TOKENS, positions, axis=1),
        case("GatherND", "100000 points", SQUARE, integers(0, 1024, 100000, 2)),
        case("ScatterND", "256 rows", TOKENS, distinct(512, 256, 1), rows),
        case("ScatterElements", "adding", TOKENS, positions, TOKENS, axis=1, reduction="add"),
    ]


def resampling() -> list[Case]:
    doubled, square = real([1, 1, 2, 2]), constant([1, 3, 224, 224])
    boxes = Node("Add", uniform(0, 27, 100, 4), real([0, 0, 28, 28])), constant([0] * 100)
    return [
        case("Resize", "nearest x2 64x56x56", FEATURES, None, doubled),
        case("Resize", "linear x2 64x56x56", FEATURES, None, doubled, mode="linear"),
        case("Resize", "linear to 224x224", PHOTO, None, None, square, mode="linear"),
        case("Resize", "cubic to 224x224", PHOTO, None, None, square, mode="cubic", atol=1e-3),
        case("GridSample", "16x128x128", PLANES, uniform(-1, 1, 1, 128, 128, 2)),
        case("RoiAlign", "100 of 7x7", FEATURES, *boxes, output_height=7, output_width=7),
    ]


def signals() -> list[Case]:
    frames = constant(256), fixed(uniform(0, 1, 1024)), constant(1024)
    speech = constant(160), fixed(uniform(0, 1, 400)), constant(400)
    return [
        case("DFT", "64x2048", noise(64, 2048, 1)),
        case("STFT", "1024/256 160000", noise(1, 160000, 1), *frames),
        case("STFT", "400/160 48000", noise(1, 48000, 1), *speech),
    ]


def sequence_models() -> list[Case]:
    steps, heads, tokens = noise(50, 1, 128), noise(1, 12, 256, 64), noise(1, 256, 768)
    angles = fixed(uniform(-1, 1, 1, 256, 32))
    running_sum = helper.make_graph(
        [
            helper.make_node("Add", ["sum", "row"], ["next"]),
            helper.make_node("Tanh", ["next"], ["out"]),
        ],
        "step",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [4096]) for name in ("sum", "row")],
        [helper.make_empty_tensor_value_info(name) for name in ("next", "out")],
    )
    scan: dict[str, Any] = {"body": running_sum, "num_scan_inputs": 1, "outputs": 2}
    return [
        case("LSTM", "50x128", steps, weight(1, 512, 128), weight(1, 512, 128), hidden_size=128),
        case("GRU", "50x128", steps, weight(1, 384, 128), weight(1, 384, 128), hidden_size=128),
        case("Scan", "32x4096", noise(4096), noise(32, 4096), **scan),
        case("Attention", "causal 12x256x64", heads, heads, heads, is_causal=1),
        case("RotaryEmbedding", "12x256x64", heads, angles, angles),
        case(f"{MICROSOFT}.MultiHeadAttention", "256x768", tokens, tokens, tokens, num_heads=12),
        case(f"{MICROSOFT}.SkipLayerNormalization", "256x768", tokens, tokens, weight(768)),
    ]


def quantization() -> list[Case]:
    steps = real(0.05), constant(128, "uint8")
    signed = real(0.01), constant(0, "int8")
    filters = fixed(integers(0, 100, 64, 64, 3, 3, dtype="uint8"))
    biased = Node("Add", Node("MatMulInteger", BYTES, BYTE_WEIGHTS), constant(range(768), "int32"))
    result = real(1), constant(128, "uint8")
    return [
        case("QuantizeLinear", "512x768", TOKENS, *steps, atol=1),
        case("DequantizeLinear", "64x56x56", PIXELS, *steps),
        case("DynamicQuantizeLinear", "512x768", TOKENS, outputs=3, atol=1),
        case("QLinearMatMul", "128x768x768", BYTES, *steps, BYTE_WEIGHTS, *signed, *result, atol=1),
        case("Cast", "of MatMulInteger with an int32 bias", biased, to=TensorProto.FLOAT),
        case("ConvInteger", "3x3 64x56x56", PIXELS, filters, **same(3, 3)),
    ]


CASES = [
    *elementwise(),
    *products(),
    *convolutions(),
    *pools(),
    *normalizations(),
    *reductions(),
    *rearrangements(),
    *gathers_and_scatters(),
    *resampling(),
    *signals(),
    *sequence_models(),
    *quantization(),
]
