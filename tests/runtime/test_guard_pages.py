"""Calls generated code directly, with every buffer against a page that faults."""

import ctypes
import mmap
import os
import re
import subprocess

import numpy as np
import pytest

import tenon
from tests.models import Graph

PAGE = mmap.PAGESIZE
SIZES = [1, 3, 7, 8, 9, 17, 31, 33, 67]

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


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


def guarded(content, alignment, at_end):
    """A copy of `content` that touches one guard page as nearly as its alignment allows."""
    usable = -(-len(content) // PAGE) * PAGE
    pages = np.frombuffer(mmap.mmap(-1, usable + 2 * PAGE), np.uint8)
    start = PAGE + ((usable - len(content)) // alignment * alignment if at_end else 0)
    for guard in (0, PAGE + usable):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + guard), PAGE, 0) == 0
    copy = pages[start : start + len(content)]
    copy[:] = np.frombuffer(content, np.uint8)
    return copy


def weights_of(path):
    sections = subprocess.check_output(["readelf", "--sections", "--wide", path], text=True)
    place = re.search(r"\.tenon\.weights +\w+ +\w+ (\w+) (\w+)", sections)
    offset, size = (int(field, 16) for field in place.groups())
    return path.read_bytes()[offset : offset + size]


def run_guarded(module, path, inputs, at_end):
    variant = module.manifest["variants"][0]
    expected = module.run(inputs)

    def place(arrays):
        buffers = [guarded(array.tobytes(), array.itemsize, at_end) for array in arrays]
        return buffers, (ctypes.c_void_p * len(buffers))(*(each.ctypes.data for each in buffers))

    _given, input_table = place(inputs.values())
    results, output_table = place(map(np.zeros_like, expected))
    # Working memory starts as NaNs, which must not reach a result.
    working = [b"\xff" * variant[key] for key in ("arena_bytes", "scratch_bytes")]
    memory = [guarded(content, 64, at_end) for content in (weights_of(path), *working)]
    entry = ctypes.CDLL(str(path))[variant["entry"]]
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in memory]
    status = entry(input_table, output_table, *pointers, None)
    return status == 0 and [each.tobytes() for each in results] == [e.tobytes() for e in expected]


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_stay_inside_their_buffers(family, full, tmp_path):
    for seed in range(40 if full else 3):
        graph = Graph(seed)
        output = FAMILIES[family](graph, lambda graph=graph: int(graph.random.choice(SIZES)))
        block = [(1, 1), (4, 1), (16, 1), (2, 4)][seed % 4]
        sparse = {"w": block} if family == "sparse" else "off"
        module = tenon.compile(graph.model(output), sparse=sparse, threads=1)
        path = tmp_path / f"{seed}.so"
        module.save(path)
        inputs = module.sample_inputs()
        if (child := os.fork()) == 0:
            passed = False
            try:
                passed = all(run_guarded(module, path, inputs, at_end) for at_end in (False, True))
            finally:
                os._exit(0 if passed else 1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status == 0, f"seed {seed}: {module}, {module.kernels}"
