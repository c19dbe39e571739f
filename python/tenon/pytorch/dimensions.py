"""The dynamic shapes of an `ExportedProgram`, as Tenon's open dimensions."""

from collections.abc import Iterator
from typing import Any

import torch

from tenon.errors import InputError
from tenon.options import Dim, Size, dim_variants

# A bound above this only comes from the range of some index.
_LARGEST_BOUND = 2**31 - 2


def names_of(program: torch.export.ExportedProgram) -> dict[str, str]:
    """Tenon's name for each of PyTorch's, such as "2*batch" for "2*s77"."""
    return {str(size.node.expr): _name_of(size) for size in _open_sizes(program)}


def dims_of(program: torch.export.ExportedProgram, given: object) -> list[dict[str, Size]]:
    """`given` is the user's `dims`, which may narrow the program's bounds but not widen them."""
    own = {_name_of(size): _dim_of(size, program) for size in _open_sizes(program)}
    return [
        own | {name: _narrowed(name, own.get(name, Dim()), size) for name, size in each.items()}
        for each in dim_variants(given) or [{}]
    ]


def _open_sizes(program: torch.export.ExportedProgram) -> Iterator[torch.SymInt]:
    for node in program.graph.find_nodes(op="placeholder"):
        for size in getattr(node.meta.get("val"), "shape", ()):
            if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                yield size


def _given_names(size: torch.SymInt) -> dict[Any, Any]:
    """For each symbol of `size` that came from a `torch.export.Dim`, one with that Dim's name."""
    shapes = size.node.shape_env
    return {
        symbol: type(symbol)(name)
        for symbol in size.node.expr.free_symbols
        for source in shapes.var_to_sources.get(symbol, ())
        if (name := shapes.source_name_to_debug_name.get(source.name, "")).isidentifier()
    }


def _name_of(size: torch.SymInt) -> str:
    return str(size.node.expr.xreplace(_given_names(size)))


def _dim_of(size: torch.SymInt, program: torch.export.ExportedProgram) -> Dim:
    bounds = program.range_constraints.get(size.node.expr)
    if bounds is None:
        return Dim(typical=size.node.hint)
    least = int(bounds.lower)
    # PyTorch traces a size that has no name as if it were at least 2, and then runs it at 1 too.
    if least == 2 and not _given_names(size):
        least = 1
    most = int(bounds.upper) if bounds.upper <= _LARGEST_BOUND else None
    return Dim(least, most, _clamped(size.node.hint, least, most))


def _narrowed(name: str, own: Dim, size: Size) -> Size:
    asked = size if isinstance(size, Dim) else Dim(size, size)
    for bound in (asked.min, asked.max, asked.typical):
        if _clamped(bound, own.min, own.max) != bound:
            end = "any size" if own.max is None else own.max
            raise InputError(
                f"the program was exported for '{name}' from {own.min} to {end}, not for {bound}"
            )
    if isinstance(size, int):
        return size
    least = own.min if size.min is None else size.min
    most = own.max if size.max is None else size.max
    typical = own.typical if size.typical is None else size.typical
    return (
        most
        if most is not None and most == least
        else Dim(least, most, _clamped(typical, least, most))
    )


def _clamped(size: int | None, least: int | None, most: int | None) -> int | None:
    return None if size is None else max(size if most is None else min(size, most), least or 0)
