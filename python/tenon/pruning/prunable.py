"""Finds the weights of a model that can be pruned, and which way round each is stored."""

import fnmatch
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from tenon.errors import InputError
from tenon.models.graph import operands

_PASSED_THROUGH = {"Cast", "Identity", "Transpose"}
_FLOATS = {
    *(onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE),
    *(onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16),
}


@dataclass(frozen=True)
class Weight:
    node: onnx.NodeProto
    name: str
    aliases: list[str]  # the names that it has on its way to the node
    tensor: onnx.TensorProto
    transposed: bool  # whether it is stored as input by output features

    def matches(self, pattern: str) -> bool:
        names = (self.node.name, self.name)
        return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for name in names)


def _attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    found = (onnx.helper.get_attribute_value(item) for item in node.attribute if item.name == name)
    return next(found, default)


def _weight_operands(node: onnx.NodeProto) -> list[tuple[str, bool]]:
    """The operands that may be a weight, and whether each is input by output features."""
    if len(node.input) < 2:
        return []
    if node.op_type in ("MatMul", "Gemm"):
        return [
            (node.input[1], not _attribute(node, "transB", 0)),
            (node.input[0], bool(_attribute(node, "transA", 0))),
        ]
    if node.op_type == "Conv" and _attribute(node, "group", 1) == 1:
        return [(node.input[1], False)]
    return []


def _weights(graph: onnx.GraphProto) -> Iterator[Weight]:
    producers = {name: node for node in graph.node for name in node.output}
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and (value := _attribute(node, "value", None)):
            tensors[node.output[0]] = value
    for node in graph.node:
        for name, transposed in _weight_operands(node):
            aliases = [name]
            while (source := producers.get(name)) and source.op_type in _PASSED_THROUGH:
                if source.op_type == "Transpose" and _attribute(source, "perm", [1, 0]) == [1, 0]:
                    transposed = not transposed
                elif source.op_type == "Transpose" or source.input[0] in aliases:
                    break
                aliases.append(name := source.input[0])
            tensor = tensors.get(name)
            if tensor is not None and tensor.data_type in _FLOATS and _is_matrix(tensor, node):
                yield Weight(node, name, aliases, tensor, transposed)
                break


def _is_matrix(tensor: onnx.TensorProto, node: onnx.NodeProto) -> bool:
    window = tensor.dims[2:]
    fits = math.prod(window) == 1 if node.op_type == "Conv" else not window
    return fits and len(tensor.dims) >= 2 and 0 not in tensor.dims


def choose_weights(
    graph: onnx.GraphProto, include: Sequence[str], exclude: Sequence[str]
) -> tuple[list[Weight], dict[str, str]]:
    """Also gives why any other weight that the patterns select is left alone, by its name."""
    weights = list(_weights(graph))
    if not weights:
        raise InputError("the model has no MatMul, Gemm or 1x1 Conv with a float weight to prune")
    for pattern in (*include, *exclude):
        if not any(weight.matches(pattern) for weight in weights):
            raise InputError(
                f"'{pattern}' matches no layer; one has the node '{weights[0].node.name}' "
                f"and the weight '{weights[0].name}'"
            )
    other_users = {
        name: node
        for node in graph.node
        if node.op_type not in _PASSED_THROUGH and not _weight_operands(node)
        for name in operands(node)
    }
    chosen: dict[str, Weight] = {}
    skipped = {}
    for weight in weights:
        if any(map(weight.matches, exclude)) or not any(map(weight.matches, include or ["*"])):
            continue
        user = next((other_users[name] for name in weight.aliases if name in other_users), None)
        if user is not None and not include:
            skipped[weight.name] = f"{user.op_type} '{user.name}' uses it too; include it by name"
        else:
            chosen.setdefault(weight.name, weight)
    return list(chosen.values()), skipped
