"""One module's products, attention and reductions are right and accurate at every size."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.accuracy import positive, softmax
from tests.models import Graph

# One row, one tile and its neighbours, where Strassen's algorithm starts, and several blocks.
ROWS = [0, 1, 2, 5, 7, 8, 9, 13, 17, 33, 63, 64, 65, 73, 95, 96, 97, 105, 289, 601]


def algorithms_of(module):
    return [kernel.schedule.split()[0] for kernel in module.kernels]


def layer(weight):
    graph = Graph()
    x = graph.input("x", ["rows", len(weight)])
    return graph.model(graph.Relu(graph.MatMul(x, graph.constant(weight, "w"))))


def check_rows(module, weight, spoil=lambda x: None):
    """Each row's error is in proportion to that row alone."""
    for rows in ROWS:
        x = np.random.default_rng(rows).standard_normal((rows, len(weight)), np.float32)
        spoil(x)
        exact = np.maximum(x.astype(np.float64) @ weight, 0)
        scale = np.abs(x).sum(1, keepdims=True)
        np.testing.assert_allclose(module(x)[0] / scale, exact / scale, atol=2e-6)


@pytest.mark.parametrize(("target", "threads"), [("native", 1), ("x86-64-v3", 2)])
def test_strassen_serves_any_number_of_rows(target, threads):
    def spoil(x):
        x[len(x) // 3 :][:1] *= 1e6

    weight = np.random.default_rng(0).standard_normal((384, 1000), np.float32)
    module = tenon.compile(layer(weight), target=target, threads=threads)
    assert algorithms_of(module) == ["strassen"]
    check_rows(module, weight)
    check_rows(module, weight, spoil)


@pytest.mark.parametrize(("block", "algorithm"), [(16, "bsr_features"), (1, "bsr_tokens")])
def test_one_sparse_kernel_serves_one_token_and_many(block, algorithm):
    random = np.random.default_rng(0)
    kept = np.repeat(random.random((1540, 128 // block)) < 0.05, block, axis=1)
    weight = random.standard_normal(kept.shape, np.float32) * kept
    module = tenon.compile(layer(weight), threads=2)
    assert algorithms_of(module) == [algorithm]
    check_rows(module, weight)


def test_the_schedule_does_not_depend_on_the_typical_size():
    model = layer(np.random.default_rng(0).standard_normal((256, 192), np.float32))
    modules = [tenon.compile(model, dims={"rows": tenon.Dim(typical=n)}) for n in (1, 7, 4096)]
    assert len({module.kernels[0].schedule for module in modules}) == 1


def product(graph, rows, columns):
    a, b = graph.input("a", [rows, "k"]), graph.input("b", ["k", columns])
    return graph.MatMul(a, b), lambda a, b: a @ b


def attention(graph):
    query, key = graph.input("query", [1, 20, 16]), graph.input("key", [1, 16, "k"])
    weights = graph.Softmax(graph.MatMul(query, key))
    result = graph.MatMul(weights, graph.input("value", [1, "k", 16]))
    return (
        result,
        lambda query, key, value: (softmax(query @ key) if key.size else query @ key) @ value,
    )


def total(graph, axis):
    x = graph.input("x", ["k", 16] if axis == 0 else [16, "k"])
    return graph.ReduceSum(x, [axis]), lambda x: x.sum(axis, keepdims=True)


SUMS = {
    "matrices": ("tiled", lambda graph: product(graph, 5, 20)),
    "matrix by vector": ("gemv", lambda graph: product(graph, 20, 1)),
    "attention": ("attention", attention),
    "rows": ("lines", lambda graph: total(graph, 1)),
    "columns": ("lines", lambda graph: total(graph, 0)),
}


@pytest.mark.parametrize("name", SUMS)
def test_an_open_sum_may_be_empty_or_very_long(name):
    algorithm, build = SUMS[name]
    graph = Graph()
    output, compute = build(graph)
    model = graph.model(output)
    module = tenon.compile(model)
    assert algorithms_of(module) == [algorithm]
    for k in (0, 3, 385, 5000, 200_003):
        feeds = {
            port.name: positive(graph, *(k if extent == "k" else extent for extent in port.shape))
            for port in module.inputs
        }
        exact = compute(*(array.astype(np.float64) for array in feeds.values()))
        ours = np.abs(module.run(feeds)[0] - exact).max()
        theirs = np.abs(run_reference(model, feeds, [output])[output] - exact).max() if k else 0
        assert ours <= 4 * max(theirs, np.abs(exact).max() * np.finfo(np.float32).eps)


@pytest.mark.parametrize("penalty", [-1e4, -np.inf, -20])
def test_attention_leaves_out_only_the_padding_that_has_no_effect(penalty):
    graph = Graph()
    query, key, value = (graph.input(name, ["batch", "seq", 20]) for name in "qkv")
    scores = graph.MatMul(query, graph.Transpose(key, perm=[0, 2, 1]))
    weights = graph.Softmax(graph.Add(scores, graph.input("mask", ["batch", 1, "seq"])))
    module = tenon.compile(graph.model(graph.MatMul(weights, value)))
    assert algorithms_of(module) == ["attention"]

    q, k, v = np.random.default_rng(0).standard_normal((3, 7, 43, 20), np.float32)
    lengths = np.array([43, 1, 17, 42, 9, 9, 30])
    mask = np.where(np.arange(43) < lengths[:, None, None], 0, penalty).astype(np.float32)
    mask[6, :, :12] = penalty  # on both sides
    v[4, 40, 19] = k[5, 20, 0] = np.nan  # in the padding, yet they reach the result
    expected = softmax(q.astype(np.float64) @ k.mT + mask) @ v
    np.testing.assert_allclose(module(q, k, v, mask)[0], expected, atol=2e-5)


@pytest.mark.parametrize("threads", [2, 64])
def test_open_columns_that_are_always_many_keep_the_fast_kernel(threads):
    graph = Graph()
    model = graph.model(graph.MatMul(graph.input("a", (20, 64)), graph.input("b", (64, "n"))))
    dims = {"n": tenon.Dim(min=100000)}
    module = tenon.compile(model, dims=dims, target="x86-64-v3", threads=threads)
    assert algorithms_of(module) == ["tiled"]


def test_work_that_does_not_repay_all_threads_is_shared_among_some():
    model = layer(np.ones((256, 256), np.float32))
    options = {"target": "x86-64-v3", "threads": 64}
    module = tenon.compile(model, dims={"rows": tenon.Dim(typical=32)}, **options)
    [kernel] = module.manifest["variants"][0]["kernels"]
    assert 8 <= kernel["tiles"] < 64
