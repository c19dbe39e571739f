"""The history as one HTML page."""

import itertools
import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from tenon.reports.charts import Axis, Point, Series, add, chart
from tenon.reports.pages import add_table, new_page, serialize
from tenon.reports.text import counted, format_bytes, format_seconds, printable
from tenon.track.figures import FIGURES, describe_changes, format_figure
from tenon.track.history import Run
from tenon.track.trends import Entry, Trend


def render(trends: Sequence[Trend], runs: Sequence[Run], skipped: Sequence[str]) -> str:
    page, body = new_page("Speed by commit")
    add(body, "p", "Dots are medians, and bars the middle half of the samples.")
    add(body, "p", "A dashed line marks a commit where the time changed by more than its noise.")
    for machine, group in itertools.groupby(trends, lambda trend: trend.machine):
        section = add(body, "section", class_="machine")
        own = [run for run in runs if run.machine == machine]
        add(section, "h2", printable(str(machine)))
        add(section, "p", printable(f"Fingerprint {machine.id}, {counted(len(own), 'run')}"))
        for trend in group:
            _add_trend(add(section, "section", class_="case"), trend)
        failed = [(run.commit, failure) for run in own for failure in run.failures]
        if failed:
            add(section, "h3", "Failed checks")
            rows = [(commit.short, commit.subject, failure) for commit, failure in failed]
            add_table(section, ["commit", "message", "failure"], rows)
    if skipped:
        add(body, "h2", "Files that were skipped")
        for problem in skipped:
            add(body, "p", printable(problem))
    return serialize(page)


def _add_trend(section: Element, trend: Trend) -> None:
    add(section, "h3", printable(trend.case))
    add(section, "p", f"Latest: {_describe(trend.entries[-1])}")
    section.append(_chart(trend))
    rows = []
    for index, (before, after) in enumerate(itertools.pairwise(trend.entries), start=1):
        changes = describe_changes(before.figures, after.figures)
        if index in trend.steps:
            changes.insert(0, describe_step(trend.steps[index]))
        if changes:
            rows.append((after.commit.short, after.commit.subject, "; ".join(changes)))
    if rows:
        add_table(section, ["commit", "message", "what changed"], rows)


def describe_step(ratio: float) -> str:
    return f"{ratio:.2f}x slower" if ratio > 1 else f"{1 / ratio:.2f}x faster"


def _describe(entry: Entry) -> str:
    figures = (f"{name} {format_figure(name, entry.figures[name])}" for name in FIGURES)
    time = [f"{format_seconds(entry.seconds)} a run"] if entry.samples else []
    return ", ".join([*time, *figures, f"compiled in {format_seconds(entry.compile_seconds)}"])


def _chart(trend: Trend) -> Element:
    """A case that is not timed shows its module's size."""
    entries = trend.entries
    timed = any(entry.samples for entry in entries)
    points = []
    for index, entry in enumerate(entries):
        tip = f"{printable(str(entry.commit))}\n{_describe(entry)}"
        if not timed:
            points.append(Point(index, entry.figures["module_bytes"], tip))
        elif entry.samples:
            low, high = np.quantile(entry.samples, [0.25, 0.75])
            points.append(Point(index, entry.seconds, tip, (low, high)))
    commits = Axis(
        "commit",
        label=lambda index: printable(entries[int(index)].commit.short),
        ticks=range(0, len(entries), math.ceil(len(entries) / 9)),
    )
    if timed:
        values = Axis("time a run", format_seconds, from_zero=True)
    else:
        values = Axis("module size", format_bytes, from_zero=True)
    marks = [(index, describe_step(ratio)) for index, ratio in trend.steps.items()]
    return chart(printable(trend.case), [Series("", points)], commits, values, marks)
