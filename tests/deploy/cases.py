"""Models that between them use all that a target must support, with their expected outputs."""

import functools
import platform
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from benchmarks import zoo
from tenon import te
from tenon.models.reference import run_reference
from tenon.pruning.magnitude import prune_matrix
from tenon.tensors.differences import Tolerance, difference
from tests.models import Graph, perceptron
from tests.te.eager import Eager, Tensor
from tests.te.programs import floats, min_plus

LEVELS = ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FUNCTIONS = "Exp Log Sqrt Erf Tanh Sigmoid Sin Cos Atan Floor Ceil Round Softplus".split()


@functools.cache
def runnable_targets():
    """Those whose code this machine can run, lowest first."""

    def features(target):
        return set(tenon.compile(perceptron(), target=target).manifest["variants"][0]["features"])

    if platform.machine() != "x86_64":
        return [platform.machine()]
    return [level for level in LEVELS if features(level) <= features("native")]


@dataclass
class Case:
    """Its tensors are in the model's order."""

    model: object
    inputs: dict
    expected: dict

    def check(self, contents):
        """`contents` has the bytes of each output. `pytest -rP` shows the errors."""
        for (name, expected), content in zip(self.expected.items(), contents, strict=True):
            actual = np.frombuffer(content, expected.dtype).reshape(expected.shape)
            found = difference(name, actual, expected)
            print(f"{name}: off by {found.relative_error:.1e} of the largest value")
            assert found.error <= Tolerance().allowance(found, expected.dtype), found

    def check_files(self, folder):
        self.check((folder / f"output{at}").read_bytes() for at in range(len(self.expected)))

    def write_inputs(self, folder):
        for at, array in enumerate(self.inputs.values()):
            (folder / f"input{at}").write_bytes(array.tobytes())


def case_of(model, inputs):
    proto = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    inputs = {port.name: inputs[port.name] for port in proto.graph.input}
    return Case(model, inputs, run_reference(proto, inputs, [y.name for y in proto.graph.output]))


@functools.cache
def every_kernel():
    """Sizes are no multiples of a vector's width, so that every kernel has tails."""
    graph = Graph()

    def sparse(inputs, outputs, block):
        weight = graph.random.standard_normal((outputs, inputs), np.float32)
        prune_matrix(weight, 0.92, block)
        return graph.constant(weight.T)

    def narrow(kind):
        values = graph.random.integers(-100, 100, (64, 37)).astype(kind)
        return graph.Cast(values, to=onnx.TensorProto.FLOAT)

    image = graph.input("image", (1, 3, 45, 45))
    maps = graph.Relu(graph.Conv(image, graph.weight(64, 3, 3, 3), strides=[2, 2]))
    maps = graph.Conv(maps, graph.weight(64, 64, 3, 3, scale=0.05), pads=[1] * 4)
    maps = graph.Clip(graph.Conv(maps, graph.weight(64, 1, 3, 3), group=64), 0.0, 6.0)
    maps = graph.MaxPool(maps, kernel_shape=[3, 3], strides=[2, 2])

    ids = graph.input("ids", (1, 35), np.int64)
    tokens = graph.Gather(graph.weight(50, 64), ids)
    tokens = graph.LayerNormalization(tokens, graph.weight(64), graph.weight(64))
    scores = graph.Mul(graph.MatMul(tokens, graph.Transpose(tokens, perm=[0, 2, 1])), 0.02)
    tokens = graph.MatMul(graph.Softmax(scores), tokens)
    hidden = graph.Gelu(graph.MatMul(tokens, sparse(64, 256, (4, 1))))
    hidden = graph.MatMul(hidden, sparse(256, 131, (1, 1)))
    row = graph.ReduceMean(hidden, [1], keepdims=0)

    inputs = {
        "image": graph.random.standard_normal((1, 3, 45, 45), np.float32),
        "ids": graph.random.integers(0, 50, (1, 35)),
    }
    model = graph.model(
        maps,
        hidden,
        graph.GlobalAveragePool(maps),
        graph.Softmax(graph.MatMul(row, sparse(131, 256, (16, 1)))),
        *(graph.MatMul(tokens, narrow(kind)) for kind in (np.float16, np.int8)),
        graph.TopK(row, [5], outputs=2)[1],
        graph.CumSum(row, 1),
        graph.Concat(row, graph.Slice(row, [-1], [-20], [1], [-1]), axis=1),
        graph.ScatterElements(row, np.array([[3, 7]]), np.float32([[1, 2]]), axis=1),
    )
    return case_of(model, inputs)


@functools.cache
def every_type():
    """What LLVM would hand to a C library: conversions, remainders, elementary functions."""
    graph, inputs, outputs = Graph(), {}, []
    for kind in map(np.dtype, FLOATS + INTEGERS):
        x = graph.input(kind.name, (19,), kind)
        inputs[x] = graph.random.uniform(1, 9, 19).astype(kind)
        number = helper.np_dtype_to_tensor_dtype(kind)
        outputs += [graph.Cast(x, to=to) for to in (onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL)]
        outputs += [graph.Cast(source, to=number) for source in ("float32", "float64", "int64")]
        if kind != ml_dtypes.bfloat16:
            other = graph.Add(x, np.ones(19, kind))
            outputs += [graph.Div(graph.Mul(x, x), other), graph.Mod(other, x, fmod=1)]
    for x in ("float16", "float32", "float64"):
        outputs += [graph.node(name, x) for name in FUNCTIONS]
        outputs += [graph.Pow(x, x), graph.MatMul(x, x), graph.ReduceMax(x)]
    return case_of(graph.model(*outputs), inputs)


@functools.cache
def tensor_expressions():
    """Loop nests: with a scan and a packed constant, with long terms, and of narrow integers."""
    a, w, x = floats((7, 40), (40, 37), 150)
    a[3, 5] = np.inf
    codes = np.random.default_rng(0).integers(-99, 99, (19, 19), np.int16)
    inputs = {"a": a, "x": x, "codes": codes}

    def build(te, a, x, codes):
        k = te.reduce_axis(150)
        bells = te.compute((45,), lambda i: te.sum(te.exp(-((x[i] - x[k]) ** 2)), k))
        return [min_plus(te, a, te.constant(w), "paths"), bells, min_plus(te, codes, codes)]

    ports = [te.placeholder(array.shape, array.dtype, name) for name, array in inputs.items()]
    program = te.function(ports, build(te, *ports))
    results = build(Eager(), *map(Tensor, inputs.values()))
    expected = {y.name: it.array for y, it in zip(program.graph.output, results, strict=True)}
    return Case(program, inputs, expected)


def published(name):
    path = zoo.fetch(name)
    return case_of(path, dict(np.load(path.with_suffix(".npz"))))


SMALL = [every_kernel, every_type, tensor_expressions]
ALL = SMALL + [
    pytest.param(functools.partial(published, name), id=name, marks=pytest.mark.full)
    for name in ("resnet18", "mobilenetv2", "bert-90-16x1")
]
