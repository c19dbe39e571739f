"""Small valid models of what ONNX's node tests leave out, to be damaged or mutated."""

import functools

import numpy as np
import onnx

from tests.blocks.test_block_models import layer
from tests.blocks.weights import Weight, packed
from tests.guards.test_random_control_flow import WIDTH, Nest
from tests.onnx import test_microsoft
from tests.onnx.harness import Fed, floats, integers, parsed, single
from tests.onnx.test_decoders import LAYERS, Layer, noise, tables
from tests.state import subjects as stateful
from tests.te import programs, test_programs

MICROSOFT, ML = {"domain": "com.microsoft"}, {"domain": "ai.onnx.ml"}
ROWS = floats([[0, 1], [5, -2], [3, 3]])
BYTES = np.arange(48, dtype=np.uint8).reshape(2, 2, 3, 4)
STEP = 0.5, np.uint8(9)  # a scale and a zero point


def node(operator, *operands, **attributes):
    graph, outputs = single(operator, *operands, **attributes)
    return graph.model(*outputs)


def microsoft():
    for operator, operands, attributes in test_microsoft.CASES:
        graph = Fed()
        graph.node(operator, *operands(graph), **MICROSOFT, **attributes)
        yield graph.model(*filter(None, graph.nodes[0].output))
    for options in LAYERS.values():
        yield Layer(**options).model
    yield node("RotaryEmbedding", noise(1, 2, 3, 8), integers(7), *tables(4), **MICROSOFT)
    yield node("SimplifiedLayerNormalization", ROWS, [1.0, 2.0])


def quantized():
    own = functools.partial(node, **MICROSOFT)
    yield own("QuantizeLinear", ROWS, *STEP)
    yield own("DequantizeLinear", BYTES, *STEP)
    yield own("QLinearLeakyRelu", BYTES, *STEP, *STEP, alpha=0.3)
    yield own("QLinearAveragePool", BYTES, *STEP, *STEP, kernel_shape=[2, 2], channels_last=1)
    yield own("QLinearConcat", *STEP, BYTES, *STEP, BYTES, *STEP, axis=1)
    yield own("QLinearWhere", BYTES > 7, BYTES, *STEP, BYTES, *STEP, *STEP)
    graph = Fed()  # `node` would take this attribute for the model's opset
    yield graph.model(graph.QLinearSoftmax(graph.feed(BYTES), *STEP, *STEP, opset=13, **MICROSOFT))

    ids, table, row = integers([[1, 0]], dtype="i4"), BYTES[0, 0], BYTES[0, 0, 0]
    steps = [STEP[0]] * 5 + [STEP[1]] * 5
    yield own("QEmbedLayerNormalization", ids, ids, *[table] * 3, row, row, ids, *steps, outputs=2)

    weights, steps = [np.ones((1, 2, 8), np.uint8)] * 2, [floats([0.1]), np.uint8([3])] * 2
    yield own("DynamicQuantizeLSTM", ROWS[:, None], *weights, *[None] * 5, *steps, hidden_size=2)


def block_quantized():
    for weight in [Weight(3, 20, 4, 16, "packed"), Weight(2, 32, 8, 16, "float")]:
        graph = Fed()
        x = graph.input("x", ("rows", weight.depth))
        yield graph.model(weight.matmul(graph, x, graph.weight(weight.columns), accuracy_level=4))
    graph, weight = Fed(), Weight(3, 32, 4, 16, "packed")
    operands = packed(weight.codes, 4), graph.feed(integers(2, 0)), *weight.operands()[1:]
    yield graph.model(graph.GatherBlockQuantized(*operands, block_size=16, **MICROSOFT))
    yield layer(level=4)
    sizes = {"K": 2, "N": 8, "block_size": 16, "quant_type": 1}
    yield node("MatMulBnb4", ROWS, BYTES.ravel()[:8], [0.5], **sizes, **MICROSOFT)


