"""Formats figures and tables for people."""

import re
from collections.abc import Iterable, Sequence

_MOST_NAMES = 8
_FIGURE = re.compile(r"[-+]?\d[\d.,]*(e[-+]\d+)? ?(%|x|[mµn]?s|[kMG]?B)?|inf|")


def _scaled(value: float, units: Sequence[tuple[float, str]]) -> str:
    size, unit = next((pair for pair in units if value >= pair[0] * 0.9995), units[-1])
    scaled = value / size
    return f"{scaled:.3g} {unit}" if scaled < 999.5 else f"{scaled:.0f} {unit}"


def format_seconds(seconds: float) -> str:
    return _scaled(seconds, [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")])


def format_bytes(count: float) -> str:
    return _scaled(count, [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")])


def format_shape(shape: Sequence[int | str]) -> str:
    has_names = any(isinstance(extent, str) for extent in shape)
    return (" x " if has_names else "x").join(map(str, shape)) or "scalar"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def abridged(names: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def quoted(names: Iterable[str]) -> str:
    """A list for a message. A long one is cut short."""
    return abridged([f"'{name}'" for name in names], _MOST_NAMES) or "none"


def format_device(device: str, threads: int) -> str:
    """Where a module ran: on so many threads, or on an OpenCL device."""
    return counted(threads, "thread") if device == "cpu" else device


def printable(text: str) -> str:
    """A name from a file, with control characters escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, with figures to the right."""
    body = [[printable(str(cell)) for cell in row] for row in rows]
    columns = []
    for title, *cells in zip(header, *body, strict=True):
        width = max(map(len, [title, *cells]))
        align = str.rjust if all(map(_FIGURE.fullmatch, cells)) else str.ljust
        columns.append([align(cell, width) for cell in [title, *cells]])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
