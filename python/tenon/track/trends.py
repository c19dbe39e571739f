"""Arranges the history as one series for each machine and case."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tenon.track.change_points import change_points
from tenon.track.history import Run
from tenon.track.machine import Machine
from tenon.track.repository import Commit


@dataclass(frozen=True)
class Entry:
    """One commit, with the samples of all its runs and the figures of the latest."""

    commit: Commit
    samples: list[float]
    figures: dict[str, int]
    compile_seconds: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class Trend:
    machine: Machine
    case: str
    entries: list[Entry]

    @cached_property
    def steps(self) -> dict[int, float]:
        """The ratio of the new time to the old, by the index of the entry where it changed."""
        timed = [index for index, entry in enumerate(self.entries) if entry.samples]
        points = change_points([self.entries[index].seconds for index in timed])
        return {timed[point.index]: point.ratio for point in points}

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": vars(self.machine),
            "case": self.case,
            "commits": len(self.entries),
            "change_points": [
                {"commit": vars(self.entries[index].commit), "ratio": ratio}
                for index, ratio in self.steps.items()
            ],
        }


def trends(runs: Iterable[Run]) -> list[Trend]:
    series: dict[Machine, dict[str, dict[str, Entry]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        # Each run on uncommitted changes measured something else.
        key = f"{run.commit.id} {run.recorded if run.commit.dirty else ''}"
        for case, result in run.cases.items():
            entries = series[run.machine][case]
            samples = (entries[key].samples if key in entries else []) + result.samples
            entries[key] = Entry(run.commit, samples, result.figures, result.compile_seconds)
    return [
        Trend(machine, case, list(entries.values()))
        for machine, cases in series.items()
        for case, entries in cases.items()
    ]