def classical():
    own = functools.partial(node, **ML)
    yield own("FeatureVectorizer", ROWS, ROWS, inputdimensions=[1, 3])
    yield own("Imputer", ROWS, imputed_value_floats=[1.0, 2.0], replaced_value_float=3.0)
    yield own("LabelEncoder", ROWS, keys_floats=[0.0, 5.0], values_int64s=[1, 2])
    yield own("Normalizer", ROWS, norm="L1")
    yield own("OneHotEncoder", ROWS, cats_int64s=[3, 5], zeros=1)
    yield own("Scaler", ROWS, offset=[1.0, 2.0], scale=[3.0, 4.0])
    yield own("ZipMap", ROWS, classlabels_int64s=[3, 7])

    linear = {"coefficients": [1.0, 2.0, 3.0, 4.0], "intercepts": [0.0, 1.0]}
    yield own("LinearRegressor", ROWS, **linear, targets=2)
    yield own("LinearClassifier", ROWS, **linear, classlabels_ints=[3, 7], outputs=2)

    svm = {"support_vectors": [1.0, 2.0, 3.0, 4.0], "coefficients": [1.0, -1.0], "rho": [0.5]}
    svm |= {"kernel_type": "RBF", "kernel_params": [0.1, 0.0, 3.0]}
    yield own("SVMRegressor", ROWS, **svm, n_supports=2, one_class=0)
    svm |= {"vectors_per_class": [1, 1], "prob_a": [-2.0], "prob_b": [0.1]}
    yield own("SVMClassifier", ROWS, **svm, classlabels_ints=[3, 7], outputs=2)

    splits = {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "treeids": [0, 0, 0], "nodeids": [0, 1, 2]}
    splits |= {"featureids": [1, 0, 0], "values": [1.0, 0.0, 0.0]}
    splits |= {"truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 1], "weights": [0.25, 0.75]}

    def tree(kind):
        parts = [("nodes", splits), (kind, leaves)]
        return {f"{part}_{name}": it for part, lists in parts for name, it in lists.items()}

    yield own("TreeEnsembleRegressor", ROWS, **tree("target"), n_targets=2, base_values=[1.0, 2.0])
    yield own("TreeEnsembleClassifier", ROWS, **tree("class"), classlabels_int64s=[3, 7], outputs=2)


def random_numbers():
    yield node("Multinomial", ROWS, sample_size=4, seed=1.0)
    for kind in ("Normal", "Uniform"):
        yield node(f"Random{kind}", shape=[2, 3])
        yield node(f"Random{kind}Like", ROWS)


def control_flow():
    for seed in range(6):
        nest = Nest(seed)
        nest.input("trips", (), np.int64)
        yield nest.model(nest.grow([nest.input("x", ("rows", WIDTH))], 2, 0)[-1])
    yield parsed("""sequences (float[n, 3] x, int64 at, int64 trips) => (float[] y, float[] z,
        int64 count, float[] kept) <int64 first = {0}> {
        parts = SplitToSequence <axis = 1> (x)
        fewer = SequenceErase(parts, first)
        y = SequenceAt(fewer, at)
        pair = SequenceConstruct(x, x)
        count = SequenceLength(pair)
        empty = SequenceEmpty()
        grown = Loop(trips, , empty) <body = trip (int64 i, bool on, seq(float[]) old)
            => (bool goes_on, seq(float[]) new) {
            goes_on = Identity(on)
            new = SequenceInsert(old, x)
        }>
        z = ConcatFromSequence <axis = 0, new_axis = 1> (grown)
        some = Optional(x)
        kept = OptionalGetElement(some)
    }""")


def decoders():
    yield stateful.decoder(layers=1)
    for kind in ("stacked", "sliding", "scatter", "merged", "cross"):
        yield getattr(stateful, f"{kind}_decoder")()


def tensor_expressions():
    square = programs.floats((4, 4), (4, 4))
    yield programs.program_of(test_programs.min_plus, square, [("m", 4), (4, 4)])
    yield programs.program_of(test_programs.softmax, square[:1])


@functools.cache
def models() -> list[onnx.ModelProto]:
    families = [microsoft, quantized, block_quantized, classical, random_numbers, control_flow]
    return [model for family in [*families, decoders, tensor_expressions] for model in family()]
