"""The C header of a statically linked model that has open sizes, or draws random numbers."""

import math
import re
from collections.abc import Iterable

from tenon.deploy.c_text import TEMPLATES, Json, conditions_of, failure_of, fill_in, literal
from tenon.errors import InputError
from tenon.manifest import Port

_MAX_RANK = 16  # TENON_STATIC_MAX_RANK
_LARGEST_WORKSPACE = 1 << 48
# In a check's message. The header's code prints a number for each of the bytes 1 to 3.
_FIELDS = {"{value}": "\1", "{low}": "\2", "{high}": "\3", "{{": "{"}


def open_header_of(manifest: Json, prefix: str) -> str:
    variants: list[Json] = manifest["variants"]
    return fill_in(
        "open_model.h.in",
        manifest,
        prefix,
        open_support=(TEMPLATES / "tenon_static_open.h").read_text(),
        input_count=len(variants[0]["inputs"]),
        output_count=len(variants[0]["outputs"]),
        block_count=max(len(_bounds(variant)) for variant in variants),
        workspace=_workspace(variants, prefix),
        choices="".join(_choice(*choice, prefix) for choice in conditions_of(manifest)),
    )


def _bounds(variant: Json) -> list[int | None]:
    """The most bytes of one thread's scratch, and then of each arena."""
    if "arenas" in variant:
        found = [variant.get("max_scratch_bytes")]
        found += [arena.get("max_bytes") for arena in variant["arenas"]]
    else:
        found = [variant["scratch_bytes"], variant["arena_bytes"]]
    return [None if bound is None else 64 * math.ceil(bound / 64) for bound in found]


def _most_bytes(variant: Json) -> tuple[int, int] | None:
    """What a run may need for itself and for each thread, if that has a bound."""
    outputs = [Port.from_json(port) for port in variant["outputs"]]
    sizes = [
        math.prod(port.max_shape) * port.dtype.itemsize
        for port in outputs
        if port.max_shape is not None
    ]
    bounds = [bound for bound in _bounds(variant) if bound is not None]
    if len(sizes) < len(outputs) or len(bounds) < len(_bounds(variant)):
        return None
    # With control flow, a block may grow once, and leaves its first place unused.
    places = 2 if variant.get("control_flow") else 1
    scratch, *arenas = bounds
    # Each block is padded by up to 64 bytes: the scratch's too, and so is the workspace's start.
    own = 64 + sum(size + 64 for size in sizes) + places * (64 + sum(size + 64 for size in arenas))
    return own, places * scratch


def _workspace(variants: list[Json], prefix: str) -> str:
    bounds = [
        bound for bound in map(_most_bytes, variants) if bound and bound[0] < _LARGEST_WORKSPACE
    ]
    if len(bounds) < len(variants):
        return "// The workspace has no bound: a run says how much it needs."
    own, each = map(max, zip(*bounds, strict=True))
    return (
        "/// A workspace for any sizes within the bounds, when `threads` share a run.\n"
        f"#define {prefix.upper()}_WORKSPACE_BYTES(threads) ({own}u + (size_t)(threads) * {each}u)"
    )


def _port(port: Port, is_input: bool) -> str:
    if len(port.shape) > _MAX_RANK:
        raise InputError(
            f"'{port.name}' has {len(port.shape)} axes, and a static library with open sizes"
            f" takes at most {_MAX_RANK}; fix the sizes, or compile a module"
        )
    wanted = f"input '{port.name}' must have shape ({', '.join(map(str, port.shape))})"
    extents = ", ".join("-1" if isinstance(size, str) else str(size) for size in port.shape)
    fields = [literal(wanted) if is_input else "NULL", port.dtype.itemsize, len(port.shape)]
    return f"{{{', '.join(map(str, fields))}, {{{extents or 0}}}}}"


def _messages(variant: Json) -> Iterable[str]:
    """One for each status from 1."""
    no_marks = dict.fromkeys(range(4), "?")
    for step in variant["kernels"]:
        yield failure_of(step).translate(no_marks) if step["failure"] else ""
    for check in variant.get("checks", ()):
        message = check["message"].translate(no_marks)
        yield re.sub("|".join(map(re.escape, _FIELDS)), lambda found: _FIELDS[found[0]], message)


def _choice(condition: str, variant: Json, prefix: str) -> str:
    def listed(items: Iterable[str]) -> str:
        return "{\n        " + ",\n        ".join(items) + "}"

    ports = [
        _port(Port.from_json(port), role == "inputs")
        for role in ("inputs", "outputs")
        for port in variant[role]
    ]
    counts = f"{int('arenas' in variant)}, {len(variant['inputs'])}, {len(variant['outputs'])}"
    return f"""\
  if ({condition}) {{
    static const TenonStaticPort ports[] = {listed(ports)};
    static const uint64_t bytes[] = {{{", ".join(f"{bound or 0}u" for bound in _bounds(variant))}}};
    static const char *const messages[] = {listed([*map(literal, _messages(variant)), "NULL"])};
    TenonStaticVariant chosen = {{{variant["entry"]}, {counts}, ports, bytes, messages}};
    return tenon_static_call_open(&chosen, {prefix}_weights, tables, inputs, outputs, context);
  }}
"""
