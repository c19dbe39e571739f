"""Runs small models with literal inputs, and reads refusals."""

import functools
import os

import numpy as np
import onnx
import pytest

import tenon
from tests.models import Graph


def floats(*values):
    return np.array(values[0] if len(values) == 1 else values, np.float32)


def integers(*values, dtype=np.int64):
    return np.array(values[0] if len(values) == 1 else values, dtype)


def counting(*shape):
    """0, 1, 2, ... as float32."""
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def parsed(text):
    """A model from a graph in ONNX's textual syntax."""
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


class Fed(Graph):
    """A graph that remembers a value for each of its inputs."""

    def __init__(self, seed=0, opset=21):
        super().__init__(seed, opset)
        self.feeds = {}

    def feed(self, array, name=None):
        name = name or f"x{len(self.feeds)}"
        self.feeds[name] = array
        return self.input(name, array.shape, array.dtype)

    def noise(self, *shape):
        return self.feed(self.random.standard_normal(shape).astype(np.float32))

    def run(self, *outputs, **options):
        return list(tenon.compile(self.model(*outputs), **options).run(self.feeds))


def single(operator, *operands, opset=21, outputs=1, **attributes):
    """A graph of one node, and its outputs. Arrays are inputs; lists and numbers are constants."""
    graph = Fed(opset=opset)
    names = [graph.feed(item) if isinstance(item, np.ndarray) else item for item in operands]
    results = graph.node(operator, *names, outputs=outputs, name="it", **attributes)
    return graph, [results] if outputs == 1 else results


def apply(target, operator, *operands, **keywords):
    graph, outputs = single(operator, *operands, **keywords)
    results = graph.run(*outputs, target=target)
    return results[0] if len(results) == 1 else results


def same(actual, expected, rtol=1e-6, atol=0):
    expected = np.asarray(expected, actual.dtype)
    assert actual.shape == expected.shape
    if actual.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


def close(actual, expected, tolerance=1e-4):
    """Equal but for `tolerance` of the largest finite value."""
    size = np.abs(expected[np.isfinite(expected)]).max(initial=1e-2)
    assert actual.dtype == expected.dtype
    same(actual, expected, rtol=0, atol=tolerance * float(size))


def parametrize_seeds(metafunc, counts):
    """Gives a test so many seeds for each target, or 25 times as many with --full."""

    def seeds(target):
        if chosen := os.environ.get("TENON_SEEDS"):
            return range(*map(int, chosen.split(":")))
        return range(counts[target] * (25 if metafunc.config.getoption("--full") else 1))

    chosen = [(target, seed) for target in counts for seed in seeds(target)]
    metafunc.parametrize(("target", "seed"), chosen, indirect=["target"])


def refusal(model, **options):
    with pytest.raises(tenon.InputError) as caught:
        tenon.compile(model, **options)
    return str(caught.value)


@functools.cache
def optional_passes():
    """Disabling these leaves the plain lowering. The compiler lists them when asked for another."""
    graph, outputs = single("Relu", floats([1]))
    return refusal(graph.model(*outputs), disabled_passes=["?"]).rpartition(": ")[2].split(", ")
