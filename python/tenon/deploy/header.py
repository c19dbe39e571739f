"""The C header of a statically linked model, made from its manifest."""

import math
from collections.abc import Iterator

from tenon.deploy.c_text import Json, conditions_of, failure_of, fill_in
from tenon.deploy.open_header import open_header_of
from tenon.deploy.plain_calls import plain_calls


def header_of(manifest: Json, prefix: str) -> str:
    if manifest.get("requires"):
        return open_header_of(manifest, prefix)
    variants: list[Json] = manifest["variants"]
    steps = (step for variant in variants for step in variant["kernels"])
    messages = (failure_of(step) if step["failure"] else "" for step in steps)
    return fill_in(
        "model.h.in",
        manifest,
        prefix,
        arena_bytes=_most(variants, "arena_bytes"),
        scratch_bytes=_most(variants, "scratch_bytes"),
        choices=" ".join(_choices(manifest)),
        plain_calls=plain_calls(manifest, prefix, messages),
    )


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
