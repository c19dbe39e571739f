"""What the generated code is like: its arithmetic, its instructions and how much of it there is."""

import json
import math
import re

import numpy as np
import pytest

import tenon
from tests.models import Graph, check, perceptron

FUNCTIONS = {
    "Exp": (np.exp, np.linspace(-86.9, 88.7, 100_001)),
    "Tanh": (np.tanh, np.linspace(-12, 12, 100_001)),
    "Erf": (np.vectorize(math.erf), np.linspace(-6, 6, 100_001)),
}


def apply(operator, values):
    graph = Graph()
    model = graph.model(graph.node(operator, graph.input("x", (len(values),))))
    return tenon.compile(model)(np.asarray(values, np.float32))[0]


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_vector_functions_are_accurate(operator):
    exact, values = FUNCTIONS[operator]
    values = np.concatenate([values, np.geomspace(1e-30, 1, 1001)]).astype(np.float32)
    expected = exact(values.astype(np.float64))
    np.testing.assert_allclose(apply(operator, values), expected, rtol=4e-7, atol=0)


@pytest.mark.parametrize(
    ("operator", "low", "high"), [("Exp", 0, np.inf), ("Tanh", -1, 1), ("Erf", -1, 1)]
)
def test_vector_functions_saturate_in_the_body_and_the_tail(operator, low, high):
    found = apply(operator, [-np.inf, -3e38, -200, np.nan, 200, 3e38, np.inf] * 3)
    np.testing.assert_array_equal(found, ([low] * 3 + [np.nan] + [high] * 3) * 3)


def hot_loops(assembly):
    """The blocks that branch to themselves and are dense in multiply-adds."""
    blocks = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)+?)\tj\w+\t\1\n", assembly, re.MULTILINE)
    return [body for _, body in blocks if 3 * body.count("vfmadd") > body.count("\n")]


