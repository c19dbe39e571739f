"""Holds the rounding error of a model to four times that of ONNX Runtime."""

import numpy as np

import tenon
from tenon.models.reference import run_reference


def check_error(graph, output, exact, algorithm, **options):
    """`graph` is a `Fed`, and `exact` the float64 value of `output`. `algorithm` must be in use."""
    model = graph.model(output)
    module = tenon.compile(model, **options)
    assert algorithm in [kernel.schedule.split()[0] for kernel in module.kernels]
    ours = np.abs(module.run(graph.feeds)[0] - exact).max()
    theirs = np.abs(run_reference(model, graph.feeds, [output])[output] - exact).max()
    # ONNX Runtime may be exact by luck.
    rounding = np.abs(exact).max() * np.finfo(np.float32).eps / 2
    assert ours <= 4 * max(theirs, rounding)


def positive(graph, *shape):
    """Terms of one sign are the worst case for a running sum."""
    return graph.random.random(shape, np.float32) + np.float32(0.5)


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)
