"""Seeded inputs for a module with state, and a seeded state, whose lengths agree.

A decoder's file does not say how its inputs follow from the length of its cache, so this goes by
the names that exporters give them.
"""

import sys
from collections.abc import Mapping

import numpy as np

from tenon.errors import InputError
from tenon.manifest import Port, Variant
from tenon.tensors.arrays import Array
from tenon.tensors.inputs import complete, sizes_of


def complete_at(
    context: int | None,
    given: Mapping[str, Array],
    variant: Variant,
    sizes: Mapping[str, int],
    with_state: bool = True,
) -> dict[str, Array]:
    """`given`, with an array for each input that it lacks, and for each tensor of the state.

    What grows has the length `context`, or else the one that the arrays or `sizes` give it, or else
    its typical one. Unless they say otherwise, a run adds one token to a state that is not empty.
    """
    ports: list[Port] = [*variant.inputs, *variant.state]
    known = {**sizes, **sizes_of(given, ports)}
    for own, source in variant.state_dims.items():
        if (size := known.get(source, known.get(own))) is not None:
            known |= {own: size, source: size}
    pasts = [_open_extent(tensor, tensor.growing_axis) for tensor in variant.state]
    if not any(pasts):
        if context:
            raise InputError("the module has no state that grows, so it takes no context length")
        return complete(given, ports if with_state else variant.inputs, known)

    past, typical = next(filter(None, pasts))
    step = _step_of(variant)
    masks = _masks_of(variant) - {step and step[0]}
    length = known.get(past) if context is None else context
    total = next((known[mask] for mask in masks if mask in known), None)
    room = _room_in(masks, variant)
    added = 1 if step is None else _count_added(step, known, variant, length == 0, room)
    if length is None:
        length = max(min(typical, room - added) if total is None else total - added, 0)

    known |= {each[0]: length for each in pasts if each} | dict.fromkeys(masks, length + added)
    if step and isinstance(step[0], str):
        known[step[0]] = added
    arrays = complete(given, ports if with_state else variant.inputs, known)
    for port in variant.inputs:
        if port.name not in given:
            arrays[port.name] = _positioned(port.name, arrays[port.name], length, added)
    return arrays


def prompt_for(feeds: Mapping[str, Array], variant: Variant, length: int) -> dict[str, Array]:
    """Seeded inputs and an empty state, for a run on `length` tokens at the sizes of `feeds`."""
    sizes = sizes_of(feeds, [*variant.inputs, *variant.state])
    if (step := _step_of(variant)) and isinstance(step[0], str):
        sizes[step[0]] = length
    return complete_at(0, {}, variant, sizes)


def _open_extent(port: Port, axis: int | None) -> tuple[str, int] | None:
    """Its name or formula, and its typical size."""
    if axis is None or not isinstance(extent := port.shape[axis], str):
        return None
    return extent, port.typical_shape[axis]


def _step_of(variant: Variant) -> tuple[int | str, int] | None:
    """The extent that counts a run's tokens, and its typical size."""
    for port in variant.inputs:
        if len(port.shape) > 1 and not any(word in port.name for word in ("mask", "encode")):
            return port.shape[1], port.typical_shape[1]
    return None


def _masks_of(variant: Variant) -> set[str]:
    """The open lengths of the masks that cover the past and the new tokens."""
    masks = [port for port in variant.inputs if "mask" in port.name and "encode" not in port.name]
    return {extent for port in masks for extent in port.shape[-1:] if isinstance(extent, str)}


def _room_in(masks: set[str], variant: Variant) -> int:
    """The most tokens that they can cover."""
    bounds = [dim.max for dim in variant.open_dims.values() if dim.name in masks]
    return min((bound for bound in bounds if bound is not None), default=sys.maxsize)


def _count_added(
    step: tuple[int | str, int],
    known: Mapping[str, int],
    variant: Variant,
    is_first: bool,
    room: int,
) -> int:
    extent, typical = step
    if isinstance(extent, int):
        return extent
    least = variant.open_dims[extent].min if extent in variant.open_dims else 0
    return known.get(extent, min(typical, room) if is_first else max(least, 1))


def _positioned(name: str, seeded: Array, length: int, added: int) -> Array:
    """`seeded`, unless an input of this name says where in the context a run is."""
    values = {
        "use_cache_branch": length > 0,
        "past_sequence_length": length,
        "seqlens_k": length + added - 1,
        "total_sequence_length": length + added,
    }
    if name == "cache_position":
        return np.arange(length, length + seeded.size, dtype=seeded.dtype).reshape(seeded.shape)
    return np.full_like(seeded, values[name]) if name in values else seeded