def pruned(graph, rows, columns, block, density=0.1):
    weight = graph.random.standard_normal((rows, columns)).astype(np.float32) / rows**0.5
    kept = graph.random.random((rows, columns // block)) < density
    return weight * np.repeat(kept, block, axis=1)


@pytest.mark.parametrize(
    ("kind", "winograd"),
    [(kind, False) for kind in ("matmul", "first", "strided", "sparse")]
    + [(kind, True) for kind in ("plain", "strided")],
)
def test_hot_loops_are_full_width_and_spill_nothing(kind, winograd, tmp_path):
    graph = Graph()
    if kind == "first":
        y = graph.Conv(graph.input("x", (1, 3, 64, 64)), graph.weight(16, 3, 7, 7), strides=[2, 2])
    elif kind in ("strided", "plain"):
        stride = 2 if kind == "strided" else 1
        x, weight = graph.input("x", (1, 64, 28, 28)), graph.weight(64, 64, 3, 3)
        y = graph.Conv(x, weight, pads=[1] * 4, strides=[stride] * 2)
    else:
        weight = pruned(graph, 256, 192, 16) if kind == "sparse" else graph.weight(256, 192)
        y = graph.MatMul(graph.input("x", (96, 256)), weight)
    module = tenon.compile(
        graph.model(graph.Relu(y)),
        target="x86-64-v3",
        algorithms={"winograd": winograd},
        dump=tmp_path,
    )

    (kernel,) = module.kernels
    assert kernel.sparse == (kind == "sparse")
    assert kernel.schedule.startswith("winograd") == winograd
    loops = hot_loops("".join(path.read_text() for path in tmp_path.glob("*.s")))
    assert loops
    for loop in loops:
        assert not re.search(r"vfmadd.*xmm|ymm.*\(%rsp\)|\(%rsp\).*ymm", loop), loop


def large_product(graph, weight):
    module = tenon.compile(
        graph.model(graph.MatMul(graph.input("x", (128, 768)), weight)), threads=1
    )
    return module, graph.random.standard_normal((128, 768)).astype(np.float32)


def errors_by_element(module, x, weight):
    """Each relative to the sum of the magnitudes of its own terms."""
    with np.errstate(invalid="ignore"):
        exact, bound = x.astype(np.float64) @ weight, np.abs(x).astype(np.float64) @ np.abs(weight)
        return np.abs(module(x)[0] - exact) / np.maximum(bound, 1e-300)


@pytest.mark.parametrize("odd", [1e-6, 1e6, 0, np.inf, np.nan])
def test_strassen_keeps_an_odd_row_from_the_others(odd):
    graph = Graph()
    weight = graph.random.standard_normal((768, 1536)).astype(np.float32)
    module, x = large_product(graph, weight)
    assert module.kernels[0].schedule.startswith("strassen")
    assert errors_by_element(module, x, weight).max() < 1e-6
    x[70] *= odd
    errors = errors_by_element(module, x, weight)
    assert (errors if np.isfinite(odd) else np.delete(errors, 70, axis=0)).max() < 1e-6


@pytest.mark.parametrize("odd", [np.s_[5], np.s_[:, 5]])
def test_an_uneven_weight_is_multiplied_plainly(odd):
    graph = Graph()
    weight = graph.random.standard_normal((768, 1536)).astype(np.float32)
    weight[odd] *= 1e6
    module, x = large_product(graph, weight)
    x[:, 5] *= 1e-6
    assert errors_by_element(module, x, weight).max() < 1e-6


def test_products_of_integers_stay_exact():
    graph = Graph()
    weight = graph.random.integers(100, 128, (768, 1536)).astype(np.float32)
    module, x = large_product(graph, weight)
    x = graph.random.integers(100, 170, x.shape).astype(np.float32)
    np.testing.assert_array_equal(module(x)[0], x.astype(np.int64) @ weight.astype(np.int64))


def test_query_key_and_value_are_one_matmul():
    graph, tokens, width = Graph(), 19, 32
    x = graph.input("x", (1, tokens, width))

    def heads(order):
        y = graph.Add(graph.MatMul(x, graph.weight(width, width, scale=0.2)), graph.weight(width))
        return graph.Transpose(graph.Reshape(y, [tokens, 2, -1]), perm=order)

    scores = graph.MatMul(graph.Mul(heads([1, 0, 2]), 0.5), graph.Mul(heads([1, 2, 0]), 0.25))
    module = check(graph.model(graph.MatMul(graph.Softmax(scores), heads([1, 0, 2]))))
    assert [kernel.kind for kernel in module.kernels] == ["matmul", "attention"]


def test_layers_of_one_shape_share_their_code():
    module = check(perceptron(widths=(32,) * 6))
    assert len(module.kernels) == 5
    assert len({kernel.name for kernel in module.kernels}) == 1


def test_a_residual_block_launches_only_its_convolutions():
    graph = Graph()

    def layer(x, size, **attributes):
        y = graph.Conv(x, graph.weight(16, 16, size, size, scale=0.1), **attributes)
        statistics = [graph.weight(16), graph.weight(16), graph.weight(16), [0.5] * 16]
        return graph.BatchNormalization(y, *statistics)

    x = graph.Relu(layer(graph.input("x", (1, 16, 9, 9)), 1))
    y = graph.Relu(graph.Add(layer(graph.Relu(layer(x, 3, pads=[1] * 4)), 1), x))
    module = check(graph.model(graph.Flatten(graph.Dropout(y))))
    assert [kernel.kind for kernel in module.kernels] == ["matmul", "conv", "matmul"]


@pytest.mark.parametrize(("tokens", "block"), [(64, 1), (64, 4), (37, 16), (1, 16), (1, 4)])
def test_a_pruned_encoder_layer_is_sparse_and_transposes_nothing(tokens, block):
    graph, width = Graph(), 256

    def dense(x):
        return graph.Add(
            graph.MatMul(x, pruned(graph, width, width, block, 0.05)), graph.weight(width)
        )

    def heads(x, order):
        return graph.Transpose(graph.Reshape(x, [tokens, 4, -1]), perm=order)

    x = graph.input("x", (tokens, width))
    scores = graph.MatMul(heads(dense(x), [1, 0, 2]), heads(dense(x), [1, 2, 0]))
    mixed = graph.MatMul(graph.Softmax(graph.Div(scores, 8.0)), heads(dense(x), [1, 0, 2]))
    joined = graph.Reshape(graph.Transpose(mixed, perm=[1, 0, 2]), [tokens, width])
    normal = graph.LayerNormalization(graph.Add(dense(joined), x), graph.weight(width))
    module = check(graph.model(dense(graph.Gelu(dense(normal)))))

    assert sum(kernel.sparse for kernel in module.kernels) == 6
    assert "map" not in [kernel.kind for kernel in module.kernels]


def test_a_weight_can_have_a_sparse_and_a_dense_user():
    graph = Graph()
    weight = graph.constant(pruned(graph, 128, 128, 4, 0.05))
    product = graph.MatMul(graph.input("x", (128, 128)), weight)
    module = check(graph.model(graph.Add(product, weight)))
    assert module.kernels[0].sparse


def test_zeros_that_fill_no_block_leave_a_layer_dense():
    graph = Graph()
    product = graph.MatMul(graph.input("x", (64, 256)), pruned(graph, 256, 256, 1, 0.7))
    (kernel,) = check(graph.model(product)).kernels
    assert not kernel.sparse
    assert "of the dense time" in kernel.sparsity.reason


def test_only_kept_blocks_are_stored(tmp_path):
    graph = Graph()
    weight = pruned(graph, 1024, 1024, 16)
    check(graph.model(graph.MatMul(graph.input("x", (16, 1024)), weight))).save(tmp_path / "m.so")
    assert (tmp_path / "m.so").stat().st_size < 4.2 * np.count_nonzero(weight) + 40_000


def test_a_skipped_zero_hides_an_infinite_input():
    graph = Graph()
    weight = graph.constant([[2.0, 0.0], [0.0, 3.0]], name="w")
    model = graph.model(graph.MatMul(graph.input("x", (1, 2)), weight))
    x = np.array([[np.inf, 1]], np.float32)
    np.testing.assert_array_equal(tenon.compile(model, sparse={"w": (1, 1)})(x)[0], [[np.inf, 3]])
    np.testing.assert_array_equal(tenon.compile(model, sparse="off")(x)[0], [[np.inf, np.nan]])


def test_a_small_batch_of_products_is_one_tile(tmp_path):
    graph = Graph()
    model = graph.model(graph.MatMul(graph.input("a", (12, 4, 8)), graph.input("b", (12, 8, 8))))
    check(model, threads=2, dump=tmp_path)
    (variant,) = json.loads(next(tmp_path.glob("*manifest.json")).read_text())["variants"]
    assert [kernel["tiles"] for kernel in variant["kernels"]] == [1]
