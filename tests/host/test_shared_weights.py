"""A module for a list of sizes stores each weight once."""

import numpy as np
import pytest

import tenon
from tenon.pruning.magnitude import prune_matrix
from tests.models import Graph, check


def dense(graph):
    return graph.MatMul(graph.input("x", ("n", 384)), graph.weight(384, 1000, scale=0.05))


def sparse(graph):
    weight = graph.random.standard_normal((1536, 1024), np.float32)
    prune_matrix(weight, 0.9, (16, 1))
    return graph.MatMul(graph.input("x", ("n", 1024)), graph.constant(0.1 * weight.T))


def convolution(graph):
    x = graph.input("x", (1, 192, "n", "n"))
    return graph.Conv(x, graph.weight(192, 192, 3, 3, scale=0.03), pads=[1] * 4)


@pytest.mark.parametrize("target", ["native", "opencl:gpu"])
@pytest.mark.parametrize(
    ("layer", "sizes"),
    [(dense, [1, 5, 16, 128]), (sparse, [1, 16, 128]), (convolution, [2, 7, 20])],
)
def test_a_list_of_sizes_adds_only_code(layer, sizes, target, tmp_path):
    def bytes_of(module):
        module.save(tmp_path / "module")
        return (tmp_path / "module").stat().st_size

    graph = Graph()
    model = graph.model(layer(graph))
    alone = [tenon.compile(model, dims={"n": size}, target=target) for size in sizes]
    together = check(model, dims={"n": sizes}, target=target, atol=1e-4)
    assert bytes_of(together) < 1.3 * max(map(bytes_of, alone))


def test_small_sizes_do_not_make_a_large_one_dense():
    graph = Graph()
    weight = graph.random.standard_normal((768, 768), np.float32)
    prune_matrix(weight, 0.9, (1, 1))
    model = graph.model(graph.MatMul(graph.input("x", ("n", 768)), graph.constant(weight)))
    options = {"target": "x86-64-v4", "threads": 1}
    assert not tenon.compile(model, dims={"n": 2}, **options).manifest["variants"][0]["kernels"][0][
        "sparse"
    ]
    variants = tenon.compile(model, dims={"n": [1, 2, 128]}, **options).manifest["variants"]
    assert all(variant["kernels"][0]["sparse"] for variant in variants)
