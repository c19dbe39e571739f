"""`tenon.compare`: times an old side and a new one in turns, and gives a verdict."""

import os
import statistics
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from tenon.checks import check_amount
from tenon.comparison.inputs import alike_inputs
from tenon.comparison.kernel_changes import KernelChange, Rows, moved_kernels
from tenon.comparison.ratios import CONFIDENCE, Ratio, alternate
from tenon.comparison.subject import Subject
from tenon.files import FilePath
from tenon.module import Module
from tenon.reports.progress import Progress, silent
from tenon.reports.text import format_seconds, format_table
from tenon.tensors.arrays import Arrays

Verdict = Literal["faster", "slower", "same", "inconclusive"]


class Side(Protocol):
    def sample(self) -> float: ...
    def profile(self) -> Rows: ...


@dataclass(frozen=True)
class Comparison:
    """`ratio` is the new module's time over the old one's; `low` and `high` bound it."""

    verdict: Verdict
    ratio: float
    low: float
    high: float
    threshold: float
    old_samples: list[float] = field(repr=False)
    new_samples: list[float] = field(repr=False)
    kernels: list[KernelChange]  # those that moved most, if the verdict is "slower"

    @property
    def old_seconds(self) -> float:
        return statistics.median(self.old_samples)

    @property
    def new_seconds(self) -> float:
        return statistics.median(self.new_samples)

    @property
    def interval(self) -> Ratio:
        return Ratio(self.ratio, self.low, self.high)

    def __str__(self) -> str:
        text = (
            f"{self.verdict}: the new module takes {self.interval} the time of the old one\n"
            f"old {format_seconds(self.old_seconds)}, new {format_seconds(self.new_seconds)}; "
            f"{len(self.old_samples)} rounds, {CONFIDENCE:.0%} confidence, "
            f"threshold {self.threshold:.1%}"
        )
        if self.kernels:
            rows = [change.row() for change in self.kernels]
            text += "\n\n" + format_table(["kernels that moved", "old", "new", "nodes"], rows)
        return text

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "confidence": CONFIDENCE,
            "old_seconds": self.old_seconds,
            "new_seconds": self.new_seconds,
            "kernels": [vars(change) for change in self.kernels],
        }


def compare(
    old: Module | FilePath,
    new: Module | FilePath,
    *,
    threshold: float = 0.05,
    max_seconds: float = 30.0,
    threads: int | None = None,
    device: str | None = None,
    inputs: Arrays | None = None,
    context: int | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Times two modules in alternation, until the verdict is clear or `max_seconds` have passed.

    "slower" and "faster" mean a change that is both significant and over `threshold`. "same" means
    that the whole confidence interval is within it. Anything else is "inconclusive". With state,
    each run starts from a seeded one of the length `context`.
    """
    check_amount("threshold", threshold)
    check_amount("max_seconds", max_seconds)
    sides = Subject(), Subject()
    modules = [
        it if isinstance(it, Module) else Module(os.fspath(it), lazy=True) for it in (old, new)
    ]
    shared = alike_inputs(modules, inputs, context)
    for side, module, arrays in zip(sides, (old, new), shared, strict=True):
        if isinstance(module, Module):
            own_device = None if module.device == "cpu" else module.device
            own_threads = module.threads if threads is None else threads
            side.open(module._bytes(), own_threads, device or own_device, arrays)
        else:
            side.open(os.fspath(module), threads, device, arrays)
    return compare_sides(*sides, threshold, max_seconds, progress)


def compare_sides(
    old: Side, new: Side, threshold: float, max_seconds: float, progress: Progress = silent
) -> Comparison:
    limit = 1 + threshold

    def settled(ratio: Ratio) -> bool:
        return ratio.low > limit or ratio.high < 1 / limit or judge(ratio, threshold) == "same"

    rounds = alternate(old.sample, new.sample, settled, max_seconds, progress)
    ratio = rounds.ratio
    verdict = judge(ratio, threshold)
    kernels = moved_kernels(*_profiles(old, new)) if verdict == "slower" else []
    return Comparison(
        verdict, ratio.value, ratio.low, ratio.high, threshold, rounds.first, rounds.second, kernels
    )


def judge(ratio: Ratio, threshold: float) -> Verdict:
    limit = 1 + threshold
    if ratio.low > 1 and ratio.value > limit:
        return "slower"
    if ratio.high < 1 and ratio.value < 1 / limit:
        return "faster"
    return "same" if 1 / limit <= ratio.low and ratio.high <= limit else "inconclusive"


def _profiles(old: Side, new: Side) -> list[Rows]:
    """Each side's least disturbed profile of three."""
    taken = [(old.profile(), new.profile()) for _ in range(3)]
    return [
        min(profiles, key=lambda rows: sum(seconds for _, _, seconds in rows))
        for profiles in zip(*taken, strict=True)
    ]
