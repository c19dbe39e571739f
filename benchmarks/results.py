"""What `benchmarks.speed` measures, and its JSON file."""

import json
import statistics
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from benchmarks.turns import finishers
from tenon import InputError
from tenon.comparison.ratios import Ratio, paired_ratio
from tenon.files import FilePath, read_bytes, write_text

UNTUNED, TUNED, REFERENCE = "tenon", "tenon-tuned", "onnxruntime"


@dataclass
class Entry:
    """One engine's figures."""

    version: str
    first_result: float
    samples: list[float] = field(default_factory=list)
    error: float | None = None
    memory: int = 0
    build: dict[str, Any] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Result:
    """One model on one count of threads."""

    model: str
    threads: int
    machine: str
    entries: dict[str, Entry] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # why a peer has no entry
    runs: int = 1
    slowdown: float = 1

    @classmethod
    def from_json(cls, found: dict[str, Any]) -> Self:
        entries = {name: Entry(**entry) for name, entry in found["entries"].items()}
        return replace(cls(**found), entries=entries)

    @property
    def ours(self) -> list[str]:
        return [name for name in self.entries if name in (UNTUNED, TUNED)]

    @property
    def peers(self) -> list[str]:
        return [name for name in self.entries if name not in self.ours]

    def speedup(self, engine: str, over: str) -> Ratio:
        """From the rounds that both took part in."""
        theirs, own = self.entries[over].samples, self.entries[engine].samples
        rounds = min(len(theirs), len(own))
        return paired_ratio(theirs[:rounds], own[:rounds], confidence=0.95)

    def fastest_peer(self, against: str) -> str:
        """Of those that stayed in the race, the one that leaves that engine the least speedup."""
        samples = {name: entry.samples for name, entry in self.entries.items()}
        racing = finishers(samples, self.peers)
        return min(racing, key=lambda peer: self.speedup(against, peer).value)


def save(path: FilePath, results: list[Result]) -> None:
    write_text(path, json.dumps({"results": list(map(asdict, results))}, indent=1))


def load(path: FilePath) -> list[Result]:
    try:
        return list(map(Result.from_json, json.loads(read_bytes(path))["results"]))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"'{path}' was not written by `benchmarks.speed --json`") from None
