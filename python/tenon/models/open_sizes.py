"""Takes the sizes that a model leaves open from arrays for its inputs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import onnx

from tenon.tensors.arrays import Array


@dataclass(frozen=True)
class Sizes:
    """As the keywords of `tenon.compile` with these names."""

    dims: dict[str, int] = field(default_factory=dict)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)


def open_sizes(
    graph: onnx.GraphProto, arrays: Mapping[str, Array], bound: Collection[str] = ()
) -> Sizes:
    """Binds each named dimension that is not `bound` yet, so that other inputs can share it.

    An input that names cannot describe gets a whole shape.
    """
    sizes = Sizes()
    for value in graph.input:
        if value.name not in arrays:
            continue
        shape, declared = arrays[value.name].shape, value.type.tensor_type
        if not declared.HasField("shape") or len(declared.shape.dim) != len(shape):
            sizes.shapes[value.name] = shape
            continue
        for dim, size in zip(declared.shape.dim, shape, strict=True):
            if dim.dim_param in bound or (dim.HasField("dim_value") and dim.dim_value >= 0):
                continue
            if not dim.dim_param or sizes.dims.setdefault(dim.dim_param, size) != size:
                sizes.shapes[value.name] = shape
    return sizes
