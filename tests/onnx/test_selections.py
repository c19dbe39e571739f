"""Operators whose output's size depends on the data."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.models import Graph
from tests.onnx.harness import apply, floats, integers, same


def test_one_module_finds_any_count_of_non_zeros(target):
    graph = Graph()
    module = tenon.compile(graph.model(graph.NonZero(graph.input("x", ("n", 3)))), target=target)
    for x in floats([[0, 2, np.nan], [-0.0, 0, 1]]), np.ones((40, 3)), np.zeros((2, 3)):
        same(module(x.astype(np.float32))[0], np.nonzero(x))
    same(module(np.zeros((0, 3), np.float32))[0], np.zeros((2, 0)))


def test_selections_that_differ_only_in_their_counts_share_code(target):
    graph = Graph()
    inputs = [graph.input(name, (50,)) for name in "abc"]
    outputs = [graph.Neg(graph.Compress(x, graph.Greater(x, 0.0))) for x in inputs]
    module = tenon.compile(graph.model(*outputs), target=target)
    names = [kernel.name for kernel in module.variants[0].kernels]
    assert len(set(names)) == len(names) / 3
    arrays = [np.arange(50, dtype=np.float32) - shift for shift in (3, 60, 30)]
    for x, y in zip(arrays, module(*arrays), strict=True):
        same(y, -x[x > 0])


def test_a_short_condition_drops_the_rest(target):
    x = floats([[1, 2, 3], [4, 5, 6]])
    same(apply(target, "Compress", x, np.array([False, True]), axis=-1), [[2], [5]])


@pytest.mark.parametrize("shape", [("n",), ("n", 2), ("n", "m")])
def test_unique(target, shape):
    graph = Graph()
    outputs = graph.Unique(graph.input("x", shape, np.int64), axis=0, outputs=4)
    module = tenon.compile(graph.model(*outputs), target=target)
    for length in (77, 1, 0):
        x = graph.random.integers(-3, 3, (length, 2)[: len(shape)]) << 40
        for actual, expected in zip(module(x), np.unique(x, True, True, True, 0), strict=True):
            same(actual, expected)


def masked_assignment(update):
    """x[x > 0] = update(x[x > 0]), as PyTorch exports it."""
    graph = Graph()
    x = graph.input("x", (2, 3))
    mask = graph.Greater(x, 0.0)
    read, written = (graph.Transpose(graph.NonZero(mask)) for _ in range(2))
    values = graph.Reshape(update(graph, graph.GatherND(x, read)), [-1])
    values = graph.Slice(values, [0], graph.Shape(written, end=1))
    return graph.model(graph.ScatterND(x, written, values))


def test_an_elementwise_assignment_through_a_mask_is_a_select():
    module = tenon.compile(masked_assignment(lambda graph, it: graph.Mul(graph.Sqrt(it), 2.0)))
    same(module(floats([[4, -1, 9], [0, 1, -4]]))[0], [[4, -1, 6], [0, 2, -4]])
    assert "open_sizes" not in module.manifest.get("requires", [])


def test_an_assignment_that_mixes_the_picked_elements_is_a_scatter(target):
    module = tenon.compile(masked_assignment(lambda graph, it: graph.CumSum(it, 0)), target=target)
    same(module(floats([[4, -1, 9], [0, 1, -4]]))[0], [[4, -1, 13], [0, 14, -4]])
    same(module(-np.ones((2, 3), np.float32))[0], -np.ones((2, 3)))


def suppression(boxes="n", **attributes):
    graph = Graph()
    operands = [graph.input("boxes", (2, boxes, 4)), graph.input("scores", (2, 3, boxes))]
    operands += [graph.input("most", (), np.int64), graph.input("iou", ()), graph.input("low", ())]
    return graph.model(graph.NonMaxSuppression(*operands, outputs=["y"], **attributes))


@pytest.mark.parametrize(("boxes", "centered"), [("n", 0), (333, 1)])
def test_suppression_matches_onnx_runtime(target, boxes, centered):
    """Corners are flipped, boxes have no area, scores tie, and hundreds stay or none does."""
    model, random = suppression(boxes, center_point_box=centered), np.random.default_rng(0)
    module = tenon.compile(model, target=target)
    for count in (333, 17, 16, 1) if boxes == "n" else (boxes,):
        for most, iou, low in (2**62, 0.9, -1), (5, 0.3, 0.5), (9, 0, 0), (9, 0.5, 2), (0, 0.5, 0):
            feeds = {
                "boxes": random.integers(0, 20, (2, count, 4)).astype(np.float32),
                "scores": random.integers(-2, 9, (2, 3, count)).astype(np.float32) / 8,
                "most": integers(most),
                "iou": floats(iou),
                "low": floats(low),
            }
            same(module.run(feeds)["y"], run_reference(model, feeds, ["y"])["y"])


def test_suppression_of_no_boxes_and_a_bad_threshold():
    module = tenon.compile(suppression())

    def run(count, iou):
        boxes, scores = np.ones((2, count, 4), np.float32), np.ones((2, 3, count), np.float32)
        return module(boxes, scores, integers(3), floats(iou), floats(0))[0]

    assert run(0, 0.5).shape == (0, 3)
    with pytest.raises(tenon.TenonError, match="iou_threshold must be from 0 to 1"):
        run(2, 1.5)
