"""Runs whole models with each buffer of each kernel against a page that faults."""

import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.deploy import cases
from tests.models import Graph

PROGRAM = Path(__file__).parents[2] / "build/bin/tenon-run-guarded"
SIZES = [1, 3, 7, 8, 9, 17, 31, 33, 67]


def matmul(graph, size, density=1.0):
    rows, inner, columns = size(), size(), size()
    weight = graph.random.standard_normal((inner, columns), np.float32)
    weight *= graph.random.random(weight.shape) < density
    product = graph.MatMul(graph.input("x", (rows, inner)), graph.constant(weight, "w"))
    return graph.Add(product, graph.input("residual", (rows, columns)))


def batched_matmul(graph, size):
    inner = size()
    return graph.MatMul(graph.input("x", (2, size(), inner)), graph.input("y", (2, inner, size())))


def convolution(graph, size, depthwise=False):
    channels, window = size(), int(graph.random.choice([1, 3, 3, 5]))
    filters = (channels, 1) if depthwise else (size(), channels)
    return graph.Conv(
        graph.input("x", (1, channels, size(), size())),
        graph.weight(*filters, window, window),
        group=channels if depthwise else 1,
        pads=[window // 2] * 4,
        strides=[int(graph.random.integers(1, 3))] * 2,
    )


def pool(graph, size):
    x = graph.input("x", (1, size(), size(), size()))
    return graph.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])


def normalization(graph, size):
    width = size()
    return graph.LayerNormalization(graph.input("x", (size(), width)), graph.weight(width))


def attention(graph, size):
    depth, keys = size(), size()
    scores = graph.MatMul(graph.input("q", (2, size(), depth)), graph.input("k", (2, depth, keys)))
    return graph.MatMul(graph.Softmax(scores), graph.input("v", (2, keys, size())))


def gather(graph, size):
    return graph.Gather(graph.weight(size(), size()), graph.input("ids", (size(),), np.int64))


def cube(graph, size):
    return graph.input("x", (size(), size(), size()))


def axis(graph):
    return int(graph.random.integers(3))


FAMILIES = {
    "matmul": matmul,
    "sparse": lambda graph, size: matmul(graph, size, density=0.1),
    "batched": batched_matmul,
    "convolution": convolution,
    "depthwise": lambda graph, size: convolution(graph, size, depthwise=True),
    "pool": pool,
    "normalization": normalization,
    "attention": attention,
    "gather": gather,
    "softmax": lambda graph, size: graph.Softmax(cube(graph, size), axis=axis(graph)),
    "reduce": lambda graph, size: graph.ReduceSum(cube(graph, size), [axis(graph)]),
    "transpose": lambda graph, size: graph.Tanh(graph.Transpose(cube(graph, size))),
}


