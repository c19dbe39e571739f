import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from tests.models import Graph, perceptron

OUTPUTS, INPUTS = 12, 10

# Each makes a layer from a weight of output by input features, and says how to get that back.
LAYERS = {
    "matmul": (lambda g, w: g.MatMul(g.input("x", (3, INPUTS)), w.T), np.transpose),
    "matmul from the left": (lambda g, w: g.MatMul(w, g.input("x", (INPUTS, 3))), np.asarray),
    "transposed": (lambda g, w: g.MatMul(g.input("x", (3, INPUTS)), g.Transpose(w)), np.asarray),
    "gemm": (lambda g, w: g.Gemm(g.input("x", (3, INPUTS)), w.T), np.transpose),
    "gemm transB": (lambda g, w: g.Gemm(g.input("x", (3, INPUTS)), w, transB=1), np.asarray),
    "conv": (lambda g, w: g.Conv(g.input("x", (1, INPUTS, 2, 2)), w[..., None, None]), np.squeeze),
}


def weights(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


@pytest.mark.parametrize("kind", LAYERS)
def test_the_weakest_blocks_of_output_by_input_features_go(kind):
    make, as_matrix = LAYERS[kind]
    graph = Graph()
    weight = graph.random.standard_normal((OUTPUTS, INPUTS), np.float32)
    result = tenon.prune(graph.model(make(graph, weight)), sparsity=0.8, block=(4, 2))
    strength = np.square(weight).reshape(3, 4, 5, 2).sum((1, 3))
    kept = np.kron(strength >= np.sort(strength, None)[-3], np.ones((4, 2)))
    np.testing.assert_array_equal(as_matrix(weights(result.model)["constant0"]), weight * kept)
    assert [(layer.shape, layer.sparsity) for layer in result.layers] == [((OUTPUTS, INPUTS), 0.8)]


def test_a_partial_block_is_judged_by_its_mean():
    graph = Graph()
    weight = np.array([[1, 1, 1, 1, 1.5]], np.float32)
    model = graph.model(graph.MatMul(graph.input("x", (1, 1)), weight))
    pruned = weights(tenon.prune(model, sparsity=0.5, block=(4, 1)).model)
    np.testing.assert_array_equal(pruned["constant0"], [[0, 0, 0, 0, 1.5]])


def test_the_report_says_how_far_outputs_moved(tmp_path):
    model = perceptron(batch="n")
    assert tenon.prune(model, sparsity=0).outputs[0].error == 0
    result = tenon.prune(model, tmp_path / "pruned.onnx", sparsity=0.5)
    assert result.outputs[0].relative_error > 0.01
    assert "needs retraining" in str(result)
    assert onnx.load(tmp_path / "pruned.onnx") == result.model
    assert model == perceptron(batch="n")


@pytest.mark.parametrize(
    ("options", "pruned"),
    [({}, ["w0", "w1"]), ({"include": ["*1"]}, ["w1"]), ({"exclude": "MatMul0"}, ["w1"])],
)
def test_layers_are_selected_by_node_or_weight(options, pruned):
    assert [layer.weight for layer in tenon.prune(perceptron(), **options).layers] == pruned


def test_a_tied_embedding_stays_dense():
    graph = Graph()
    table = graph.weight(20, 8, name="table")
    rows = graph.Gather(table, graph.input("ids", ("batch", "tokens"), np.int64))
    model = graph.model(
        graph.MatMul(graph.MatMul(rows, graph.weight(8, 8)), graph.Transpose(table))
    )
    result = tenon.prune(model)
    assert "Gather 'Gather0' uses it too" in result.skipped["table"]
    assert weights(result.model)["table"].all()
    assert not weights(tenon.prune(model, include=["table"]).model)["table"].all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (perceptron(), {"sparsity": 90}, "a share from 0 to 1"),
        (perceptron(), {"block": (0, 1)}, "each side of block must be"),
        (perceptron(), {"exclude": ["head"]}, "'head' matches no layer"),
        (perceptron(), {"inputs": {"z": np.zeros(1)}}, "no input 'z'; it has 'x'"),
        (perceptron(widths=[4]), {}, "no MatMul, Gemm or 1x1 Conv"),
        (b"", {}, "empty"),
        (b"version https://git-lfs.github.com/spec/v1", {}, "Git LFS pointer"),
        (perceptron().SerializeToString()[:500], {}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(model, options, message):
    with pytest.raises(tenon.InputError, match=message):
        tenon.prune(model, **options)
