"""Makes small models with seeded weights, which need no download."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.arguments import add_names
from benchmarks.opencl import architectures
from tenon.pruning.magnitude import prune_matrix

Sparsity = tuple[float, tuple[int, int]]
DENSE: Sparsity = 0.0, (1, 1)


class Network:
    """Layers, from one float input x to one output y."""

    def __init__(self, *shape: int, sparsity: Sparsity = DENSE) -> None:
        self._shape, self._sparsity = shape, sparsity
        self._random = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def weight(self, outputs: int, *inputs: int) -> np.ndarray:
        values = self._random.standard_normal((outputs, *inputs), np.float32)
        return values / math.sqrt(math.prod(inputs) * (1 - self._sparsity[0]))

    def matrix(self, inputs: int, outputs: int) -> str:
        weight = self.weight(outputs, inputs)
        prune_matrix(weight, *self._sparsity)
        return self.constant(weight.T)

    def vector(self, size: int, around: float = 0) -> str:
        return self.constant(around + self._random.standard_normal(size, np.float32) / 10)

    def node(self, operator: str, *operands: str, **attributes: int | list[int]) -> str:
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, operands, [name], name))
        self._nodes[-1].attribute.extend(
            map(helper.make_attribute, attributes, attributes.values())
        )
        return name

    def linear(self, value: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", value, self.matrix(inputs, outputs))
        return self.node("Add", product, self.vector(outputs))

    def convolution(
        self,
        value: str,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        groups: int = 1,
        activation: str | None = "Relu",
    ) -> str:
        """With batch norm. The activation may also be "Relu6"."""
        weight = self.constant(self.weight(outputs, inputs // groups, size, size))
        value = self.node(
            "Conv", value, weight, pads=[size // 2] * 4, strides=[stride] * 2, group=groups
        )
        statistics = [self.vector(outputs, around) for around in (1, 0, 0, 1)]
        value = self.node("BatchNormalization", value, *statistics)
        if activation == "Relu6":
            return self.node("Clip", value, *(self.constant(np.array(it, "f")) for it in (0, 6)))
        return self.node(activation, value) if activation else value

    def add_and_normalise(self, value: str, residual: str, width: int) -> str:
        total = self.node("Add", value, residual)
        return self.node("LayerNormalization", total, self.vector(width, 1), self.vector(width))

    def attention(self, value: str, width: int) -> str:
        def reshaped(value: str, *shape: int) -> str:
            return self.node("Reshape", value, self.constant(np.array(shape)))

        def heads(*order: int) -> str:
            split = reshaped(self.linear(value, width, width), 0, 0, -1, 64)
            return self.node("Transpose", split, perm=list(order))

        scores = self.node("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
        scores = self.node("Mul", scores, self.constant(np.array(1 / 8, np.float32)))
        mixed = self.node("MatMul", self.node("Softmax", scores), heads(0, 2, 1, 3))
        merged = reshaped(self.node("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, width)
        return self.linear(merged, width, width)

    def model(self) -> onnx.ModelProto:
        """The last node gives the output."""
        self._nodes[-1].output[0] = "y"
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self._shape)
        y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "synthetic", [x], [y], self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def matmuls(rows: int, inputs: int, outputs: int, count: int = 1) -> onnx.ModelProto:
    """The same matrix, applied `count` times with ReLU between."""
    network = Network(rows, inputs)
    weight = network.matrix(inputs, outputs)
    value = network.node("MatMul", "x", weight)
    for _ in range(count - 1):
        value = network.node("MatMul", network.node("Relu", value), weight)
    return network.model()


def encoder(width: int = 256, layers: int = 2, sparsity: Sparsity = DENSE) -> onnx.ModelProto:
    """BERT's layers, at 128 tokens."""
    network = Network(1, 128, width, sparsity=sparsity)
    architectures.bert(network, "x", width, layers)
    return network.model()


def convnet() -> onnx.ModelProto:
    """An image classifier with a residual block and a depthwise one."""
    network = Network(1, 3, 96, 96)
    value = network.convolution("x", 3, 32, 3, stride=2)
    value = network.node("MaxPool", value, kernel_shape=[2, 2], strides=[2, 2])
    inner = network.convolution(network.convolution(value, 32, 32, 3), 32, 32, 3)
    value = network.convolution(network.node("Add", inner, value), 32, 128, 1)
    value = network.convolution(value, 128, 128, 3, stride=2, groups=128)
    value = network.node("GlobalAveragePool", network.convolution(value, 128, 256, 1))
    network.node("Softmax", network.linear(network.node("Flatten", value), 256, 10))
    return network.model()


MODELS: dict[str, Callable[[], onnx.ModelProto]] = {
    "convnet": convnet,
    "encoder": encoder,
    "encoder-90-16x1": lambda: encoder(sparsity=(0.9, (16, 1))),
    "encoder-90-1x1": lambda: encoder(sparsity=(0.9, (1, 1))),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    add_names(parser, MODELS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        onnx.save(MODELS[name](), options.folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
