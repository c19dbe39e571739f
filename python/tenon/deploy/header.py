"""The C header of a statically linked model, made from its manifest."""

import math
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

_TEMPLATES = Path(__file__).parents[1] / "share/static"

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "uint16_t",
    "bfloat16": "uint16_t",
    "bool": "uint8_t",
}

# Those that every compiler can test for. No CPU has them without the rest of its level.
_TESTED_FEATURES = "sse4.1 sse4.2 avx fma avx2 bmi2 avx512f avx512vl avx512bw avx512dq".split()


def header_of(manifest: Json, prefix: str) -> str:
    variants: list[Json] = manifest["variants"]
    # Each instruction set has one variant for each size, in the same order.
    sizes = variants[: len(variants) // len(manifest["target"]["name"].split(","))]
    ports = dict(_ports(sizes[0]))
    return string.Template((_TEMPLATES / "model.h.in").read_text()).substitute(
        prefix=prefix,
        PREFIX=prefix.upper(),
        producer=manifest["producer"],
        target=manifest["target"]["name"],
        arch=manifest["target"]["arch"],
        support=(_TEMPLATES / "tenon_static.h").read_text(),
        shapes="\n".join(_shapes(sizes)),
        variant_count=len(sizes),
        counts="\n".join(
            f"#define {prefix.upper()}_{name.upper()}_COUNT {math.prod(port['shape'])}"
            for name, port in ports.items()
        ),
        arena_bytes=_most(variants, "arena_bytes"),
        scratch_bytes=_most(variants, "scratch_bytes"),
        entries=", ".join(variant["entry"] for variant in variants),
        choices=" ".join(_choices(variants, len(sizes))),
        parameters=", ".join(_parameter(name, port) for name, port in ports.items()),
        inputs=", ".join(name for name in ports if name.startswith("input")) or "NULL",
        outputs=", ".join(name for name in ports if name.startswith("output")),
        failures="".join(_failures(variants)),
    )


def _ports(variant: Json) -> Iterator[tuple[str, Json]]:
    """A model's own names need not be identifiers, so tensors are named by position."""
    for role in ("input", "output"):
        for index, port in enumerate(variant[f"{role}s"]):
            yield f"{role}{index}", port


def _parameter(name: str, port: Json) -> str:
    element = _C_TYPES.get(port["dtype"], f"{port['dtype']}_t")
    return f"{'const ' if name.startswith('input') else ''}{element} *{name}"


def _most(variants: list[Json], field: str) -> int:
    return 64 * math.ceil(max(int(variant[field]) for variant in variants) / 64)


def _shapes(sizes: list[Json]) -> Iterator[str]:
    for number, variant in enumerate(sizes):
        yield f"// Variant {number}"
        for name, port in _ports(variant):
            yield f"//   {name}: {_literal(port['name'])}, {port['dtype']}{port['shape']}"


def _choices(variants: list[Json], size_count: int) -> Iterator[str]:
    first_step = 0
    for number, variant in enumerate(variants):
        tests = [f"variant == {number % size_count}"] + [
            f'__builtin_cpu_supports("{feature}")'
            for feature in _TESTED_FEATURES
            if feature in variant["features"]
        ]
        condition = " &&\n      ".join(tests)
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
            nodes = ", ".join(f"'{node}'" for node in step["nodes"])
            message = f"node{'s' * (len(step['nodes']) != 1)} {nodes}: {step['failure']}"
            yield f"  case {status}:\n    return {_literal(message)};\n"


def _literal(text: str) -> str:
    """A C string that is safe in a comment too."""
    plain = (string.ascii_letters + string.digits + " _-+.,:;/'()[]=<>").encode()
    escaped = (chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(escaped)}"'
