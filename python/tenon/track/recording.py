"""Measures one commit, for the history."""

import random
import time
from collections.abc import Callable, Sequence

from tenon.track.build import Build, Builder
from tenon.track.guards import GuardResult, broken_limits, check_guard, guard_failures
from tenon.track.history import Result, Run
from tenon.track.machine import this_machine
from tenon.track.reference import references_for
from tenon.track.repository import Commit
from tenon.track.suite import Case

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 30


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
    facts = module.producer, module.threads, module.compile_seconds, module.figures
    if not case.timed:
        return Result(*facts, samples=[])
    with build.subject(case.name) as subject:
        references = references_for(*subject.placement(), seconds=subject.sample())
        samplers = [subject.sample, *(reference.sample for reference in references)]
        samples, *others = _sample_in_turns(samplers, max_seconds)
    names = [reference.name for reference in references]
    return Result(*facts, samples, dict(zip(names, others, strict=True)), next(iter(names), ""))


def _sample_in_turns(
    samplers: Sequence[Callable[[], float]], max_seconds: float
) -> list[list[float]]:
    """Each round takes one sample from each, in random order."""
    samples: list[list[float]] = [[] for _ in samplers]
    end = time.monotonic() + max_seconds
    while len(samples[0]) < (_MOST_ROUNDS if time.monotonic() < end else _FEWEST_ROUNDS):
        for turn in random.sample(range(len(samplers)), len(samplers)):
            samples[turn].append(samplers[turn]())
    return samples
