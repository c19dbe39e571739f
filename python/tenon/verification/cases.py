"""The seeded inputs that `verify` tries: every variant, and an open one at several sizes."""

from collections.abc import Iterator
from typing import NamedTuple

from tenon.manifest import OpenDimension, Variant
from tenon.module import Module
from tenon.tensors.arrays import Array, Arrays
from tenon.tensors.inputs import complete


class Case(NamedTuple):
    feeds: dict[str, Array]
    dims: dict[str, int]
    is_optional: bool = False  # the model itself may not allow these sizes


def given_case(module: Module, inputs: Arrays | None) -> Case:
    feeds = module.sample_inputs(inputs)
    variant = module._variant_for(feeds, {})
    sizes = {
        extent: size
        for port in variant.inputs
        for extent, size in zip(port.shape, feeds[port.name].shape, strict=False)
        if isinstance(extent, str)
    }
    return Case(feeds, variant.dims | sizes)


def seeded_cases(module: Module) -> Iterator[Case]:
    for variant in module.variants:
        for number, sizes in enumerate(_sizes_to_try(variant)):
            yield Case(complete({}, variant.inputs, sizes), variant.dims | sizes, number > 0)


def _sizes_to_try(variant: Variant) -> list[dict[str, int]]:
    """The typical sizes; the least; small ones that differ from each other; and larger ones."""

    def around(position: int, dim: OpenDimension) -> list[int]:
        small = max(dim.typical // 5, 2) + position
        wanted = [dim.typical, 1, small, (dim.typical * 5 // 4 | 1) + 2 * position]
        return [max(dim.min, size if dim.max is None else min(size, dim.max)) for size in wanted]

    columns = [around(position, dim) for position, dim in enumerate(variant.open_dims.values())]
    rows = dict.fromkeys(zip(*columns, strict=True)) or [()]
    return [dict(zip(variant.open_dims, row, strict=True)) for row in rows]
