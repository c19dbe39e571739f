"""What the compiler and the tools make of layers with block-quantised weights."""

import numpy as np
import pytest

import tenon
from tests.blocks.weights import MICROSOFT, Weight
from tests.models import Graph, check
from tests.onnx.harness import Fed, close

WIDTH, INNER = 72, 100


def layer(level=0, norm="RMSNormalization", activation="Sigmoid", wrong=False):
    """A transformer's layer, with a softmax in the place of attention."""
    graph = Graph(opset=23)

    def project(x, columns, depth, seed, bias=None):
        weight = Weight(columns, depth, seed=seed)
        weight.scales *= 1.2 if wrong and seed == 6 else 1
        return weight.matmul(graph, x, bias, accuracy_level=level, name=f"project{seed}")

    x = graph.input("x", ("batch", "length", WIDTH))
    normed = graph.node(norm, x, graph.weight(WIDTH))
    parts = [project(normed, 20, WIDTH, seed, graph.weight(20)) for seed in range(2)]
    mixed = graph.Softmax(graph.Mul(graph.Add(*parts), project(normed, 20, WIDTH, 2)))
    x = graph.Add(x, project(mixed, WIDTH, 20, 3))
    normed = graph.node(norm, x, graph.weight(WIDTH))
    gate, up = project(normed, INNER, WIDTH, 4), project(normed, INNER, WIDTH, 5)
    opened = graph.node(activation, gate)
    opened = graph.Mul(gate, opened) if activation == "Sigmoid" else opened
    return graph.model(graph.Add(x, project(graph.Mul(opened, up), WIDTH, INNER, 6)))


@pytest.mark.parametrize(
    ("norm", "activation"),
    [("RMSNormalization", "Sigmoid"), ("LayerNormalization", "Gelu")],
)
def test_norms_biases_gates_and_residuals_are_fused(norm, activation):
    module = check(layer(0, norm, activation), threads=2)
    kinds = [kernel.kind for kernel in module.kernels]
    assert kinds == ["block_matmul", "map", "softmax", *["block_matmul"] * 3]


def test_a_fused_layer_norm_keeps_the_digits_of_a_nearly_constant_row():
    graph, weight = Fed(), Weight(8, WIDTH)
    x = (1e4 + graph.random.normal(0, 0.01, (2, WIDTH))).astype(np.float32)
    normed = graph.LayerNormalization(graph.feed(x), np.ones(WIDTH, np.float32), epsilon=1e-12)
    centered = x - x.mean(1, np.float64, keepdims=True)
    expected = weight.product(centered / centered.std(1, keepdims=True))
    close(graph.run(weight.matmul(graph, normed))[0], expected.astype(np.float32))


def test_a_row_does_not_depend_on_the_others():
    module = tenon.compile(layer(4), dims={"batch": 1})
    x = module.sample_inputs(dims={"length": 11})["x"]
    np.testing.assert_array_equal(module.run({"x": x[:, :1]})[0], module.run({"x": x})[0][:, :1])


def test_the_plain_lowering_has_the_prologues_too():
    model = layer(norm="LayerNormalization")
    check(model, dims={"batch": 1, "length": 3}, disabled_passes=["choose-schedules"])


@pytest.mark.parametrize(("level", "activations"), [(4, None), (0, "int8")])
def test_verify_allows_for_rounded_activations_and_no_more(level, activations):
    options = {"dims": {"batch": 1, "length": 5}, "activations": activations}
    module = tenon.compile(layer(level), **options)
    assert tenon.verify(layer(level), module)
    assert not tenon.verify(layer(level), module, rtol=1e-4, locate=False)
    assert not tenon.verify(layer(level, wrong=True), module, locate=False)


def test_verify_allows_nothing_for_rounding_that_the_module_does_not_do():
    result = tenon.verify(layer(4), dims={"batch": 1, "length": 5}, activations="float32")
    assert result.passed
    assert result.outputs[0].allowed < 1e-3


def weight_bytes(model, folder):
    module = check(model, dims={"tokens": 3})
    module.save(folder / "model.so")
    return (folder / "model.so").stat().st_size


@pytest.mark.parametrize(("scale_type", "bits_per_weight"), [(np.float32, 5), (np.float16, 4.5)])
def test_a_tied_embedding_is_stored_once(scale_type, bits_per_weight, tmp_path):
    graph, weight = Graph(), Weight(4099, 512, scale_type=scale_type)
    codes, scales = map(graph.constant, weight.operands()[:2])
    ids = graph.input("ids", ("tokens",), np.int64)
    table = graph.Reshape(codes, [weight.columns, -1])
    rows = graph.GatherBlockQuantized(table, ids, scales, block_size=32, domain=MICROSOFT)
    model = graph.model(weight.matmul(graph, rows, operands=[codes, scales]))
    assert weight_bytes(model, tmp_path) < 1.05 * weight.codes.size * bits_per_weight / 8


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tied_embedding_of_floats_is_stored_once(dtype, tmp_path):
    graph = Graph()
    values = graph.random.standard_normal((2051, 200)).astype(dtype)
    table = graph.constant(values)
    rows = graph.Gather(table, graph.input("ids", ("tokens",), np.int64))
    model = graph.model(graph.MatMul(rows, graph.Transpose(table)))
    assert weight_bytes(model, tmp_path) < 1.1 * values.nbytes
