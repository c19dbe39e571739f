"""Reads a TOML file's tables, and names a mistake by its key and its line."""

import difflib
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

from tenon.errors import InputError
from tenon.files import read_text

Keys = tuple[str | int, ...]


@dataclass(frozen=True)
class Kind:
    description: str
    accepts: Callable[[Any], bool]


@dataclass(frozen=True)
class Table:
    path: Path
    text: str
    keys: Keys  # that lead to it from the top of the file
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path)
        try:
            return cls(path, text, (), tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            problem, _, place = str(error).rpartition(" (at ")
            lines = text.rstrip("\n").split("\n")
            at_line = place.startswith("line ")
            line = min(int(place[5:].partition(",")[0]), len(lines)) if at_line else len(lines)
            raise InputError(
                f"{path}:{line}: this is not valid TOML ({problem}): {lines[line - 1].strip()!r}"
            ) from None

    def allow(self, known: Iterable[str]) -> None:
        known = list(known)
        for key in self.values:
            if key not in known:
                close = difflib.get_close_matches(key.lower(), known, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"there are {', '.join(known)}"
                self.fail(key, f"is not a known key; {hint}")

    def get(self, key: str, kind: Kind, default: Any = None) -> Any:
        if key in self.values and not kind.accepts(self.values[key]):
            self.fail(key, f"must be {kind.description}, not {self.values[key]!r}")
        return self.values.get(key, default)

    def require(self, key: str, kind: Kind) -> Any:
        if key not in self.values:
            self.fail(key, f"is missing; it must be {kind.description}")
        return self.get(key, kind)

    def table(self, key: str) -> "Table":
        values = self.get(key, Kind("a table", lambda value: isinstance(value, dict)), {})
        return Table(self.path, self.text, (*self.keys, key), values)

    def tables(self, key: str) -> list["Table"]:
        def accepts(value: Any) -> bool:
            return isinstance(value, list) and all(isinstance(item, dict) for item in value)

        items = self.get(key, Kind(f"tables that each start with [[{key}]]", accepts), [])
        return [
            Table(self.path, self.text, (*self.keys, key, index), values)
            for index, values in enumerate(items)
        ]

    def fail(self, key: str, problem: str) -> NoReturn:
        keys = (*self.keys, key)
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)[1:]
        line = _line_of(self.text, keys if key in self.values else self.keys)
        raise InputError(f"{self.path}:{line}: {name} {problem}")


def _line_of(text: str, keys: Keys) -> int:
    """tomllib keeps no positions, so this parses more and more lines until the key appears."""
    lines = text.split("\n")
    start = 1  # of the statement that is being read
    for end in range(1, len(lines) + 1):
        try:
            value: Any = tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            continue
        try:
            for key in keys:
                value = value[key]
        except LookupError:
            start = end + 1
        else:
            return start
    return 1
