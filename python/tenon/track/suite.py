"""The suite file: what to build, what to measure, and what counts as a regression."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tenon.files import path_from_text
from tenon.options import ACTIVATIONS, ALGORITHMS, PRECISIONS
from tenon.reports.text import quoted
from tenon.track.figures import FIGURES
from tenon.track.tables import Kind, Table

FORMAT = 1
GATES = ["time", "guards", "figures"]


@dataclass(frozen=True)
class Case:
    """Its paths are relative to the suite file's folder."""

    name: str
    model: str
    records: str | None
    inputs: str | None
    options: dict[str, Any]  # the other keywords of tenon.compile
    context: int | None  # the length of the state that a run starts from
    device: str | None
    timed: bool
    threshold: float
    limits: dict[str, int]  # the worst that each exact figure may be


@dataclass(frozen=True)
class Guard:
    fast: str
    slow: str
    speedup: float

    def __str__(self) -> str:
        return f"{self.fast} is at least {self.speedup:g}x faster than {self.slow}"


@dataclass(frozen=True)
class Suite:
    path: Path
    build: str | None
    python: str | None
    history: Path
    seconds: float
    fail_on: list[str]
    cases: dict[str, Case]
    guards: list[Guard]

    def files(self) -> list[Path]:
        """Those of the working tree that the cases read."""
        named = [(case.model, case.records, case.inputs) for case in self.cases.values()]
        return [self.path.parent / os.path.expanduser(n) for names in named for n in names if n]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_size(value: Any) -> bool:
    if isinstance(value, dict):
        return value.keys() <= {"min", "max", "typical"} and all(map(_is_count, value.values()))
    return _is_count(value)


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\0" not in value


def _is_list(value: Any, accepts: Any) -> bool:
    return isinstance(value, list) and all(map(accepts, value))


_TEXT = Kind("a string", _is_text)
_FLAG = Kind("true or false", lambda value: isinstance(value, bool))
_COUNT = Kind("a whole number", _is_count)
_POSITIVE = Kind("a number above 0", lambda value: _is_number(value) and value > 0)
_SHARE = Kind("a share below 1, such as 0.05", lambda value: _is_number(value) and value < 1)
_NAMES = Kind("a string or a list of them", lambda v: _is_text(v) or _is_list(v, _is_text))
_SHAPE = Kind("a list of sizes, such as [1, 128]", lambda value: _is_list(value, _is_size))
_SIZES = Kind(
    "a size or a list of them, or a table of min, max and typical",
    lambda v: _is_size(v) or _is_list(v, _is_size),
)
_BLOCK = Kind("a block, such as [16, 1]", lambda v: _is_list(v, _is_count) and len(v) == 2)
_GATES = Kind(f"a list out of {quoted(GATES)}", lambda value: _is_list(value, GATES.__contains__))
_SETTINGS = ["format", "build", "python", "history", "seconds", "threshold", "fail_on"]
_CASE_SETTINGS = ["inputs", "context", "device", "timed", "threshold", "limits"]
_TABLE_OPTIONS = {"shapes": _SHAPE, "dims": _SIZES, "algorithms": _FLAG, "schedules": _TEXT}
_PLAIN_OPTIONS = {
    "target": _NAMES,
    "precision": Kind(f"one of {quoted(PRECISIONS)}", PRECISIONS.__contains__),
    "threads": Kind("a whole number above 0", lambda value: _is_count(value) and value > 0),
    "outputs": _NAMES,
    "last_position": _NAMES,
    "start_at": _NAMES,
    "state": Kind(
        '"cache" or a table of outputs by input',
        lambda v: v == "cache" or (isinstance(v, dict) and _is_list([*v.values()], _is_string)),
    ),
    "require_tuned": _FLAG,
    "activations": Kind(f"one of {quoted(ACTIVATIONS)}", ACTIVATIONS.__contains__),
    "disabled_passes": _NAMES,
    "sparse": Kind(
        '"auto", "off" or a table of blocks by weight',
        lambda value: value in ("auto", "off") or isinstance(value, dict),
    ),
}


def read_suite(path: Path) -> Suite:
    top = Table.read(path)
    top.get("format", Kind(f"{FORMAT}, which this Tenon reads", lambda v: v == FORMAT))
    top.allow([*_SETTINGS, "cases", "guards"])
    threshold = top.get("threshold", _SHARE, 0.05)
    listed = top.table("cases")
    if not listed.values:
        top.fail("cases", 'must hold a case: add [cases.NAME], and under it model = "FILE.onnx"')
    cases = {name: _case(name, listed.table(name), threshold) for name in listed.values}
    return Suite(
        path=path,
        build=_for_system(top.get("build", _TEXT)),
        python=_for_system(top.get("python", _TEXT)),
        history=path.parent / path_from_text(top.get("history", _TEXT, "tenon-history")),
        seconds=top.get("seconds", _POSITIVE, 30.0),
        fail_on=top.get("fail_on", _GATES, ["time", "guards"]),
        cases=cases,
        guards=[_guard(table, cases) for table in top.tables("guards")],
    )


def _case(name: str, table: Table, threshold: float) -> Case:
    table.allow(["model", "records", *_TABLE_OPTIONS, *_PLAIN_OPTIONS, *_CASE_SETTINGS])
    options = {key: table.get(key, kind) for key, kind in _PLAIN_OPTIONS.items()}
    table.table("algorithms").allow(ALGORITHMS)
    options |= {key: _each(table, key, kind) for key, kind in _TABLE_OPTIONS.items()}
    if isinstance(options["sparse"], dict):
        options["sparse"] = _each(table, "sparse", _BLOCK)
    table.table("limits").allow(FIGURES)
    return Case(
        name=name,
        model=path_from_text(table.require("model", _TEXT)),
        records=_for_system(table.get("records", _TEXT)),
        inputs=_for_system(table.get("inputs", _TEXT)),
        options={key: value for key, value in options.items() if value},
        context=table.get("context", _COUNT),
        device=table.get("device", _TEXT),
        timed=table.get("timed", _FLAG, True),
        threshold=table.get("threshold", _SHARE, threshold),
        limits=_each(table, "limits", _COUNT),
    )


def _for_system(text: str | None) -> str | None:
    """An optional path or command."""
    return text and path_from_text(text)


def _each(table: Table, key: str, kind: Kind) -> dict[str, Any]:
    inner = table.table(key)
    return {name: inner.get(name, kind) for name in inner.values}


def _guard(table: Table, cases: dict[str, Case]) -> Guard:
    table.allow(["fast", "slow", "speedup"])
    timed = [name for name, case in cases.items() if case.timed]
    case = Kind(f"a case that is timed ({quoted(timed)})", timed.__contains__)
    guard = Guard(
        table.require("fast", case),
        table.require("slow", case),
        table.require("speedup", _POSITIVE),
    )
    if guard.fast == guard.slow:
        table.fail("slow", "must be another case than fast")
    return guard
