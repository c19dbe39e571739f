"""An index out of range in the data fails the run with its node's name, in every operator."""

import numpy as np
import pytest

import tenon
from tests.models import Graph
from tests.onnx.harness import counting, integers, same, single

TABLE = counting(4, 4)


def case(operator, *operands, **keywords):
    """The indices are the one array of integers."""
    return pytest.param(operator, operands, keywords, id=operator)


@pytest.mark.parametrize(
    ("operator", "operands", "keywords"),
    [
        case("Gather", TABLE, integers(0, 1)),
        case("GatherElements", TABLE, integers([[0, 1]])),
        case("GatherND", TABLE, integers([[0, 1]])),
        case("ScatterElements", TABLE, integers([[0, 1]]), counting(1, 2)),
        case("ScatterND", TABLE, integers([[0, 1]]), counting(1)),
        case("TensorScatter", counting(2, 4, 1), counting(2, 1, 1), integers(0, 1), opset=24),
        case("ReverseSequence", TABLE, integers(1, 2, 3, 1)),
        case("MaxUnpool", counting(1, 1, 2), integers([[[0, 1]]]), kernel_shape=[2]),
        case("NegativeLogLikelihoodLoss", TABLE, integers(0, 1, 2, 3)),
        case("SoftmaxCrossEntropyLoss", TABLE, integers(0, 1, 2, 3)),
        case("RoiAlign", counting(1, 1, 4, 4), counting(1, 4), integers([0])),
        case("RotaryEmbedding", counting(1, 1, 2, 8), TABLE, TABLE, integers([[0, 1]]), opset=23),
        case("RNN", counting(2, 1, 1), [[[1.0]]], [[[1.0]]], None, integers([1], dtype=np.int32)),
    ],
)
def test_every_operator_checks(target, operator, operands, keywords):
    graph, outputs = single(operator, *operands, **keywords)
    module = tenon.compile(graph.model(*outputs), target=target)
    [(name, good)] = [(name, it) for name, it in graph.feeds.items() if it.dtype.kind == "i"]
    expected = module.run(graph.feeds)[0]
    for index in (5, -5, np.iinfo(good.dtype).max, np.iinfo(good.dtype).min):
        bad = good.copy()
        bad.flat[-1] = index
        with pytest.raises(tenon.InputError, match=r"node 'it': .* is out of range: it must be in"):
            module.run(graph.feeds | {name: bad})
    same(module.run(graph.feeds)[0], expected)


def test_the_range_is_exact(target):
    graph, outputs = single("Gather", [1.0, 2.0, 3.0, 4.0], integers(0, 0))
    module = tenon.compile(graph.model(*outputs), target=target)
    assert module.inputs[0].limit == 4
    for index in (4, -5, 2**40):
        with pytest.raises(tenon.InputError, match=r"'it': an index is out of range.*\[-4, 3\]"):
            module(integers(0, index))
    same(module(integers(-4, 3))[0], [1, 4])


def test_fused_lookups_each_give_their_own_range(target):
    graph = Graph()
    words = graph.Gather(graph.weight(100), graph.input("ids", [3], np.int64), name="words")
    types = graph.Gather(graph.weight(2), graph.input("kinds", [3], np.int64), name="types")
    module = tenon.compile(graph.model(graph.Add(words, types)), target=target)
    assert len(module.kernels) == 1
    with pytest.raises(tenon.InputError) as caught:
        module([0, 1, 2], [0, 1, 2])
    assert "in 'words', an index is out of range: it must be in [-100, 99]" in str(caught.value)
    assert "in 'types', an index is out of range: it must be in [-2, 1]" in str(caught.value)
