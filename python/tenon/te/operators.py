"""Answers the importer when it meets a node of a custom operator."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper

from tenon.errors import InputError
from tenon.te.expressions import dim
from tenon.te.programs import graph_of
from tenon.te.tensors import Tensor, placeholder


def answer_call(build: Callable[..., object], serialized_call: bytes) -> bytes:
    """The graph that `build` makes of a node. compiler/Options.h describes the call."""
    call = onnx.GraphProto.FromString(serialized_call)
    node = call.node[0]
    inputs = [
        _input(value, name) if value.HasField("type") else None
        for value, name in zip(call.input, node.input, strict=True)
    ]
    attributes = {it.name: _plain(helper.get_attribute_value(it)) for it in node.attribute}
    built = build(*inputs, **attributes)
    outputs: list[Any] = list(built) if isinstance(built, Sequence) else [built]
    if not outputs or not all(isinstance(output, Tensor) for output in outputs):
        raise InputError(
            f"the definition of {node.op_type} must give te's tensors, but gave {built!r}"
        )
    present = [tensor for tensor in inputs if tensor is not None]
    content: bytes = graph_of(present, outputs).SerializeToString()
    return content


def _input(value: onnx.ValueInfoProto, name: str) -> Tensor:
    declared = value.type.tensor_type
    shape = [dim(it.dim_param) if it.dim_param else it.dim_value for it in declared.shape.dim]
    return placeholder(shape, helper.tensor_dtype_to_np_dtype(declared.elem_type), str(name))


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, list):
        return [_plain(each) for each in attribute]
    if isinstance(attribute, bytes):
        return attribute.decode(errors="surrogateescape")
    return (
        numpy_helper.to_array(attribute) if isinstance(attribute, onnx.TensorProto) else attribute
    )
