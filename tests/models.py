"""Builds small ONNX models, and checks what Tenon makes of them against ONNX Runtime.

graph = Graph()
x = graph.input("x", (2, 3))
model = graph.model(graph.Relu(graph.MatMul(x, graph.weight(3, 4))))
module = check(model, threads=2)
"""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tenon


class Graph:
    """Any operator is a method: it takes tensors' names or arrays, and attributes by keyword."""

    def __init__(self, seed=0, opset=21):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.inputs, self.initializers, self.nodes = [], [], []

    def input(self, name, shape, dtype=np.float32):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, value, name=None):
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.float32)
        name = name or f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def weight(self, *shape, scale=1.0, name=None):
        return self.constant((scale * self.random.standard_normal(shape)).astype(np.float32), name)

    def node(self, operator, *operands, outputs=1, name=None, **attributes):
        """`outputs` is a count or a list of names. An operand of None is left out."""
        name = name or f"{operator}{len(self.nodes)}"
        if isinstance(outputs, int):
            outputs = [f"{name}:{index}" for index in range(outputs)]
        names = [
            "" if item is None else item if isinstance(item, str) else self.constant(item)
            for item in operands
        ]
        self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        return outputs[0] if len(outputs) == 1 else outputs

    def __getattr__(self, operator):
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *operands, **attributes: self.node(operator, *operands, **attributes)

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} - {""}]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def check(model, inputs=None, rtol=None, atol=1e-6, **options):
    """Compiles with `options`, asserts a match with ONNX Runtime, and returns the module."""
    module = tenon.compile(model, **options)
    result = tenon.verify(model, module, inputs=inputs, rtol=rtol, atol=atol, **options)
    assert result.passed, str(result)
    return module


def perceptron(widths=(16, 32, 8), batch=4, seed=0):
    """Layers with weights w0, w1, ... from the input x to the output y."""
    graph = Graph(seed)
    value = graph.input("x", (batch, widths[0]))
    for index, (rows, columns) in enumerate(itertools.pairwise(widths)):
        weight = graph.weight(rows, columns, scale=rows**-0.5, name=f"w{index}")
        value = graph.Relu(graph.Add(graph.MatMul(value, weight), graph.weight(columns)))
    return graph.model(graph.Identity(value, outputs=["y"]))
