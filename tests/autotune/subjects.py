"""Small models to tune, and ways to read and write their records."""

import json
import time
from pathlib import Path

import numpy as np

from tests.models import Graph


def matmul(prefix=""):
    graph = Graph()
    x = graph.input(f"{prefix}x", (12, 40))
    return graph.model(graph.MatMul(x, graph.weight(40, 48, name=f"{prefix}w"), name=f"{prefix}m"))


def convnet():
    graph = Graph()
    value = graph.input("x", (1, 16, 12, 12))
    value = graph.Relu(graph.Conv(value, graph.weight(32, 16, 3, 3, scale=0.1), pads=[1] * 4))
    value = graph.Conv(value, graph.weight(32, 1, 3, 3), pads=[1] * 4, group=32)
    value = graph.Conv(value, graph.weight(32, 32, 1, 1, scale=0.2), graph.weight(32))
    return graph.model(graph.MaxPool(value, kernel_shape=[2, 2], strides=[2, 2]))


def mixed():
    """An embedding, two sparse layers with one key, and a dense one."""
    graph = Graph()
    value = graph.Gather(graph.weight(50, 64), graph.input("ids", (32,), np.int64))
    for _ in range(2):
        kept = np.repeat(graph.random.permutation(1024).reshape(64, 16) < 100, 4, axis=1)
        weight = (graph.random.standard_normal((64, 64)) * kept).astype(np.float32)
        value = graph.Tanh(graph.MatMul(value, weight))
    return graph.model(graph.Softmax(graph.MatMul(value, graph.weight(64, 24, scale=0.2))))


def scan():
    """A map, and a program of loops."""
    graph = Graph()
    return graph.model(graph.CumSum(graph.Tanh(graph.input("x", (24, 40))), np.array(0)))


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write(path, lines):
    Path(path).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def trials_in(path):
    return [(line["key"], line["schedule"]) for line in read(path) if line["stage"] == "search"]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
