"""The C header of a statically linked model with open sizes, state or random numbers."""

import math
import re
import string
from collections.abc import Iterable, Iterator

from tenon.deploy.c_text import (
    TEMPLATES,
    Json,
    conditions_of,
    failure_of,
    fill_in,
    listed,
    literal,
    port_text,
    ports_of,
    sizes_of,
)
from tenon.deploy.plain_calls import plain_calls
from tenon.deploy.state_header import state_fields
from tenon.manifest import Port

_LARGEST_WORKSPACE = 1 << 48
# In a check's message. The header's code prints a number for each of the bytes 1 to 3.
_FIELDS = {"{value}": "\1", "{low}": "\2", "{high}": "\3", "{{": "{"}
_NO_MARKS = dict.fromkeys(range(4), "?")


def open_header_of(manifest: Json, prefix: str) -> str:
    variants: list[Json] = manifest["variants"]
    workspace = _workspace(variants, prefix)
    # Branches and loops alone do not change how a model is called.
    is_plain = (
        manifest["requires"] == ["open_sizes"]
        and workspace is not None
        and not any(Port.from_json(port).is_open for it in variants for _, port in ports_of(it))
    )
    return fill_in(
        "open_model.h.in",
        manifest,
        prefix,
        open_support=(TEMPLATES / "tenon_static_open.h").read_text(),
        input_count=len(variants[0]["inputs"]),
        argument_count=len(variants[0]["inputs"]) + len(variants[0].get("state", ())) + 1,
        output_count=len(variants[0]["outputs"]),
        block_count=max(len(_bounds(variant)) for variant in variants),
        workspace=workspace or "// The workspace has no bound: a run says how much it needs.",
        choices="".join(_choices(manifest, prefix)),
        suffix="_in_context" if is_plain else "",
        fixed_ports=_fixed_ports(manifest, prefix) if is_plain else "",
        **state_fields(manifest, prefix),
    )


def _fixed_ports(manifest: Json, prefix: str) -> str:
    """The interface of a model of fixed shape, on top of the one that takes a context."""
    ports = listed(map(_ports, sizes_of(manifest)))
    template = string.Template((TEMPLATES / "fixed_ports.h.in").read_text())
    messages = (it.translate(_NO_MARKS) for each in manifest["variants"] for it in _messages(each))
    run_variant = template.substitute(prefix=prefix, PREFIX=prefix.upper(), ports=ports)
    return run_variant + plain_calls(manifest, prefix, messages)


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
    # The workspace may hold a next value of the state, whose size has no bound if it is open.
    state = [Port.from_json(port) for port in variant.get("state", ())]
    outputs = [*map(Port.from_json, variant["outputs"]), *state]
    if any(port.is_open for port in state):
        return None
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
    own = (
        64 * (1 + bool(state))
        + sum(size + 64 for size in sizes)
        + places * (64 + sum(size + 64 for size in arenas))
    )
    return own, places * scratch


def _workspace(variants: list[Json], prefix: str) -> str | None:
    bounds = [
        bound for bound in map(_most_bytes, variants) if bound and bound[0] < _LARGEST_WORKSPACE
    ]
    if len(bounds) < len(variants):
        return None
    own, each = map(max, zip(*bounds, strict=True))
    return (
        "/// A workspace for any sizes within the bounds, when `threads` share a run.\n"
        f"#define {prefix.upper()}_WORKSPACE_BYTES(threads) ({own}u + (size_t)(threads) * {each}u)"
    )


def _messages(variant: Json) -> Iterable[str]:
    """One for each status from 1."""
    for step in variant["kernels"]:
        yield failure_of(step).translate(_NO_MARKS) if step["failure"] else ""
    for check in variant.get("checks", ()):
        message = check["message"].translate(_NO_MARKS)
        yield re.sub("|".join(map(re.escape, _FIELDS)), lambda found: _FIELDS[found[0]], message)


def _ports(variant: Json) -> str:
    return listed(
        port_text(Port.from_json(port), role)
        for role in ("input", "output")
        for port in variant[f"{role}s"]
    )


def _choices(manifest: Json, prefix: str) -> Iterator[str]:
    earlier = 0  # statuses are counted over all variants, so that each names one check
    for condition, variant in conditions_of(manifest):
        yield _choice(condition, variant, prefix, earlier)
        earlier += len(list(_messages(variant)))


def _choice(condition: str, variant: Json, prefix: str, earlier: int) -> str:
    call, state = ("with_state", " state,") if "state" in variant else ("open", "")
    counts = f"{int('arenas' in variant)}, {len(variant['inputs'])}, {len(variant['outputs'])}"
    return f"""\
  if ({condition}) {{
    static const TenonStaticPort ports[] = {_ports(variant)};
    static const uint64_t bytes[] = {{{", ".join(f"{bound or 0}u" for bound in _bounds(variant))}}};
    static const char *const messages[] = {listed([*map(literal, _messages(variant)), "NULL"])};
    TenonStaticOpenVariant chosen = {{{variant["entry"]}, {counts}, ports, bytes, messages}};
    int status = tenon_static_call_{call}(&chosen, {prefix}_weights, tables, inputs, outputs,{state}
        context);
    return status > 0 ? status + {earlier} : status;
  }}
"""
