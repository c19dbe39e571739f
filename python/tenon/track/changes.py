"""Compares two commits, case by case."""

from dataclasses import dataclass
from typing import Any

from tenon.comparison.sides import Comparison, compare_sides
from tenon.track.build import Build, Builder, Compiled
from tenon.track.figures import regressed
from tenon.track.guards import GuardResult, broken_limits, check_guard, guard_failures
from tenon.track.repository import Commit
from tenon.track.suite import Case


@dataclass(frozen=True)
class CaseChange:
    case: Case
    old: Compiled | None  # None for a new case
    new: Compiled
    timing: Comparison | None

    @property
    def worse_figures(self) -> list[str]:
        if self.old is None:
            return []
        return regressed(self.old.figures, self.new.figures, self.case.threshold)

    def to_json(self) -> dict[str, Any]:
        def side(module: Compiled) -> dict[str, Any]:
            return {key: value for key, value in vars(module).items() if key != "path"}

        return {
            "base": self.old and side(self.old),
            "head": side(self.new),
            "timing": self.timing and self.timing.to_json(),
            "worse_figures": self.worse_figures,
        }


@dataclass(frozen=True)
class Changes:
    base: Commit
    head: Commit
    cases: list[CaseChange]
    guards: list[GuardResult]  # at the head
    failures: list[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": not self.failures,
            "failures": self.failures,
            "base": vars(self.base),
            "head": vars(self.head),
            "cases": {change.case.name: change.to_json() for change in self.cases},
            "guards": [result.to_json() for result in self.guards],
        }


def compare_case(old: Build, new: Build, case: Case, max_seconds: float | None) -> CaseChange:
    """If `max_seconds` is None, only the exact figures are compared."""
    name = case.name
    if not old.defines(name):
        return CaseChange(case, None, new.compiled(name), None)
    timing = None
    if case.timed and max_seconds is not None:
        with old.subject(name) as before, new.subject(name) as after:
            timing = compare_sides(before, after, case.threshold, max_seconds)
    return CaseChange(case, old.compiled(name), new.compiled(name), timing)


def compare_commits(builder: Builder, base: Commit, head: Commit, strict: bool) -> Changes:
    """With `strict`, whatever is inconclusive fails."""
    suite = builder.suite
    with builder.build(base) as old, builder.build(head) as new:
        cases = [
            compare_case(old, new, suite.cases[name], suite.seconds)
            for name in builder.each("Comparing cases", suite.cases)
        ]
        guards = [check_guard(new, guard, suite.seconds) for guard in suite.guards]
        failures = broken_limits(new, suite.cases.values())
    bad = ("slower", "inconclusive") if strict else ("slower",)
    for change in cases:
        name, timing = change.case.name, change.timing
        if "time" in suite.fail_on and timing and timing.verdict in bad:
            failures.append(f"{name} is {timing.verdict}: it takes {timing.interval} the time")
        if "figures" in suite.fail_on and change.worse_figures:
            failures.append(f"{name} is worse in {', '.join(change.worse_figures)}")
    if "guards" in suite.fail_on:
        failures += guard_failures(guards, strict)
    return Changes(base, head, cases, guards, failures)
