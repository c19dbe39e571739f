"""The seeded inputs that `verify` tries: every variant, and an open one at several sizes."""

from collections.abc import Iterator
from typing import NamedTuple

from tenon.manifest import OpenDimension, Variant
from tenon.module import Module
from tenon.tensors.arrays import Array, Arrays
from tenon.tensors.contexts import complete_at
from tenon.tensors.inputs import sizes_of


class Case(NamedTuple):
    feeds: dict[str, Array]
    dims: dict[str, int]
    is_optional: bool = False  # the model itself may not allow these sizes


def given_case(module: Module, inputs: Arrays | None, context: int | None) -> Case:
    feeds = module._sample(inputs, context=context)
    return _case(module._variant_for(feeds, {}), feeds)


def seeded_cases(module: Module) -> Iterator[Case]:
    for variant in module.variants:
        typical, *others = _sizes_to_try(variant)
        if any(tensor.growing_axis is not None for tensor in variant.state):
            # One token after a typical past, and then a prompt with no past.
            yield _case(variant, complete_at(None, {}, variant, {}))
            yield _case(variant, complete_at(0, {}, variant, {}), is_optional=True)
        else:
            yield _case(variant, complete_at(None, {}, variant, typical))
        for sizes in others:
            yield _case(variant, complete_at(None, {}, variant, sizes), is_optional=True)


def _case(variant: Variant, feeds: dict[str, Array], is_optional: bool = False) -> Case:
    sizes = sizes_of(feeds, [*variant.inputs, *variant.state])
    return Case(feeds, variant.dims | sizes, is_optional)


def _sizes_to_try(variant: Variant) -> list[dict[str, int]]:
    """The typical sizes; the least; small ones that differ from each other; and larger ones."""

    def around(position: int, dim: OpenDimension) -> list[int]:
        small = max(dim.typical // 5, 2) + position
        wanted = [dim.typical, 1, small, (dim.typical * 5 // 4 | 1) + 2 * position]
        return [max(dim.min, size if dim.max is None else min(size, dim.max)) for size in wanted]

    columns = [around(position, dim) for position, dim in enumerate(variant.open_dims.values())]
    rows = dict.fromkeys(zip(*columns, strict=True)) or [()]
    return [dict(zip(variant.open_dims, row, strict=True)) for row in rows]
