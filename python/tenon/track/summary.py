"""What the tracker found, as plain text or as Markdown for a pull request."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from tenon.reports.text import format_seconds, format_table, printable
from tenon.track.bisection import Bisection
from tenon.track.changes import CaseChange, Changes
from tenon.track.figures import FIGURES, describe_changes, format_figure
from tenon.track.guards import GuardResult
from tenon.track.history import Run

Block = str | tuple[Sequence[str], Sequence[Sequence[str]]]
"""A paragraph, or a table's header and rows."""


@dataclass(frozen=True)
class Summary:
    title: str
    blocks: list[Block]

    def text(self) -> str:
        parts = [
            printable(block) if isinstance(block, str) else format_table(*block)
            for block in [self.title, *self.blocks]
        ]
        return "\n\n".join(parts)

    def markdown(self) -> str:
        parts = [
            _escaped(block) if isinstance(block, str) else _markdown_table(*block)
            for block in self.blocks
        ]
        return "\n\n".join([f"### {_escaped(self.title)}", *parts]) + "\n"


def _escaped(text: str) -> str:
    """An underscore inside a word is no markup, and names have many."""
    return re.sub(r"[\\`*\[\]<>|&~$#@!]|\b_|_\b", r"\\\g<0>", printable(text))


def _markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines)


def _checks(guards: Sequence[GuardResult], failures: Sequence[str]) -> list[Block]:
    rows = [(str(result.guard), str(result.speedup), result.verdict) for result in guards]
    table: list[Block] = [(["guard", "measured", "verdict"], rows)] if rows else []
    return [*table, *(f"Failed: {failure}." for failure in failures)]


def of_run(run: Run, guards: Sequence[GuardResult]) -> Summary:
    rows = [
        (
            name,
            format_seconds(statistics.median(result.samples)) if result.samples else "",
            format_seconds(result.compile_seconds),
            *(format_figure(figure, result.figures[figure]) for figure in FIGURES),
        )
        for name, result in run.cases.items()
    ]
    table = (["case", "time", "compile", *FIGURES], rows)
    return Summary(f"{run.commit}, on {run.machine}", [table, *_checks(guards, run.failures)])


def _case_row(change: CaseChange) -> list[str]:
    name, timing = change.case.name, change.timing
    if change.old is None:
        return [name, "", "", "", "new", ""]
    figures = "; ".join(describe_changes(change.old.figures, change.new.figures)) or "unchanged"
    if timing is None:
        return [name, "", "", "", "not timed", figures]
    times = map(format_seconds, (timing.old_seconds, timing.new_seconds))
    return [name, *times, str(timing.interval), timing.verdict, figures]


def of_changes(changes: Changes) -> Summary:
    header = ["case", "base", "head", "head / base", "verdict", "exact figures"]
    blocks: list[Block] = [f"Base: {changes.base}", f"Head: {changes.head}"]
    blocks.append((header, [_case_row(change) for change in changes.cases]))
    moved = [
        (change.case.name, *kernel.row())
        for change in changes.cases
        for kernel in (change.timing.kernels if change.timing else ())
    ]
    if moved:
        blocks.append((["case", "kernels that moved", "base", "head", "nodes"], moved))
    title = "Tenon found a regression" if changes.failures else "Tenon's checks passed"
    return Summary(title, blocks + _checks(changes.guards, changes.failures))


def of_bisection(bisection: Bisection) -> Summary:
    steps = sorted(bisection.steps, key=lambda step: step.commit.depth)
    rows = [(str(step.commit), step.verdict, step.reason.partition("\n")[0]) for step in steps]
    first = bisection.first_bad
    blocks: list[Block] = [
        f"The cause may also be {commit}, which comes just before it and does not build."
        for commit in bisection.untested
    ]
    title = f"The first slow commit is {first.commit.id} ({first.commit.subject})"
    return Summary(title, [*blocks, (["commit", "verdict", "why"], rows)])
