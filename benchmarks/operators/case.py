"""A model of one operator, or of a few, with seeded inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tenon.tensors.arrays import Array

MICROSOFT = "com.microsoft"
OPSET = 23
OLDER_OPSETS = {"RoiAlign": 21}  # for operators that ONNX Runtime has no later version of


@dataclass(frozen=True)
class Operand:
    """An array that is drawn only when its case is built."""

    draw: Callable[[np.random.Generator], Array]
    is_constant: bool = False


def noise(*shape: int, dtype: str = "float32") -> Operand:
    return Operand(lambda rng: rng.standard_normal(shape, np.float32).astype(dtype, copy=False))


def uniform(low: float, high: float, *shape: int) -> Operand:
    return Operand(lambda rng: low + (high - low) * rng.random(shape, np.float32))


def integers(low: int, high: int, *shape: int, dtype: str = "int64") -> Operand:
    """From `low` up to, but not including, `high`."""
    return Operand(lambda rng: rng.integers(low, high, shape).astype(dtype))


def distinct(count: int, *shape: int) -> Operand:
    """Indices below `count`, no two of them alike."""
    return Operand(lambda rng: rng.permutation(count)[: np.prod(shape)].reshape(shape))


def fixed(operand: Operand) -> Operand:
    return replace(operand, is_constant=True)


def weight(*shape: int, dtype: str = "float32") -> Operand:
    """Small enough that deep products do not saturate an activation."""
    return Operand(lambda rng: noise(*shape, dtype=dtype).draw(rng) / 32, is_constant=True)


def constant(value: object, dtype: str = "int64") -> Operand:
    return Operand(lambda rng: np.array(value, dtype), is_constant=True)


def real(value: object) -> Operand:
    return constant(value, "float32")


class Node:
    """An input is an operand, another node's first output, or None if it is left out."""

    def __init__(
        self, operator: str, *inputs: "Operand | Node | None", outputs: int = 1, **attributes: Any
    ) -> None:
        self.domain, _, self.operator = operator.rpartition(".")
        self.inputs, self.outputs, self.attributes = inputs, outputs, attributes


@dataclass(frozen=True)
class Case:
    detail: str
    node: Node  # the last one, whose outputs are the model's
    # What the outputs may differ by, if not what suits their type: quantised ones may round
    # the other way.
    atol: float = 0

    @property
    def name(self) -> str:
        return f"{self.node.operator} {self.detail}"

    def build(self) -> tuple[onnx.ModelProto, dict[str, Array]]:
        """The model and its inputs."""
        graph = _Graph()
        return graph.model(graph.add(self.node)), graph.inputs


class _Graph:
    def __init__(self) -> None:
        self.inputs: dict[str, Array] = {}
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._rng = np.random.default_rng(0)

    def add(self, node: Node) -> list[str]:
        """Adds `node` after those that it reads, and gives the names of its outputs."""
        inputs = [self._name_of(each) for each in node.inputs]
        outputs = [f"y{len(self._nodes)}_{index}" for index in range(node.outputs)]
        self._nodes.append(
            helper.make_node(node.operator, inputs, outputs, domain=node.domain, **node.attributes)
        )
        return outputs

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "case", ports, results, self._constants)
        opset = min(OLDER_OPSETS.get(node.op_type, OPSET) for node in self._nodes)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)

    def _name_of(self, source: Operand | Node | None) -> str:
        if source is None:
            return ""
        if isinstance(source, Node):
            return self.add(source)[0]
        name, array = f"x{len(self.inputs) + len(self._constants)}", source.draw(self._rng)
        if source.is_constant:
            self._constants.append(numpy_helper.from_array(array, name))
        else:
            self.inputs[name] = array
        return name
