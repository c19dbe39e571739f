"""Cuts a model at its front: inner tensors become its inputs."""

from collections.abc import Sequence

import onnx

from tenon.errors import InputError
from tenon.models.graph import copy_of, cut, nodes_before, operands, tensor_names
from tenon.reports.text import quoted

# Shapes are inferred without the weights, but for those small enough to hold sizes.
_MOST_SIZES = 64


def start_at(model: onnx.ModelProto, tensors: Sequence[str], outputs: Sequence[str]) -> None:
    """Makes inputs of `tensors`, and drops what `outputs`, or the model's own, no longer need.

    A tensor has the type that the file gives or implies, and is otherwise float32 of any shape.
    """
    graph = model.graph
    if unknown := set(tensors) - tensor_names(graph):
        raise InputError(f"the model has no tensor {quoted(sorted(unknown))} to start at")
    types = _inferred_types(model)
    unknown_type = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
    for node in graph.node:
        for index, name in enumerate(node.output):
            if name and name in tensors:
                node.output[index] = ""
                graph.input.add(name=name, type=types.get(name, unknown_type))
    cut(graph, _with_by_products(graph, outputs) if outputs else [it.name for it in graph.output])


def _with_by_products(graph: onnx.GraphProto, outputs: Sequence[str]) -> list[str]:
    """Adds the graph's own outputs that need no further input, which a state may be tied to."""
    used = {*outputs, *(name for node in nodes_before(graph, outputs) for name in operands(node))}
    lost = {value.name for value in graph.input} - used
    others = [output.name for output in graph.output if output.name not in outputs]
    for node in nodes_before(graph, others):
        if not lost.isdisjoint(operands(node)):
            lost.update(node.output)
    kept = tensor_names(graph) - lost
    return [*outputs, *(name for name in others if name in kept)]


def _inferred_types(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    light = copy_of(model)
    for weight in light.graph.initializer:
        if len(weight.raw_data) > 8 * _MOST_SIZES:
            weight.ClearField("raw_data")
    try:
        graph = onnx.shape_inference.infer_shapes(light, data_prop=True).graph
    except onnx.shape_inference.InferenceError:
        graph = light.graph
    values = (*graph.value_info, *graph.output)
    return {value.name: value.type for value in values if value.type.tensor_type.elem_type}
