"""Graphs that tempt a pass to do wrong."""

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, counting, floats, parsed, refusal, same


def agree(target, graph, *outputs):
    expected = run_reference(graph.model(*outputs), graph.feeds, list(outputs))
    for name, actual in zip(outputs, graph.run(*outputs, target=target), strict=True):
        close(actual, expected[name], 1e-5)


def conv(graph, x, inputs, outputs):
    return graph.Conv(x, graph.weight(outputs, inputs, 3, 3, scale=0.1), pads=[1] * 4)


BETWEEN_CONVOLUTIONS = {
    "channel broadcast": lambda g, x, n: g.Mul(x, g.noise(n, 1, 1)),
    "pixel broadcast": lambda g, x, n: g.Add(g.noise(6, 6), x),
    "squeeze and excite": lambda g, x, n: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
    "split": lambda g, x, n: g.Concat(*g.Split(x, [3, n - 3], axis=1, outputs=2)[::-1], axis=1),
    "concat": lambda g, x, n: g.Slice(
        g.Concat(g.noise(1, 5, 6, 6), x, x, axis=1), [2], [n + 2], [1]
    ),
    "transpose": lambda g, x, n: g.Transpose(x, perm=[0, 1, 3, 2]),
    "shuffle": lambda g, x, n: g.Reshape(
        g.Transpose(g.Reshape(x, [1, 2, -1, 6, 6]), perm=[0, 2, 1, 3, 4]), [1, n, 6, 6]
    ),
}


@pytest.mark.parametrize("channels", [32, 22])
@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_a_blocked_layout_meets(target, name, channels):
    graph = Fed()
    x = conv(graph, graph.noise(1, 16, 6, 6), 16, channels)
    agree(target, graph, conv(graph, BETWEEN_CONVOLUTIONS[name](graph, x, channels), channels, 16))


def test_padding_is_not_folded_into_pooling(target):
    graph = Fed()
    padded = graph.Pad(graph.feed(floats([[[-2, -4]]])), [0, 0, 1, 0, 0, 1])
    pools = [graph.node(name, padded, kernel_shape=[2]) for name in ("MaxPool", "AveragePool")]
    largest, average = graph.run(*pools, target=target)
    same(largest, [[[0, -2, 0]]])
    same(average, [[[-1, -3, -2]]])


def test_only_zero_padding_is_folded_into_a_convolution(target):
    graph = Fed()
    x, pads = graph.feed(floats([[[1, 2]]])), [0, 0, 1, 0, 0, 1]
    padded = [graph.Pad(x, pads), graph.Pad(x, pads, 5.0), graph.Pad(x, pads, mode="edge")]
    zero, five, edge = graph.run(
        *(graph.Conv(it, floats([[[1, 10]]])) for it in padded), target=target
    )
    same(zero, [[[10, 21, 2]]])
    same(five, [[[15, 21, 52]]])
    same(edge, [[[11, 21, 22]]])


def test_a_scale_does_not_cross_an_activation(target):
    graph = Fed()
    product = graph.MatMul(graph.feed(floats([[1, -2]])), np.eye(2, dtype=np.float32))
    same(graph.run(graph.Mul(graph.Relu(product), [-3.0, -3.0]), target=target)[0], [[-3, 0]])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (TensorProto.FLOAT16, [2048, -1.5, 0]),
        (TensorProto.BFLOAT16, [2048, -1.5, 0]),
        (TensorProto.INT32, [2049, -1, 0]),
        (TensorProto.BOOL, [1, 1, 0]),
    ],
)
def test_a_lossy_cast_stays(target, kind, expected):
    graph = Fed()
    narrow = graph.Cast(graph.feed(floats(2049, -1.5, 0)), to=kind)
    same(graph.run(graph.Cast(narrow, to=TensorProto.FLOAT), target=target)[0], expected)


def layer_norm(g, x, mean_axis=1, power=2.0, top=None, epsilon=1e-5):
    centred = g.Sub(x, g.ReduceMean(x, [mean_axis]))
    variance = g.ReduceMean(g.Pow(centred, power), [1])
    return g.Div(top or centred, g.Sqrt(g.Add(variance, epsilon)))


def attention(g, x, axis=-1, then="Identity"):
    weights = g.node(then, g.Softmax(g.MatMul(x, g.noise(8, 8)), axis=axis))
    return g.MatMul(weights, g.noise(8, 8))


