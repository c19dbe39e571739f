"""The seeded inputs that `verify` tries: every variant, and an open one at several sizes."""

from collections.abc import Iterator
from typing import NamedTuple

from tenon.errors import InputError
from tenon.manifest import OpenDimension, Variant
from tenon.module import Module
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.contexts import complete_at, prompt_for
from tenon.tensors.inputs import sizes_of


class Case(NamedTuple):
    feeds: dict[str, Array]
    dims: dict[str, int]
    is_optional: bool = False  # the model itself may not allow these sizes


def given_case(module: Module, inputs: Arrays | None, context: int | None) -> Case:
    feeds = module._sample(inputs, context=context)
    variant = module._variant_for(feeds, {})
    given = by_name({} if inputs is None else inputs, [port.name for port in variant.inputs])
    if not any(tensor.name in given for tensor in variant.state):
        feeds = _after_a_prompt(module, variant, feeds)
    return _case(variant, feeds)


def seeded_cases(module: Module) -> Iterator[Case]:
    for variant in module.variants:
        typical, *others = _sizes_to_try(variant)
        if any(tensor.growing_axis is not None for tensor in variant.state):
            # One token after a typical past, and then a prompt with no past.
            yield _case(
                variant, _after_a_prompt(module, variant, complete_at(None, {}, variant, {}))
            )
            yield _case(variant, complete_at(0, {}, variant, {}), is_optional=True)
        else:
            yield _case(variant, complete_at(None, {}, variant, typical))
        for sizes in others:
            feeds = _after_a_prompt(module, variant, complete_at(None, {}, variant, sizes))
            yield _case(variant, feeds, is_optional=True)


def _after_a_prompt(module: Module, variant: Variant, feeds: dict[str, Array]) -> dict[str, Array]:
    """`feeds`, with the state that a seeded prompt of the same length leaves, if it can be run.

    A cache of random numbers is unlike any that a model makes, and magnifies every rounding.
    """
    lengths = [
        feeds[tensor.name].shape[tensor.growing_axis]
        for tensor in variant.state
        if tensor.growing_axis is not None
    ]
    if not any(lengths):
        return feeds
    try:
        inputs, state = module._split(prompt_for(feeds, variant, lengths[0]))
        module.run(inputs, state=state)
    except InputError:
        return feeds
    if state is None or state.length != lengths[0]:
        return feeds
    return feeds | {name: state[name] for name in state}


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
