"""Measures one commit, for the history."""

import time
from collections.abc import Sequence

from tenon.track.build import Build, Builder, RemoteSubject
from tenon.track.guards import GuardResult, broken_limits, check_guard, guard_failures
from tenon.track.history import Result, Run
from tenon.track.machine import this_machine
from tenon.track.reference import Reference, references_for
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
        references = references_for(*subject.placement())
        samples, reference_samples = _sample_in_turns(subject, references, max_seconds)
    return Result(*facts, samples, reference_samples, references[0].name if references else "")


def _sample_in_turns(
    subject: RemoteSubject, references: Sequence[Reference], max_seconds: float
) -> tuple[list[float], dict[str, list[float]]]:
    """Each round takes a sample of the case, and then one of each reference."""
    samples: list[float] = []
    reference_samples: dict[str, list[float]] = {reference.name: [] for reference in references}
    end = time.monotonic() + max_seconds
    while len(samples) < (_MOST_ROUNDS if time.monotonic() < end else _FEWEST_ROUNDS):
        samples.append(subject.sample())
        for reference in references:
            reference_samples[reference.name].append(reference.sample(min(samples)))
    return samples, reference_samples
