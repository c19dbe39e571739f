"""Rewrites an ONNX model's products with block-quantised weights, to round activations or not."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tenon.models.graph import all_graphs, all_nodes, constants_of, copy_of

GROUP = 32  # the most activations that share a scale
_INT8_LEVEL = 4  # the `accuracy_level` that allows int8


class _Product(NamedTuple):
    depth: int
    block: int
    element_type: int


def _integers(node: onnx.NodeProto) -> dict[str, int]:
    return {it.name: it.i for it in node.attribute if it.type == onnx.AttributeProto.INT}


def _levels(model: onnx.ModelProto) -> Iterator[onnx.AttributeProto]:
    products = (node for node in all_nodes(model) if node.op_type == "MatMulNBits")
    return (it for node in products for it in node.attribute if it.name == "accuracy_level")


def allows_int8_activations(model: onnx.ModelProto) -> bool:
    return any(level.i == _INT8_LEVEL for level in _levels(model))


def keep_activations_exact(model: onnx.ModelProto) -> None:
    """Withdraws each node's permission to round them, which engines make different use of."""
    for level in _levels(model):
        level.i = 0


def _product(
    node: onnx.NodeProto,
    producers: dict[str, onnx.NodeProto],
    constants: dict[str, onnx.TensorProto],
) -> _Product | None:
    """None unless `node` multiplies the rows of its first input by a weight in blocks."""
    attributes = _integers(node)
    if node.op_type == "MatMulNBits" and (scales := constants.get(node.input[2])):
        return _Product(attributes["K"], attributes["block_size"], scales.data_type)
    if node.op_type not in ("MatMul", "Gemm") or attributes.get("transA"):
        return None
    source = producers.get(node.input[1])
    while source and source.op_type in ("Transpose", "Identity"):
        source = producers.get(source.input[0])
    if not source or source.op_type != "DequantizeLinear":
        return None
    attributes = _integers(source)
    codes, scales = (constants.get(name) for name in source.input[:2])
    if not (codes and scales and attributes.get("block_size")):
        return None
    element_type = attributes.get("output_dtype") or scales.data_type
    return _Product(codes.dims[attributes.get("axis", 1)], attributes["block_size"], element_type)


def _round_input(node: onnx.NodeProto, product: _Product, steps: float) -> list[onnx.NodeProto]:
    """Has `node` read its first input through the nodes that are returned. They round each group
    to multiples of its largest magnitude over `steps`, in operators that every opset has."""
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        name = f"{node.output[0]}/rounding/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def constant(value: object, dtype: type = np.float32) -> str:
        return add("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    group = math.gcd(product.block, GROUP)
    whole_groups = np.arange(product.depth + -product.depth % group).clip(max=product.depth - 1)
    floats = add("Cast", node.input[0], to=onnx.TensorProto.FLOAT)
    padded = add("Gather", floats, constant(whole_groups, np.int64), axis=-1)
    groups = add("Reshape", padded, constant([-1, 1, group], np.int64))
    largest = add("Max", add("GlobalMaxPool", add("Abs", groups)), constant(1e-30))
    step = add("Div", largest, constant(steps))
    multiples = add("Floor", add("Add", add("Div", groups, step), constant(0.5)))
    rounded = add("Reshape", add("Mul", multiples, step), add("Shape", padded))
    rounded = add("Gather", rounded, constant(np.arange(product.depth), np.int64), axis=-1)
    node.input[0] = add("Cast", rounded, to=product.element_type)
    return nodes


def with_activations_rounded(model: onnx.ModelProto, steps: float) -> onnx.ModelProto:
    """A copy whose block products round their activations as to int8, which has 127 `steps`."""
    copy = copy_of(model)
    constants, graphs = constants_of(copy), list(all_graphs(copy.graph))
    producers = {name: node for node in all_nodes(copy) for name in node.output}
    for graph in graphs:
        for position in reversed(range(len(graph.node))):
            if product := _product(graph.node[position], producers, constants):
                for added in reversed(_round_input(graph.node[position], product, steps)):
                    graph.node.insert(position, added)
    return copy
