"""Optimised against plain lowering, and both against ONNX Runtime.

TENON_SEEDS=1000:5000 picks the graphs for a long run, or for replaying one.
"""

import onnx

from tenon.models.reference import run_reference
from tests.onnx.harness import close, optional_passes, parametrize_seeds
from tests.onnx.random_graphs import RandomGraph


def pytest_generate_tests(metafunc):
    parametrize_seeds(metafunc, {"native": 40, "opencl": 3})


def test_random_graph(target, seed):
    made = RandomGraph(seed)
    graph, outputs = made.graph, made.outputs
    print(*map(onnx.printer.to_text, graph.nodes), outputs, sep="\n")
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs)
    plain = graph.run(*outputs, disabled_passes=optional_passes())
    optimised = graph.run(*outputs, target=target, threads=1 + seed % 2)
    for name, slow, fast in zip(outputs, plain, optimised, strict=True):
        close(slow, expected[name])
        close(fast, slow)
