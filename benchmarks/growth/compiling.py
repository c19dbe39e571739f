"""How the time and memory of compiling grow with the nodes and the layers."""

import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper

import tenon
from benchmarks.growth.process import apart, megabytes
from benchmarks.synthetic import Network, encoder, matmuls
from tenon.compilation import compile_into

COLUMNS = "{:<12} {:>7} {:>8} {:>8} {:>7} {:>7}  {}"


def perceptron(nodes: int) -> onnx.ModelProto:
    network, value = Network(4, 32), "x"
    for _ in range(nodes // 3):
        value = network.node("Relu", network.linear(value, 32, 32))
    return network.model()


def elementwise(nodes: int) -> onnx.ModelProto:
    network, value = Network(4, 32), "x"
    for _ in range(nodes // 2):
        value = network.node("Abs", network.node("Sub", value, network.vector(32)))
    return network.model()


def branches(nodes: int) -> onnx.ModelProto:
    """All are alive at once."""
    network = Network(4, 32)
    results = [network.node("MatMul", "x", network.matrix(32, 32)) for _ in range(nodes - 1)]
    network.node("Concat", *results, axis=0)
    return network.model()


def ports(nodes: int) -> onnx.ModelProto:
    """Each node has an input and an output of its own."""
    network = Network(1)
    table = network.matrix(8, 8)
    outputs = [network.node("Gather", table, f"ids{number}") for number in range(nodes)]
    model = network.model()
    for number, name in enumerate(outputs):
        ids = helper.make_tensor_value_info(f"ids{number}", onnx.TensorProto.INT64, [4])
        model.graph.input.append(ids)
        if number + 1 < nodes:
            model.graph.output.add(name=name)
    return model


def views(nodes: int) -> onnx.ModelProto:
    """Runs of a thousand, which is near the limit."""
    network, value = Network(4, 4, 8), "x"
    shape = network.constant(np.array([4, 4, 8]))
    for number in range(nodes // 2):
        value = network.node("Reshape", network.node("Transpose", value, perm=[2, 0, 1]), shape)
        if number % 500 == 499:
            value = network.node("Softmax", value)
    return network.model()


def constants(nodes: int) -> onnx.ModelProto:
    """All nodes but the last are folded."""
    network = Network(256)
    value = step = network.vector(256)
    for _ in range(nodes - 1):
        value = network.node("Add", value, step)
    network.node("Add", "x", value)
    return network.model()


FAMILIES: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
    **{make.__name__: (make, 1000) for make in (perceptron, elementwise, branches)},
    **{make.__name__: (make, 1000) for make in (ports, views, constants)},
    "layers": (lambda layers: encoder(256, layers), 12),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    deaf_seconds: float


def measure(model: Path) -> Cost:
    tenon.compile(matmuls(4, 4, 4))
    before, looks = megabytes("VmRSS"), [time.process_time()]
    with tempfile.TemporaryFile() as file:
        compile_into(file.fileno(), model, {}, lambda *_: looks.append(time.process_time()))
        looks.append(time.process_time())
    deaf = max(later - earlier for earlier, later in itertools.pairwise(looks))
    return Cost(looks[-1] - looks[0], megabytes("VmHWM") - before, deaf)


def show(name: str, size: int | str, nodes: int | str, cost: Cost, remark: str = "") -> None:
    figures = f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", f"{cost.deaf_seconds:.2f}"
    print(COLUMNS.format(name, size, nodes, *figures, remark), flush=True)


def grow(name: str, path: Path) -> None:
    make, size = FAMILIES[name]
    onnx.save(model := make(size), path)
    small = apart(measure, path)
    show(name, size, len(model.graph.node), small)
    onnx.save(model := make(10 * size), path)
    large = apart(measure, path)
    time_ratio, memory_ratio = large.seconds / small.seconds, large.megabytes / small.megabytes
    remark = f"{time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory"
    show(name, 10 * size, len(model.graph.node), large, remark)


def report(names: list[str]) -> None:
    """Each is a family or an ONNX file."""
    print(COLUMNS.format("model", "size", "nodes", "seconds", "MB", "deaf s", ""))
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            if name in FAMILIES:
                grow(name, Path(folder, "model.onnx"))
            else:
                show(Path(name).stem, "", "", apart(measure, Path(name)))
