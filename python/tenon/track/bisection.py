"""Finds the first slow commit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from tenon.errors import InputError
from tenon.track.build import Build, Builder, BuildError
from tenon.track.changes import compare_case
from tenon.track.guards import broken_limits, check_guard
from tenon.track.repository import Commit
from tenon.track.suite import Case, Guard, Suite

Probe = Callable[[Build], str | None]
"""Says what is wrong with a build, if anything."""


@dataclass(frozen=True)
class Step:
    commit: Commit
    verdict: Literal["good", "bad", "skipped"]
    reason: str = ""


@dataclass(frozen=True)
class Bisection:
    first_bad: Step
    untested: list[Commit]  # earlier commits that did not build, and may be the cause
    steps: list[Step]

    def to_json(self) -> dict[str, Any]:
        return {
            "commit": vars(self.first_bad.commit),
            "reason": self.first_bad.reason,
            "untested": [vars(commit) for commit in self.untested],
            "steps": [vars(step) | {"commit": vars(step.commit)} for step in self.steps],
        }


def bisect(builder: Builder, good: Commit, bad: Commit) -> Bisection:
    repository = builder.repository
    if good.id == bad.id or not repository.precedes(good, bad):
        raise InputError(f"the good commit {good.short} must come before the bad one, {bad.short}")
    with builder.build(good) as baseline:
        with builder.build(bad) as build:
            probe, reason = _first_symptom(builder.suite, baseline, build)
        steps = [Step(good, "good"), Step(bad, "bad", reason)]
        while True:
            first_bad = [step for step in steps if step.verdict == "bad"][-1]
            cleared = [step.commit for step in steps if step.verdict == "good"]
            suspects = repository.suspects(cleared, first_bad.commit)
            tried = {step.commit.id for step in steps}
            name = next((name for name in suspects if name not in tried), None)
            if name is None:
                break
            steps.append(_try(builder, repository.commit(name), probe))
    skipped = [step.commit for step in steps if step.verdict == "skipped"]
    return Bisection(first_bad, [commit for commit in skipped if commit.id in suspects], steps)


def _try(builder: Builder, commit: Commit, probe: Probe) -> Step:
    try:
        with builder.build(commit) as build:
            reason = probe(build)
    except BuildError as error:
        return Step(commit, "skipped", str(error))
    return Step(commit, "bad", reason) if reason else Step(commit, "good")


def _first_symptom(suite: Suite, good: Build, bad: Build) -> tuple[Probe, str]:
    """The search follows one thing that is wrong with `bad` and not with `good`.

    That is the largest slowdown, or else a guard, or else an exact figure.
    """
    cases = [case for case in suite.cases.values() if good.defines(case.name)]
    changes = [compare_case(good, bad, case, suite.seconds) for case in cases]
    slowdowns = {
        change.case.name: change.timing.ratio
        for change in changes
        if change.timing and change.timing.verdict == "slower"
    }
    if slowdowns:
        name, ratio = max(slowdowns.items(), key=lambda item: item[1])
        probe = partial(_slowdown, good, suite.cases[name], suite.seconds, ratio)
        return probe, f"{name} takes {ratio:.3f}x the time"
    probes: list[Probe] = [
        partial(_failed_guard, guard, suite.seconds)
        for guard in suite.guards
        if good.defines(guard.fast) and good.defines(guard.slow)
    ]
    probes += [partial(_broken_limit, case) for case in cases]
    if "figures" in suite.fail_on:
        probes += [partial(_worse_figures, good, case) for case in cases]
    for candidate in probes:
        if (reason := candidate(bad)) and not candidate(good):
            return candidate, reason
    raise InputError(
        f"there is nothing to look for: {bad.commit.short} is no slower than {good.commit.short}, "
        "and passes every check that it does"
    )


def _slowdown(good: Build, case: Case, seconds: float, whole: float, build: Build) -> str | None:
    timing = compare_case(good, build, case, seconds).timing
    assert timing is not None
    # An inconclusive ratio counts as bad if it is nearer to the whole slowdown than to 1.
    nearer_bad = timing.verdict == "inconclusive" and timing.ratio > math.sqrt(whole)
    if timing.verdict == "slower" or nearer_bad:
        return f"{case.name} takes {timing.interval} the time"
    return None


def _failed_guard(guard: Guard, seconds: float, build: Build) -> str | None:
    result = check_guard(build, guard, seconds)
    if result.speedup.value < guard.speedup:
        return f"the guard '{guard}' fails: it is {result.speedup}"
    return None


def _broken_limit(case: Case, build: Build) -> str | None:
    return "; ".join(broken_limits(build, [case])) or None


def _worse_figures(good: Build, case: Case, build: Build) -> str | None:
    worse = compare_case(good, build, case, None).worse_figures
    return f"{case.name} is worse in {', '.join(worse)}" if worse else None
