"""Parses the values of flags: sizes, blocks, pins, and arrays by name."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tenon.errors import InputError
from tenon.options import Dim, Size
from tenon.reports.text import quoted
from tenon.tensors.arrays import Array, by_name, read_arrays

Value = TypeVar("Value")


def as_text(argument: str) -> str:
    """An argument that is no path. What the locale could not decode is read as UTF-8."""
    return argument.encode(errors="surrogateescape").decode(errors="backslashreplace")


def one_size(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not one size, like 128")
    return int(text)


def open_sizes(text: str, example: str) -> list[Size]:
    """Each is a number, or MIN..MAX@TYPICAL with any of its three numbers left out."""
    sizes: list[Size] = []
    for part in re.split("[x,]", text):
        found = re.fullmatch(r"(?:(\d*)\.\.(\d*))?(?:@(\d+))?", part)
        if part.isdecimal():
            sizes.append(int(part))
        elif part and found:
            try:
                sizes.append(Dim(*(int(it) if it else None for it in found.groups())))
            except InputError as error:
                raise ArgumentTypeError(f"'{part}': {error}") from None
        else:
            raise ArgumentTypeError(f"'{text}' is not like {example}")
    return sizes


def block(text: str) -> tuple[int, int]:
    sides = [int(side) if side.isdecimal() else 0 for side in re.split("[x,]", text)]
    if len(sides) != 2 or 0 in sides:
        raise ArgumentTypeError(f"'{text}' is not output by input features, like 16x1")
    return sides[0], sides[1]


def named(parse: Callable[[str], Value], example: str) -> Callable[[str], tuple[str, Value]]:
    """A parser of NAME=VALUE."""

    def parse_pair(text: str) -> tuple[str, Value]:
        name, _, value = text.rpartition("=")
        if not name:
            raise ArgumentTypeError(f"'{text}' is not like {example}")
        return as_text(name), parse(value)

    return parse_pair


def pin(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.+?)\s*=\s*([A-Za-z]\w*(?:\s.*)?)", as_text(text), re.DOTALL)
    if not found:
        raise ArgumentTypeError(f"'{text}' is not like 'fc1=tiled rows=4'")
    return found[1], found[2]


def once_each(flag: str, pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    result: dict[str, Value] = {}
    for name, value in pairs:
        if name in result:
            raise InputError(f"{flag} gives '{name}' twice")
        result[name] = value
    return result


def read_named(flag: str, values: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """Reads NAME=FILE.npy, FILE.npz, or FILE.npy if there is just one name that it can have."""
    pairs: list[tuple[str, Array]] = []
    for value in values:
        name, path = split_named(value)
        content = read_arrays(path)
        if isinstance(content, dict) and name:
            if name not in content:
                raise InputError(f"'{path}' holds {quoted(content)}, but not '{name}'")
            content = content[name]
        if not isinstance(content, dict) and not name and len(names) != 1:
            raise InputError(f"say what '{path}' is for: {flag} NAME={path}")
        pairs += by_name(content, [name] if name else names).items()
    return once_each(flag, pairs)


def split_named(value: str) -> tuple[str, str]:
    """Splits NAME=FILE. Either may hold "=", so this picks the split whose file exists."""
    splits = [
        (as_text(value[:at]), value[at + 1 :]) for at, char in enumerate(value) if char == "="
    ]
    found = (pair for pair in [("", value), *splits] if os.path.exists(pair[1]))
    return next(found, splits[0] if splits else ("", value))
