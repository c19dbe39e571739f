"""The C header of a statically linked model, made from its manifest."""

import math
from collections.abc import Iterator

from tenon.deploy.c_text import Json, conditions_of, failure_of, fill_in, literal, ports_of
from tenon.deploy.open_header import open_header_of

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "uint16_t",
    "bfloat16": "uint16_t",
    "bool": "uint8_t",
}


def header_of(manifest: Json, prefix: str) -> str:
    if manifest.get("requires"):
        return open_header_of(manifest, prefix)
    variants: list[Json] = manifest["variants"]
    ports = dict(ports_of(variants[0]))
    return fill_in(
        "model.h.in",
        manifest,
        prefix,
        counts="\n".join(
            f"#define {prefix.upper()}_{name.upper()}_COUNT {math.prod(port['shape'])}"
            for name, port in ports.items()
        ),
        arena_bytes=_most(variants, "arena_bytes"),
        scratch_bytes=_most(variants, "scratch_bytes"),
        choices=" ".join(_choices(manifest)),
        parameters=", ".join(_parameter(name, port) for name, port in ports.items()),
        inputs=", ".join(name for name in ports if name.startswith("input")) or "NULL",
        outputs=", ".join(name for name in ports if name.startswith("output")),
        failures="".join(_failures(variants)),
    )


def _parameter(name: str, port: Json) -> str:
    element = _C_TYPES.get(port["dtype"], f"{port['dtype']}_t")
    return f"{'const ' if name.startswith('input') else ''}{element} *{name}"


def _most(variants: list[Json], field: str) -> int:
    return 64 * math.ceil(max(int(variant[field]) for variant in variants) / 64)


def _choices(manifest: Json) -> Iterator[str]:
    first_step = 0
    for condition, variant in conditions_of(manifest):
        yield (
            f"if ({condition}) {{\n"
            f"    chosen.entry = {variant['entry']};\n"
            f"    chosen.first_step = {first_step};\n"
            "  } else"
        )
        first_step += len(variant["kernels"])


def _failures(variants: list[Json]) -> Iterator[str]:
    steps = (kernel for variant in variants for kernel in variant["kernels"])
    for status, step in enumerate(steps, start=1):
        if step["failure"]:
            yield f"  case {status}:\n    return {literal(failure_of(step))};\n"