LOOKALIKES = {
    "norm with a mean along another axis": lambda g, x: layer_norm(g, x, mean_axis=0),
    "norm with fourth powers": lambda g, x: layer_norm(g, x, power=4.0),
    "norm of the uncentred": lambda g, x: layer_norm(g, x, top=x),
    "norm with an epsilon for each column": lambda g, x: layer_norm(g, x, epsilon=counting(8)),
    "gelu with another constant": lambda g, x: g.Mul(
        g.Mul(x, 0.5), g.Add(g.Erf(g.Div(x, 1.3)), 1.0)
    ),
    "attention across queries": lambda g, x: attention(g, x, axis=0),
    "attention with an activation": lambda g, x: attention(g, x, then="Sqrt"),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_pattern_that_only_resembles(target, name):
    graph = Fed()
    agree(target, graph, LOOKALIKES[name](graph, graph.noise(8, 8)))


def test_a_shared_constant_is_not_changed(target):
    graph = Fed()
    x, weight = graph.feed(np.ones((1, 16), "f")), graph.constant(np.ones((16, 16), "f"))
    scaled = [graph.Mul(graph.MatMul(x, weight), np.full(16, it, "f")) for it in (2, 3)]
    twice, thrice, itself = graph.run(*scaled, graph.Identity(weight), target=target)
    same(twice, np.full((1, 16), 32))
    same(thrice, np.full((1, 16), 48))
    same(itself, np.ones((16, 16)))


def test_merged_matmuls_round_as_written_before_a_floor():
    graph = Fed()
    x, outputs = graph.feed(counting(100, 1)), []
    for width in 16, 32:
        y = graph.Mul(graph.Add(graph.MatMul(x, np.ones((1, width), "f")), 1.0), 1 / 25)
        outputs += [graph.Floor(y), graph.ReduceMax(y, [1])]
    same(graph.run(*outputs)[0][:, 0], np.arange(1, 101) // 25)


def test_a_weight_is_made_sparse_by_name_in_and_around_a_branch():
    model = parsed("""main (float[1, 2] x, bool c) => (y)
        <float[2, 2] outer = {1, 2, 3, 4}, float[2, 2] inner = {1, 1, 2, -1}> {
        p = MatMul(x, outer)
        y = If(c) <then_branch = a () => (t) { t = MatMul(p, inner) },
                   else_branch = b () => (e) { e = Neg(p) }>
    }""")
    module = tenon.compile(model, sparse={"outer": (1, 1), "inner": (2, 1)})
    assert sum(kernel.sparse for kernel in module.kernels) == 2
    same(module(floats([[1, 10]]), np.array(True))[0], [[115, -11]])
    assert refusal(model, sparse={"other": (1, 1)}).endswith("those are: inner, outer")


def test_an_output_can_be_anything(target):
    graph = Fed()
    x = graph.feed(floats([[1, -2], [3, 4]]))
    product = graph.MatMul(x, floats([[2, 0], [0, 2]]))
    outputs = [
        (x, [[1, -2], [3, 4]]),
        (graph.constant([7.0]), [7]),
        (graph.Transpose(x), [[1, 3], [-2, 4]]),
        (product, [[2, -4], [6, 8]]),
        (product, [[2, -4], [6, 8]]),
        (graph.Reshape(product, [4]), [2, -4, 6, 8]),
        (graph.Relu(product), [[2, 0], [6, 8]]),
        (graph.Concat(product, product, axis=1), [[2, -4, 2, -4], [6, 8, 6, 8]]),
    ]
    results = graph.run(*(name for name, _ in outputs), target=target)
    for actual, (_, expected) in zip(results, outputs, strict=True):
        same(actual, expected)
        assert not np.shares_memory(actual, graph.feeds[x])


def test_shape_arithmetic_and_views_launch_nothing():
    graph = Fed()
    x = graph.feed(counting(2, 3, 4))
    rows = graph.Mul(graph.Gather(graph.Shape(x), [0]), graph.Slice(graph.Shape(x), [1], [2]))
    flat = graph.Reshape(graph.Dropout(x), graph.Concat(rows, [-1], axis=0))
    model = graph.model(
        graph.Neg(graph.Squeeze(graph.Gather(graph.Unsqueeze(flat, [0]), 2, axis=1)))
    )
    module = tenon.compile(model)
    assert len(module.kernels) == 1
    same(module.run(graph.feeds)[0], [-8, -9, -10, -11])


def test_a_huge_pattern_is_not_stored(tmp_path):
    graph = Fed()
    steps = graph.Range(0.0, 4096.0, 1.0)
    table = graph.Sub(graph.Unsqueeze(steps, [1]), steps)
    module = tenon.compile(graph.model(graph.Gather(table, graph.feed(np.array(4095)))))
    module.save(tmp_path / "model.so")
    assert (tmp_path / "model.so").stat().st_size < 1 << 20
    same(module.run(graph.feeds)[0], np.arange(4095, -1, -1))
