"""The compiler looks for Ctrl-C whenever it reports progress, and does so inside its long steps."""

import collections
import signal
import tempfile

import numpy as np
import pytest

from tenon.compilation import compile_into
from tests.models import Graph


def reports_of(model, interrupt_at=None):
    reports = []

    def note(*report):
        reports.append(report)
        if len(reports) == interrupt_at:
            signal.raise_signal(signal.SIGINT)

    with tempfile.TemporaryFile() as file:
        try:
            compile_into(file.fileno(), model, {"threads": 1}, note)
        except KeyboardInterrupt:
            reports.append("stopped")
    return reports


def scaled_layers(count):
    """Each has a weight to fold, to scale, to search for zeros and to pack."""
    graph = Graph()
    value = graph.input("x", (2, 8))
    for _ in range(count):
        value = graph.Relu(
            graph.Mul(graph.MatMul(value, graph.Neg(graph.weight(8, 8))), graph.weight(8))
        )
    return graph.model(value)


def long_reduction(decides_a_shape):
    graph = Graph()
    x, numbers = graph.input("x", (2,), np.int64), graph.Range(0, 2**19, 1)
    if decides_a_shape:
        return graph.model(graph.Reshape(x, graph.ReduceMin(numbers)))
    return graph.model(graph.Add(x, graph.ReduceMin(graph.Reshape(numbers, [2, -1]), [1])))


@pytest.fixture(autouse=True)
def ctrl_c():
    # A job in the background starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def test_it_stops_at_once_wherever_it_is():
    model = scaled_layers(2)
    reports = reports_of(model)
    for count in range(1, len(reports) + 1):
        assert reports_of(model, count) == [*reports[:count], "stopped"]


def test_every_pass_that_reads_weights_looks_after_each():
    looks = collections.Counter(reports_of(scaled_layers(40)))
    assert looks["importing", 0, 1] > 2
    # Folding, folding scales, finding sparsity, merging, finding even weights, choosing schedules
    # and packing.
    assert sum(count > 40 for count in looks.values()) == 7


@pytest.mark.parametrize(("stage", "decides_a_shape"), [("importing", True), ("optimising", False)])
def test_one_long_fold_is_stopped(stage, decides_a_shape):
    model = long_reduction(decides_a_shape)
    reports = reports_of(model)
    [(longest, count)] = collections.Counter(reports).most_common(1)
    assert longest[0] == stage and count > 8
    middle = reports.index(longest) + count // 2
    assert reports_of(model, middle) == [*reports[:middle], "stopped"]
