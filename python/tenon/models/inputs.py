"""Seeded inputs for a model that has not been compiled."""

from collections.abc import Mapping, Sequence

import onnx

from tenon.errors import InputError
from tenon.manifest import Port
from tenon.models.graph import free_inputs
from tenon.models.open_sizes import open_sizes
from tenon.reports.text import quoted
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.inputs import complete


def model_inputs(
    graph: onnx.GraphProto,
    given: Arrays | None,
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, int],
) -> dict[str, Array]:
    """`given`, with a seeded array for each input that it lacks."""
    names = [value.name for value in free_inputs(graph)]
    arrays = {} if given is None else by_name(given, names)
    if unknown := [name for name in (*arrays, *shapes) if name not in names]:
        raise InputError(f"the model has no input {quoted(unknown)}; it has {quoted(names)}")
    dims = {**dims, **open_sizes(graph, arrays, dims).dims}
    return complete(arrays, [_port(value, graph, shapes, dims) for value in free_inputs(graph)])


def _port(
    value: onnx.ValueInfoProto,
    graph: onnx.GraphProto,
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, int],
) -> Port:
    """An unbound dimension is 1 if it comes first, and else 32."""
    declared = value.type.tensor_type
    if not declared.elem_type:
        raise InputError(f"the input '{value.name}' is not a tensor")
    sizes = [
        dim.dim_value if dim.dim_value > 0 else dims.get(dim.dim_param, 32 if axis else 1)
        for axis, dim in enumerate(declared.shape.dim)
    ]
    smallest = {tensor.name: min(tensor.dims, default=1) for tensor in graph.initializer}
    limits = [
        smallest[node.input[0]]
        for node in graph.node
        if node.op_type == "Gather" and node.input[1] == value.name and node.input[0] in smallest
    ]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
    return Port(value.name, tuple(shapes.get(value.name, sizes)), dtype, min(limits, default=2))
