"""What one commit must satisfy by itself: the suite's guards, and its cases' limits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tenon.comparison.ratios import Ratio, alternate
from tenon.track.build import Build
from tenon.track.figures import FIGURES, is_worse
from tenon.track.suite import Case, Guard


@dataclass(frozen=True)
class GuardResult:
    guard: Guard
    speedup: Ratio

    @property
    def verdict(self) -> Literal["holds", "fails", "inconclusive"]:
        if self.speedup.high < self.guard.speedup:
            return "fails"
        return "holds" if self.speedup.low >= self.guard.speedup else "inconclusive"

    def to_json(self) -> dict[str, Any]:
        return vars(self.guard) | {"measured": vars(self.speedup), "verdict": self.verdict}


def check_guard(build: Build, guard: Guard, max_seconds: float) -> GuardResult:
    def settled(speedup: Ratio) -> bool:
        return GuardResult(guard, speedup).verdict != "inconclusive"

    with build.subject(guard.fast) as fast, build.subject(guard.slow) as slow:
        return GuardResult(guard, alternate(fast.sample, slow.sample, settled, max_seconds).ratio)


def broken_limits(build: Build, cases: Iterable[Case]) -> list[str]:
    return [
        f"{case.name}: {figure} is {value}, and must be at "
        f"{'least' if FIGURES[figure] else 'most'} {limit}"
        for case in cases
        for figure, limit in case.limits.items()
        if is_worse(figure, value := build.compiled(case.name).figures[figure], limit)
    ]


def guard_failures(results: Iterable[GuardResult], strict: bool = False) -> list[str]:
    """With `strict`, a guard in doubt fails."""
    return [
        f"the guard '{result.guard}' {'fails' if result.verdict == 'fails' else 'is in doubt'}: "
        f"it is {result.speedup}"
        for result in results
        if result.verdict == "fails" or (strict and result.verdict == "inconclusive")
    ]
