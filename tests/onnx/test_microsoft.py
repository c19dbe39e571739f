"""ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import pytest

from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, integers, refusal

BATCH, TOKENS, WIDTH, HEADS = 2, 5, 12, 3
LENGTHS = integers(5, 3, dtype="i4")
FLAGS = (np.arange(TOKENS) < LENGTHS[:, None]).astype("i4")
U8 = np.uint8


def tokens(g):
    return g.noise(BATCH, TOKENS, WIDTH)


def vectors(g, count):
    return [g.weight(WIDTH) for _ in range(count)]


def bytes_of(g, *shape):
    """Small, since ONNX Runtime's AVX2 kernels saturate on large products."""
    return g.random.integers(0, 100, shape).astype(U8)


def packed(g):
    return [tokens(g), g.weight(WIDTH, 3 * WIDTH, scale=0.3), g.weight(3 * WIDTH)]


def past(g, *leading):
    return g.noise(*leading, BATCH, HEADS, 4, WIDTH // HEADS)


def ids(g, limit):
    return g.feed(g.random.integers(0, limit, (BATCH, TOKENS)).astype("i4"))


def quantised(g, *shape):
    return [g.feed(bytes_of(g, *shape)), 0.0371, U8(50)]


def embeddings(g):
    tables = [g.weight(rows, WIDTH) for rows in (9, 7, 2)]
    return [ids(g, 9), ids(g, 2), *tables, *vectors(g, 2), g.feed(FLAGS)]


def quantised_attention(g):
    x, weight = g.feed(bytes_of(g, BATCH, TOKENS, WIDTH)), bytes_of(g, WIDTH, 3 * WIDTH)
    return [x, weight, g.weight(3 * WIDTH), 0.02, 0.01, g.feed(LENGTHS), U8(50), U8(40)]


HEADED = {"num_heads": HEADS}
CASES = [
    ("Gelu", lambda g: [tokens(g)], {}),
    ("BiasGelu", lambda g: [tokens(g), *vectors(g, 1)], {}),
    ("FastGelu", lambda g: [tokens(g), *vectors(g, 1)], {}),
    ("QuickGelu", lambda g: [tokens(g)], {}),
    ("FusedMatMul", lambda g: [tokens(g), tokens(g)], {"transB": 1, "alpha": 0.5}),
    ("FusedGemm", lambda g: [g.noise(3, 4), g.weight(4, 2), g.weight(2)], {"activation": "Relu"}),
    (
        "FusedGemm",
        lambda g: [g.noise(3, 4), g.weight(4, 5)],
        {"activation": "Selu", "activation_alpha": 1.5, "activation_gamma": 2.0},
    ),
    (
        "FusedConv",
        lambda g: [g.noise(1, 2, 3, 3), g.weight(3, 2, 1, 1), g.weight(3), g.noise(1, 3, 3, 3)],
        {},
    ),
    (
        "FusedConv",
        lambda g: [g.noise(1, 2, 5, 5), g.weight(3, 2, 3, 3), g.weight(3)],
        {"activation": "Clip", "activation_params": [0.0, 1.0]},
    ),
    (
        "SkipLayerNormalization",
        lambda g: [tokens(g), tokens(g), *vectors(g, 3)],
        {"outputs": ["y", "", "", "sum"]},
    ),
    (
        "SkipSimplifiedLayerNormalization",
        lambda g: [tokens(g), tokens(g), *vectors(g, 1)],
        {"epsilon": 1e-5},
    ),
    ("EmbedLayerNormalization", embeddings, {"outputs": 3, "mask_index_type": 1}),
    ("Attention", lambda g: [*packed(g), g.feed(LENGTHS)], HEADED),
    (
        "Attention",
        lambda g: [*packed(g), g.feed(FLAGS), None, g.noise(1, HEADS, TOKENS, TOKENS)],
        HEADED,
    ),
    (
        "Attention",
        lambda g: [*packed(g), g.feed(integers(5, 4, 1, 2, dtype="i4"))],
        {"scale": 0.7, **HEADED},
    ),
    ("Attention", packed, {"mask_filter_value": -9.0, "rotary_embedding_dim": 32, **HEADED}),
    ("Attention", packed, {"qkv_hidden_sizes": [9, 9, 18], **HEADED}),
    (
        "Attention",
        lambda g: [*packed(g), None, past(g, 2)],
        {"unidirectional": 1, "outputs": 2, **HEADED},
    ),
    (
        "MultiHeadAttention",
        lambda g: [tokens(g), tokens(g), tokens(g), g.weight(3 * WIDTH), g.feed(FLAGS)],
        HEADED,
    ),
    (
        "MultiHeadAttention",
        lambda g: [tokens(g), tokens(g), tokens(g), None, None, None, past(g), past(g)],
        {"outputs": 3, **HEADED},
    ),
    ("QAttention", quantised_attention, HEADED),
    (
        "DynamicQuantizeMatMul",
        lambda g: [tokens(g), bytes_of(g, WIDTH, WIDTH), 0.1, U8(9), *vectors(g, 1)],
        {},
    ),
    (
        "MatMulIntegerToFloat",
        lambda g: [g.feed(bytes_of(g, 3, 4)), bytes_of(g, 4, WIDTH), 0.5, *vectors(g, 1), U8(7)],
        {},
    ),
    (
        "QGemm",
        lambda g: [*quantised(g, 3, 4), bytes_of(g, 2, 4), 0.3, U8(9), integers(5, -7, dtype="i4")],
        {"transB": 1},
    ),
    ("QLinearAdd", lambda g: [*quantised(g, 3, 4), *quantised(g, 4), 0.0513, U8(99)], {}),
    ("QLinearMul", lambda g: [*quantised(g, 3, 4), *quantised(g, 4), 0.0513, U8(99)], {}),
    ("QLinearSigmoid", lambda g: [*quantised(g, 3, 4), 0.0041, U8(0)], {}),
    (
        "QLinearGlobalAveragePool",
        lambda g: [*quantised(g, 1, 3, 4, 5), 0.013, U8(99)],
        {"channels_last": 0},
    ),
]


@pytest.mark.parametrize(("operator", "operands", "attributes"), CASES, ids=[it[0] for it in CASES])
def test_operator(target, operator, operands, attributes):
    graph = Fed()
    graph.node(operator, *operands(graph), domain="com.microsoft", **attributes)
    outputs = [name for name in graph.nodes[0].output if name]
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs)
    for name, actual in zip(outputs, graph.run(*outputs, target=target), strict=True):
        close(actual, expected[name])


@pytest.mark.parametrize(
    ("operator", "operands"), [("Attention", packed), ("QAttention", quantised_attention)]
)
def test_an_unknown_attribute_is_refused(operator, operands):
    graph = Fed()
    attributes = {"twist": 1, "__note": 1, **HEADED}
    y = graph.node(operator, *operands(graph), domain="com.microsoft", **attributes)
    assert "attribute 'twist' is not supported" in refusal(graph.model(y))


@pytest.mark.parametrize("kind", ["", "Simplified"])
def test_a_skip_normalization_gives_its_statistics(target, kind):
    graph = Fed()
    operands = [tokens(graph), tokens(graph), graph.weight(WIDTH)]
    _, *outputs = graph.node(
        f"Skip{kind}LayerNormalization", *operands, outputs=4, epsilon=0.01, domain="com.microsoft"
    )
    mean, inverse_deviation, total = graph.run(*outputs, target=target)
    close(total, sum(graph.feeds.values()))
    close(mean, total.mean(-1, keepdims=True) * np.float32(not kind))
    close(inverse_deviation, (np.square(total - mean).mean(-1, keepdims=True) + 0.01) ** -0.5)
