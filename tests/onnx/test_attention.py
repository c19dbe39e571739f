"""Masks, NaNs and infinities in every form of attention, fused or not."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, floats, same

HEADS, KEYS, FEATURES = 2, 21, 8
HIDDEN_ROW = 1

# Two queries go through the kernel's loops for decoding, and 19 through its panels.
few_or_many = pytest.mark.parametrize("queries", [2, 19])


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        metafunc.parametrize("target", ["native", "opencl"], indirect=True)


@pytest.fixture
def devices(target, full):
    """The values of `target=` to compile for."""
    if target == "native":
        return [target]
    return ["opencl:cpu", "opencl:gpu"] if full else ["opencl:gpu"]


def heads(graph, queries):
    return [graph.noise(1, HEADS, count, FEATURES) for count in (queries, KEYS, KEYS)]


def visible_keys(graph, queries):
    visible = graph.random.random((queries, KEYS)) < 0.7
    visible[:, 0], visible[:, 5], visible[HIDDEN_ROW] = True, False, False
    return visible


def spoiled(feeds):
    """The feeds as they are, and then with one number of Q, K or V that is not finite."""
    yield feeds
    # Position 5 is a key that the masks hide from every query.
    places = [("x0", 0), ("x0", HIDDEN_ROW), ("x1", 0), ("x1", 5), ("x2", 0), ("x2", 5)]
    for name, position in places:
        for number in (np.nan, np.inf):
            array = feeds[name].copy()
            array[0, 1, position, 3] = number
            yield feeds | {name: array}


def check_spoiled(graph, outputs, devices, is_fused):
    model = graph.model(*outputs)
    evaluator = ReferenceEvaluator(model)
    for device in devices:
        module = tenon.compile(model, target=device)
        assert any(kernel.kind == "attention" for kernel in module.kernels) == is_fused
        for feeds in spoiled(graph.feeds):
            with np.errstate(all="ignore"):
                expected = evaluator.run(None, feeds)
            for found, wanted in zip(module.run(feeds), expected, strict=True):
                close(found, wanted)


@few_or_many
@pytest.mark.parametrize("kind", ["flags", "bias"])
def test_a_mask_hides_no_nan_outside_its_fully_masked_rows(devices, queries, kind):
    graph = Fed(opset=23)
    operands, mask = heads(graph, queries), visible_keys(graph, queries)
    if kind == "bias":
        mask = np.where(mask, graph.random.random(mask.shape), -np.inf).astype(np.float32)
    y = graph.Attention(*operands, graph.feed(mask))
    check_spoiled(graph, [y], devices, is_fused=True)


@pytest.mark.parametrize(("opset", "of_one_column"), [(23, 5), (24, 2)])
@pytest.mark.parametrize("dtype", [np.bool_, np.float32])
def test_a_mask_of_open_width(opset, of_one_column, dtype):
    graph = Fed(opset=opset)
    query = graph.input("q", (1, 1, 2, 1))
    values = graph.input("v", (1, 1, "keys", 1))
    y = graph.Attention(query, values, values, graph.input("mask", (2, "columns"), dtype))
    module = tenon.compile(graph.model(y))
    feeds = {"q": np.zeros((1, 1, 2, 1), np.float32), "v": floats(2, 4, 9).reshape(1, 1, 3, 1)}
    rows = np.array([[True], [False]]) if dtype == np.bool_ else floats([[0], [-np.inf]])
    for columns, mean in [(3, 5), (2, 3), (1, of_one_column)]:
        same(module.run(feeds | {"mask": rows.repeat(columns, 1)})[0].ravel(), [mean, 0])


def test_the_weights_of_a_fully_masked_row_are_zero(devices):
    graph = Fed(opset=23)
    operands = *heads(graph, 6), graph.feed(visible_keys(graph, 6))
    graph.Attention(*operands, outputs=["y", "k", "v", "weights"], qk_matmul_output_mode=3)
    check_spoiled(graph, ["y", "weights"], devices, is_fused=False)


def test_queries_before_a_short_cache_see_nothing(devices):
    graph = Fed(opset=24)
    operands = *heads(graph, 9), None, None, None, graph.feed(np.array([7]))
    check_spoiled(graph, [graph.Attention(*operands, is_causal=1)], devices, is_fused=True)


def test_a_nan_in_the_mask_spoils_its_own_row(devices):
    graph = Fed(opset=23)
    mask = np.zeros((6, KEYS), np.float32)
    mask[2], mask[4] = -np.inf, -np.inf
    mask[2, 7] = np.nan
    attention = graph.Attention(*heads(graph, 6), graph.feed(mask))
    for device in devices:
        (y,) = graph.run(attention, target=device)
        assert np.isnan(y[:, :, 2]).all()
        assert (y[:, :, 4] == 0).all()
        assert np.isfinite(np.delete(y, 2, axis=2)).all()


@few_or_many
@pytest.mark.parametrize("zeroes_nan", [False, True])
def test_attention_that_is_spelled_out_means_what_it_says(devices, queries, zeroes_nan):
    graph = Fed()
    query, key, value = heads(graph, queries)
    mask = np.where(visible_keys(graph, queries), 0, -np.inf).astype(np.float32)
    scores = graph.MatMul(query, graph.Transpose(key, perm=[0, 1, 3, 2]))
    weights = graph.Softmax(graph.Add(scores, graph.feed(mask)))
    if zeroes_nan:
        weights = graph.Where(graph.IsNaN(weights), 0.0, weights)
    check_spoiled(graph, [graph.MatMul(weights, value)], devices, is_fused=True)


def check_multi_head(queries, keys, past, mask=None, **attributes):
    graph = Fed()
    operands = [graph.noise(2, count, HEADS * FEATURES) for count in (queries, keys, keys)]
    operands += [None, None if mask is None else graph.feed(np.int32(mask)), None]
    operands += [graph.noise(2, HEADS, past, FEATURES) for _ in range(2 if past else 0)]
    outputs = ["y", "keys", "values"] if past else ["y"]
    graph.MultiHeadAttention(
        *operands, outputs=outputs, domain="com.microsoft", num_heads=HEADS, **attributes
    )
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs)
    close(graph.run(*outputs)[0], expected["y"])


@pytest.mark.parametrize("past", [0, 2])
@pytest.mark.parametrize(("queries", "keys"), [(3, 5), (1, 5), (6, 9), (5, 5), (6, 2)])
def test_unidirectional_masks_as_onnx_runtime_does(queries, keys, past):
    check_multi_head(queries, keys, past, unidirectional=1)


@pytest.mark.parametrize("penalty", [-10.0, -np.inf])
@pytest.mark.parametrize("mask", [[[0, 0, 1, 1, 1], [2, -1, 1, 0, 1]], [2, 4]])
def test_unidirectional_with_a_mask(mask, penalty):
    check_multi_head(4, 5, 0, mask, unidirectional=1, mask_filter_value=penalty)
