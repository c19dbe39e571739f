"""Finds where an ONNX model rounds its activations to integers, and with which scales."""

import numpy as np
import onnx
from onnx import numpy_helper

from tenon.models.graph import all_graphs, all_nodes, constants_of, copy_of

# Integer products whose third input is the activations' zero point.
_ZERO_POINT_THIRD = {"MatMulInteger", "ConvInteger", "QLinearMatMul", "QLinearConv", "QGemm"}
# The operators that ONNX Runtime computes with its kernels for integer products.
_INTEGER_PRODUCTS = {
    *_ZERO_POINT_THIRD,
    *("QAttention", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
}
# Each element of their output is one of their first input's.
MOVES = {
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split"),
    *("Gather", "MaxPool", "Concat"),
}


def _rounds(node: onnx.NodeProto) -> bool:
    return node.op_type.startswith(("QuantizeLinear", "DynamicQuantize", "QLinear", "QGemm"))


def multiplies_unsigned_bytes(model: onnx.ModelProto) -> bool:
    """Whether it has operators for integer products, and none of them takes int8 activations."""
    constants = constants_of(model)

    def is_signed(node: onnx.NodeProto) -> bool:
        has_zero = node.op_type in _ZERO_POINT_THIRD and len(node.input) > 2
        zero = constants.get(node.input[2]) if has_zero else None
        return zero is not None and zero.data_type == onnx.TensorProto.INT8

    products = [node for node in all_nodes(model) if node.op_type in _INTEGER_PRODUCTS]
    return bool(products) and not any(map(is_signed, products))


def move_weights_inward(model: onnx.ModelProto) -> None:
    """Gives the integer products in each branch and loop body copies of their int8 constants."""
    constants = constants_of(model)
    _, *inner_graphs = all_graphs(model.graph)
    for number, graph in enumerate(inner_graphs):
        own = {tensor.name for tensor in graph.initializer}
        for node in (node for node in graph.node if node.op_type in _INTEGER_PRODUCTS):
            for position, name in enumerate(node.input):
                tensor = None if name in own else constants.get(name)
                if tensor and tensor.data_type == onnx.TensorProto.INT8:
                    graph.initializer.append(tensor)
                    copy = f"{name}.copy{number}.{len(graph.initializer)}"
                    node.input[position] = graph.initializer[-1].name = copy


def has_dynamic_lstm(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "DynamicQuantizeLSTM" for node in all_nodes(model))


def rounds_activations(model: onnx.ModelProto) -> bool:
    """False for a model in which only weights are quantised."""
    constants = constants_of(model)
    return any(_rounds(node) and node.input[0] not in constants for node in all_nodes(model))


def step_of(model: onnx.ModelProto, tensor: str) -> float:
    """How far apart the values of a tensor are, if they were just rounded to integers; else 0."""
    producers = {name: node for node in model.graph.node for name in node.output}
    step = 1.0
    while node := producers.pop(tensor, None):
        if _rounds(node):
            gives_floats = node.op_type in ("DynamicQuantizeMatMul", "DynamicQuantizeLSTM") or (
                node.op_type == "QGemm" and len(node.input) <= 7
            )
            return step if tensor == node.output[0] and not gives_floats else 0.0
        if node.op_type == "DequantizeLinear" and (scale := constants_of(model).get(node.input[1])):
            # A little more, since the two neighbours are rounded to floats.
            step = 1.001 * float(np.abs(numpy_helper.to_array(scale)).max(initial=0))
        elif node.op_type not in MOVES:
            break
        tensor = node.input[0]
    return 0.0


def _scales(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    """The float32 constants of quantised operators, and those that multiply a dynamic scale."""
    dynamic = {
        name
        for node in all_nodes(model)
        if node.op_type == "DynamicQuantizeLinear"
        for name in node.output[1:2]
    }
    names = dict.fromkeys(
        name
        for node in all_nodes(model)
        if _rounds(node)
        or node.op_type in {"DequantizeLinear", *_INTEGER_PRODUCTS}
        or (node.op_type == "Mul" and dynamic.intersection(node.input))
        for name in node.input
    )
    constants = constants_of(model)
    used = [constants[name] for name in names if name in constants]
    return [tensor for tensor in used if tensor.data_type == onnx.TensorProto.FLOAT]


def with_scales_nudged(model: onnx.ModelProto, share: float, seed: int) -> onnx.ModelProto:
    """A copy in which each scale is larger or smaller, at random, by up to `share` of itself."""
    random, copy = np.random.default_rng(seed), copy_of(model)
    for tensor in _scales(copy):
        values = numpy_helper.to_array(tensor)
        nudged = values * (1 + random.uniform(-share, share, values.shape))
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(nudged, np.float32), tensor.name))
    return copy