def run_guarded(case, folder, *arguments):
    model = case.model
    if isinstance(model, onnx.ModelProto):
        model = folder / "model.onnx"
        onnx.save(case.model, model)
    case.write_inputs(folder)
    command = [PROGRAM, model, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def random_input(graph, port, sizes=None):
    shape = [dim.dim_value or sizes[dim.dim_param] for dim in port.type.tensor_type.shape.dim]
    if port.name == "ids":
        return graph.random.integers(-1, 1, shape)  # the last row and the first
    return graph.random.standard_normal(shape, np.float32)


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_of_awkward_sizes_stay_inside_their_buffers(family, full, tmp_path):
    targets = cases.runnable_targets()
    for seed in range(40 if full else 3):
        graph = Graph(seed)
        output = FAMILIES[family](graph, lambda graph=graph: int(graph.random.choice(SIZES)))
        inputs = {port.name: random_input(graph, port) for port in graph.inputs}
        case = cases.case_of(graph.model(output), inputs)
        block = [(1, 1), (4, 1), (16, 1), (2, 4)][seed % 4] if family == "sparse" else ()
        result = run_guarded(case, tmp_path, targets[seed % len(targets)], *block)
        assert result.returncode == 0, f"seed {seed}: {result.stderr}"
        case.check_files(tmp_path)


def run_at_sizes(model, feeds, folder, target):
    """Runs a model with open sizes on each of `feeds`, against ONNX Runtime."""
    runs = [cases.case_of(model, feed) for feed in feeds]
    run_cases(model, runs, [case.inputs for case in runs], folder, target)


def run_cases(model, listed, shaped, folder, target):
    """`shaped` has arrays with the shapes of each case's inputs."""
    onnx.save(model, folder / "model.onnx")
    runs = {folder / f"run{at}": case for at, case in enumerate(listed)}
    for (place, case), arrays in zip(runs.items(), shaped, strict=True):
        place.mkdir()
        case.write_inputs(place)
        for at, array in enumerate(arrays.values()):
            np.array(array.shape, np.int64).tofile(place / f"shape{at}")
    command = [PROGRAM, "model.onnx", target]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for place, case in runs.items():
        case.check_files(place)


def open_inputs(graph):
    """Opens each dimension of the inputs that no weight decides. Equal ones get one name."""
    decided = {extent for weight in graph.initializers for extent in weight.dims}
    for port in graph.inputs:
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_value not in decided:
                dim.dim_param = f"was{dim.dim_value}"


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_of_open_sizes_stay_inside_their_buffers(family, full, tmp_path):
    targets = cases.runnable_targets()
    for seed in range(12 if full else 1):
        graph = Graph(seed)
        distinct = iter(graph.random.permutation(SIZES[2:]).tolist())
        output = FAMILIES[family](graph, distinct.__next__)
        open_inputs(graph)
        feeds = []
        for choices in ([1], SIZES[:4], SIZES[:5], SIZES[:-1]):
            sizes = defaultdict(lambda g=graph, choices=choices: int(g.random.choice(choices)))
            feeds.append({port.name: random_input(graph, port, sizes) for port in graph.inputs})
        (tmp_path / str(seed)).mkdir()
        run_at_sizes(
            graph.model(output), feeds, tmp_path / str(seed), targets[~seed % len(targets)]
        )


def test_loops_and_sizes_from_data_stay_inside_their_buffers(tmp_path):
    graph = Graph()
    x = graph.input("x", ("steps", "batch", 5))
    states = graph.GRU(x, graph.weight(1, 21, 5), graph.weight(1, 21, 7), hidden_size=7)
    positive = graph.GatherND(x, graph.Transpose(graph.NonZero(graph.Greater(x, 0.0))))
    model = graph.model(graph.Concat(graph.Reshape(states, [-1]), graph.Exp(positive), axis=0))
    shapes = [(1, 1, 5), (4, 3, 5), (17, 2, 5)]
    feeds = [{"x": graph.random.standard_normal(shape, np.float32)} for shape in shapes]
    run_at_sizes(model, feeds, tmp_path, "native")


@pytest.mark.parametrize("make_case", cases.ALL)
def test_whole_models_stay_inside_their_buffers(make_case, full, tmp_path):
    case = make_case()
    for target in cases.runnable_targets() if full else ["native"]:
        result = run_guarded(case, tmp_path, target)
        assert result.returncode == 0, f"{target}: {result.stderr}"
        case.check_files(tmp_path)


INDEXED = {
    "Gather": lambda graph, x, ids: graph.Gather(x, ids),
    "GatherElements": lambda graph, x, ids: graph.GatherElements(x, ids),
    "GatherND": lambda graph, x, ids: graph.GatherND(x, ids),
    "ScatterElements": lambda graph, x, ids: graph.ScatterElements(x, ids, graph.weight(1, 2)),
    "ScatterND": lambda graph, x, ids: graph.ScatterND(x, ids, graph.weight(1)),
}


@pytest.mark.parametrize("operator", INDEXED)
@pytest.mark.parametrize("index", [5, -6, 2**32, -(2**63)])
def test_an_index_out_of_range_touches_nothing_outside(operator, index, tmp_path):
    graph = Graph()
    output = INDEXED[operator](graph, graph.input("x", (5, 2)), graph.input("i", (1, 2), np.int64))
    inputs = {"x": np.ones((5, 2), np.float32), "i": np.array([[index, 1]])}
    result = run_guarded(cases.Case(graph.model(output), inputs, {}), tmp_path, "native")
    assert result.returncode == 1
    assert "out of range" in result.stderr
