"""The pieces of C that both kinds of a static library's header have."""

import string
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from tenon.errors import InputError
from tenon.manifest import Port

Json: TypeAlias = dict[str, Any]

TEMPLATES = Path(__file__).parents[1] / "share/static"
MAX_RANK = 16  # TENON_STATIC_MAX_RANK

# Those that every compiler can test for. No CPU has them without the rest of its level.
_BUILT_IN = "sse4.1 sse4.2 avx fma avx2 bmi2 avx512f avx512vl avx512bw avx512dq avx512vnni".split()
_DOTS = ["avxvnni", "dotprod", "i8mm"]  # tenon_static_dots.h has a test for each
_TESTS = {name: f'__builtin_cpu_supports("{name}")' for name in _BUILT_IN} | {
    name: f"tenon_static_has_{name}()" for name in _DOTS
}


def sizes_of(manifest: Json) -> list[Json]:
    """Each instruction set has one variant for each size, in the same order. These are one's."""
    variants: list[Json] = manifest["variants"]
    return variants[: len(variants) // len(manifest["target"]["name"].split(","))]


def fill_in(template: str, manifest: Json, prefix: str, **fields: object) -> str:
    sizes = sizes_of(manifest)
    support = (TEMPLATES / "tenon_static.h").read_text()
    if any(name in variant["features"] for variant in manifest["variants"] for name in _DOTS):
        support += "\n" + (TEMPLATES / "tenon_static_dots.h").read_text()
    return string.Template((TEMPLATES / template).read_text()).substitute(
        prefix=prefix,
        PREFIX=prefix.upper(),
        producer=manifest["producer"],
        target=manifest["target"]["name"],
        arch=manifest["target"]["arch"],
        support=support,
        shapes="\n".join(_shapes(sizes)),
        variant_count=len(sizes),
        entries=", ".join(variant["entry"] for variant in manifest["variants"]),
        **fields,
    )


def ports_of(variant: Json) -> Iterator[tuple[str, Json]]:
    """A model's own names need not be identifiers, so tensors are named by position."""
    for role, field in (("input", "inputs"), ("output", "outputs"), ("state", "state")):
        for index, port in enumerate(variant.get(field, ())):
            if not port.get("prepared"):
                yield f"{role}{index}", port


def conditions_of(manifest: Json) -> Iterator[tuple[str, Json]]:
    """Each variant, best first, after the test of whether to run it."""
    size_count = len(sizes_of(manifest))
    for number, variant in enumerate(manifest["variants"]):
        tests = [f"variant == {number % size_count}"] + [
            test for feature, test in _TESTS.items() if feature in variant["features"]
        ]
        yield " &&\n      ".join(tests), variant


def failure_of(step: Json) -> str:
    nodes = ", ".join(f"'{node}'" for node in step["nodes"])
    return f"node{'s' * (len(step['nodes']) != 1)} {nodes}: {step['failure']}"


def literal(text: str) -> str:
    """A C string that is safe in a comment too."""
    plain = (string.ascii_letters + string.digits + " _-+.,:;/'()[]=<>").encode()
    escaped = (chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(escaped)}"'


def listed(items: Iterable[str]) -> str:
    return "{\n        " + ",\n        ".join(items) + "}"


def port_text(port: Port, role: str) -> str:
    """A TenonStaticPort. `role` is "input", "output" or "state"."""
    if len(port.shape) > MAX_RANK:
        raise InputError(
            f"'{port.name}' has {len(port.shape)} axes, and a static library with open sizes"
            f" takes at most {MAX_RANK}; fix the sizes, or compile a module"
        )
    wanted = f"{role} '{port.name}' must have shape ({', '.join(map(str, port.shape))})"
    extents = ", ".join("-1" if isinstance(size, str) else str(size) for size in port.shape)
    fields = ["NULL" if role == "output" else literal(wanted), port.dtype.itemsize, len(port.shape)]
    return f"{{{', '.join(map(str, fields))}, {{{extents or 0}}}}}"


def _shapes(sizes: list[Json]) -> Iterator[str]:
    for number, variant in enumerate(sizes):
        yield f"// Variant {number}"
        for name, port in ports_of(variant):
            extents = [
                literal(size) if isinstance(size, str) else str(size) for size in port["shape"]
            ]
            yield f"//   {name}: {literal(port['name'])}, {port['dtype']}[{', '.join(extents)}]"
