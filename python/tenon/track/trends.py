"""Arranges the history as one trend for each machine and case, and finds where each one steps."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tenon.track.change_points import PAIRED_NOISE, UNPAIRED_NOISE, change_points
from tenon.track.history import Result, Run
from tenon.track.machine import Machine
from tenon.track.repository import Commit


@dataclass(frozen=True)
class Entry:
    """One commit, with the samples of all its runs and the figures of the latest."""

    commit: Commit
    samples: list[float]  # seconds a run
    ratios: list[float]  # of each paired sample to the reference's time in its round
    unpaired: list[float]  # the samples that were not timed in turns with the trend's reference
    figures: dict[str, int]
    compile_seconds: float

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


@dataclass(frozen=True)
class Step:
    index: int  # of the first entry at the new level
    ratio: float  # the new level over the old
    paired: bool  # whether it was found in the ratios, or in the unpaired times


@dataclass(frozen=True)
class Trend:
    """The ratios and the unpaired times are two series, which are never compared."""

    machine: Machine
    case: str
    reference: str | None
    entries: list[Entry]

    def series(self, paired: bool) -> dict[int, list[float]]:
        """The values by the index of their entry."""
        values = (entry.ratios if paired else entry.unpaired for entry in self.entries)
        return {index: each for index, each in enumerate(values) if each}

    @cached_property
    def steps(self) -> list[Step]:
        return sorted([*self._steps(True), *self._steps(False)], key=lambda step: step.index)

    def _steps(self, paired: bool) -> Iterable[Step]:
        series = self.series(paired)
        indices, medians = list(series), [statistics.median(each) for each in series.values()]
        for point in change_points(medians, PAIRED_NOISE if paired else UNPAIRED_NOISE):
            before, after = indices[point.index - 1], indices[point.index]
            # Where both commits have ratios as well, those are the better evidence.
            if paired or not (self.entries[before].ratios and self.entries[after].ratios):
                yield Step(after, point.ratio, paired)

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": vars(self.machine),
            "case": self.case,
            "reference": self.reference,
            "commits": len(self.entries),
            "change_points": [
                {
                    "commit": vars(self.entries[step.index].commit),
                    "ratio": step.ratio,
                    "paired": step.paired,
                }
                for step in self.steps
            ],
        }


def trends(runs: Iterable[Run]) -> list[Trend]:
    """`runs` are in the order of their commits."""
    grouped: dict[Machine, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for case in run.cases:
            grouped[run.machine][case].append(run)
    return [
        _trend(machine, case, own)
        for machine, cases in grouped.items()
        for case, own in cases.items()
    ]


def _trend(machine: Machine, case: str, runs: Sequence[Run]) -> Trend:
    reference = _common_reference([run.cases[case] for run in runs])
    by_commit: dict[tuple[str, int], list[Run]] = defaultdict(list)
    for run in runs:
        # Each run on uncommitted changes measured something else.
        by_commit[run.commit.id, run.recorded if run.commit.dirty else 0].append(run)
    entries = [
        _entry(own[-1].commit, [run.cases[case] for run in own], reference)
        for own in by_commit.values()
    ]
    return Trend(machine, case, reference, entries)


def _common_reference(results: Sequence[Result]) -> str | None:
    """The one that the most runs were timed with. Of several, the one that suited the most."""
    timed = Counter(name for result in results for name in result.reference_samples)
    suited = Counter(result.reference for result in results)
    return max(timed, key=lambda name: (timed[name], suited[name]), default=None)


def _entry(commit: Commit, results: Sequence[Result], reference: str | None) -> Entry:
    entry = Entry(commit, [], [], [], results[-1].figures, results[-1].compile_seconds)
    for result in results:
        entry.samples.extend(result.samples)
        if reference in result.reference_samples:
            entry.ratios.extend(result.ratios_to(reference))
        else:
            entry.unpaired.extend(result.samples)
    return entry
