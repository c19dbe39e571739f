"""Stored runs: a folder with one JSON file for each, so that parallel jobs cannot collide."""

import dataclasses
import json
import secrets
import typing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenon.errors import InputError
from tenon.files import explained, read_bytes, write_text
from tenon.track.figures import FIGURES
from tenon.track.machine import Machine
from tenon.track.repository import Commit

FORMAT = 1
_LARGEST = 2**53  # beyond it, JSON does not keep whole numbers


@dataclass(frozen=True)
class Result:
    producer: str
    threads: int
    compile_seconds: float
    figures: dict[str, int]
    samples: list[float]  # seconds a run; none if the case is not timed
    # By name, each reference's seconds in the rounds of `samples`. Unpaired runs have none.
    reference_samples: dict[str, list[float]] = field(default_factory=dict)
    reference: str = ""  # the one that ran on as many threads as the case

    def ratios_to(self, reference: str) -> list[float]:
        pairs = zip(self.samples, self.reference_samples[reference], strict=True)
        return [seconds / max(other, 1e-12) for seconds, other in pairs]


@dataclass(frozen=True)
class Run:
    recorded: int  # seconds since 1970
    commit: Commit
    machine: Machine
    cases: dict[str, Result]
    failures: list[str]

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT} | dataclasses.asdict(self)


def write_run(run: Run, folder: Path) -> Path:
    with explained("make the folder", folder):
        folder.mkdir(parents=True, exist_ok=True)
    moment = datetime.fromtimestamp(run.recorded, UTC)
    path = folder / f"{moment:%Y%m%dT%H%M%SZ}-{run.commit.id[:7]}-{secrets.token_hex(4)}.json"
    write_text(path, json.dumps(run.to_json(), indent=1) + "\n")
    return path


def read_run(path: Path) -> Run:
    try:
        document = json.loads(read_bytes(path))
        if not isinstance(document, dict) or "format" not in document:
            raise ValueError("it has no format version")
        if document["format"] != FORMAT:
            raise InputError(
                f"'{path}' has format {document['format']!r}, and this Tenon reads {FORMAT}"
            )
        run: Run = _convert(Run, document, "run")
        for name, result in run.cases.items():
            if missing := FIGURES.keys() - result.figures.keys():
                raise ValueError(f"case {name!r} lacks {', '.join(sorted(missing))}")
            if any(len(each) != len(result.samples) for each in result.reference_samples.values()):
                raise ValueError(f"case {name!r} lacks a reference's time for each sample")
    except (ValueError, RecursionError) as error:
        raise InputError(f"'{path}' is damaged: {error}") from None
    return run


def history_files(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.json"))


def read_history(folder: Path) -> tuple[list[Run], list[str]]:
    """The runs in the order of their commits, and why any file was skipped."""
    if not folder.is_dir():
        raise InputError(f"there is no history in '{folder}'; make some with `tenon track record`")
    runs, skipped = [], []
    for path in history_files(folder):
        try:
            runs.append(read_run(path))
        except InputError as error:
            skipped.append(str(error))
    runs.sort(key=lambda run: (run.commit.time, run.commit.depth, run.recorded))
    return runs, skipped


def _is_required(member: dataclasses.Field[Any]) -> bool:
    return member.default is member.default_factory is dataclasses.MISSING


def _convert(kind: Any, value: Any, where: str) -> Any:
    """Builds a `kind` from JSON. Unknown fields are ignored, since later versions may add some."""
    origin, parameters = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        fields = [f for f in dataclasses.fields(kind) if f.name in value or _is_required(f)]
        return kind(
            **{f.name: _convert(f.type, value.get(f.name), f"{where}.{f.name}") for f in fields}
        )
    if origin is dict and isinstance(value, dict):
        return {key: _convert(parameters[1], item, f"{where}.{key}") for key, item in value.items()}
    if origin is list and isinstance(value, list):
        return [_convert(parameters[0], item, where) for item in value]
    if kind in (str, bool) and type(value) is kind:
        return value
    if kind in (int, float) and type(value) in (int, kind) and 0 <= value < _LARGEST:
        return value
    raise ValueError(f"{where} is {'missing' if value is None else f'{value!r:.40}'}")
