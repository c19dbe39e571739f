"""Inputs on which two modules do the same work, although their typical sizes may differ."""

from collections.abc import Sequence

from tenon.manifest import Port
from tenon.module import Module
from tenon.tensors.arrays import Array, Arrays, by_name
from tenon.tensors.contexts import complete_at
from tenon.tensors.inputs import sizes_of


def alike_inputs(
    modules: Sequence[Module], inputs: Arrays | None, context: int | None
) -> list[dict[str, Array]]:
    """For each module, with its state. The one that allows the fewest sizes decides them."""
    leader = min(modules, key=_freedom)
    arrays = leader._sample(inputs, context=context)
    sizes = sizes_of(arrays, [*leader.inputs, *leader.state])

    def follow(module: Module) -> dict[str, Array]:
        given = {} if inputs is None else by_name(inputs, [port.name for port in module.inputs])
        variant = module._variant_for(arrays, {})
        ports: list[Port] = [*variant.inputs, *variant.state]
        if variant.open_dims or len(module.variants) > 1:
            given |= {
                port.name: arrays[port.name].astype(port.dtype, copy=False)
                for port in ports
                if port.name in arrays and port.admits(arrays[port.name].shape)
            }
        variant = module._variant_for(given, {})
        return complete_at(context if _grows(module) else None, given, variant, sizes)

    return [arrays if module is leader else follow(module) for module in modules]


def _grows(module: Module) -> bool:
    return any(tensor.growing_axis is not None for tensor in module.state)


def _freedom(module: Module) -> tuple[int, int, bool]:
    """Of two that are as free, one with a growing state knows how the lengths must agree."""
    return len(module.variants[0].open_dims), len(module.variants), not _grows(module)
