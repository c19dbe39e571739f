"""Long sums in the sparse kernels and in fused attention stay accurate."""

import numpy as np
import pytest

from tests.accuracy import check_error, positive, softmax
from tests.onnx.harness import Fed


@pytest.mark.parametrize(("k", "density"), [(4096, 0.09), (100_003, 0.3)])
@pytest.mark.parametrize(
    ("target", "tokens", "block", "algorithm"),
    [
        ("native", 1, (16, 1), "bsr_features"),
        ("native", 32, (1, 1), "bsr_tokens"),
        ("native", 32, (2, 3), "bsr_tokens"),
        ("opencl:gpu", 32, (4, 1), "gpu_bsr"),
    ],
)
def test_a_deep_sparse_product(target, tokens, block, algorithm, k, density):
    graph = Fed()
    x = positive(graph, tokens, k)
    weight = positive(graph, k, 32) * (graph.random.random((k, 1)) < density)
    y = graph.MatMul(graph.feed(x), graph.constant(weight, "w"))
    exact = x.astype(np.float64) @ weight
    check_error(graph, y, exact, algorithm, target=target, sparse={"w": block})


@pytest.mark.parametrize("keys", [301, 1500, 100_001])
def test_attention_over_many_keys(keys):
    graph = Fed(opset=23)
    query, key = (positive(graph, 1, 1, count, 16) - 1 for count in (20, keys))
    value = positive(graph, 1, 1, keys, 16)
    y = graph.Attention(*map(graph.feed, (query, key, value)))
    exact = softmax(query.astype(np.float64) @ key.swapaxes(2, 3) / 4) @ value
    check_error(graph, y, exact, "attention")
