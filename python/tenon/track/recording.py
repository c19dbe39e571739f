"""Measures one commit, for the history."""

import time

from tenon.track.build import Build, Builder
from tenon.track.guards import GuardResult, broken_limits, check_guard, guard_failures
from tenon.track.history import Result, Run
from tenon.track.machine import this_machine
from tenon.track.repository import Commit
from tenon.track.suite import Case

_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 30


def record(builder: Builder, commit: Commit | None) -> tuple[Run, list[GuardResult]]:
    """With no commit, measures the working tree. An earlier commit may lack some of the cases."""
    suite = builder.suite
    with builder.build(commit) as build:
        known = [name for name in suite.cases if commit is None or build.defines(name)]
        names = known or list(suite.cases)
        results = {
            name: _measure(build, suite.cases[name], suite.seconds)
            for name in builder.each(f"Measuring {build.commit.short}", names)
        }
        guards = [
            check_guard(build, guard, suite.seconds)
            for guard in suite.guards
            if guard.fast in names and guard.slow in names
        ]
        failures = broken_limits(build, [suite.cases[name] for name in names])
    if "guards" in suite.fail_on:
        failures += guard_failures(guards)
    return Run(int(time.time()), build.commit, this_machine(), results, failures), guards


def _measure(build: Build, case: Case, max_seconds: float) -> Result:
    module = build.compiled(case.name)
    samples: list[float] = []
    if case.timed:
        with build.subject(case.name) as subject:
            end = time.monotonic() + max_seconds
            while len(samples) < (_MOST_SAMPLES if time.monotonic() < end else _FEWEST_SAMPLES):
                samples.append(subject.sample())
    return Result(module.producer, module.threads, module.compile_seconds, module.figures, samples)
