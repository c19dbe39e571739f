"""What the C header of a statically linked model has if its inputs and outputs are fixed."""

import math
import string
from collections.abc import Iterable

from tenon.deploy.c_text import TEMPLATES, Json, literal, ports_of

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "uint16_t",
    "bfloat16": "uint16_t",
    "bool": "uint8_t",
}


def plain_calls(manifest: Json, prefix: str, messages: Iterable[str]) -> str:
    """`messages` has one for each status from 1, which is empty if no run gives that status."""
    ports = dict(ports_of(manifest["variants"][0]))
    return string.Template((TEMPLATES / "plain_calls.h.in").read_text()).substitute(
        prefix=prefix,
        target=manifest["target"]["name"],
        counts="\n".join(
            f"#define {prefix.upper()}_{name.upper()}_COUNT {math.prod(port['shape'])}"
            for name, port in ports.items()
        ),
        parameters=", ".join(_parameter(name, port) for name, port in ports.items()),
        inputs=", ".join(name for name in ports if name.startswith("input")) or "NULL",
        outputs=", ".join(name for name in ports if name.startswith("output")),
        failures="".join(
            f"  case {status}:\n    return {literal(message)};\n"
            for status, message in enumerate(messages, start=1)
            if message
        ),
    )


def _parameter(name: str, port: Json) -> str:
    element = _C_TYPES.get(port["dtype"], f"{port['dtype']}_t")
    return f"{'const ' if name.startswith('input') else ''}{element} *{name}"
