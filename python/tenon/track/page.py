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
from tenon.track.trends import Entry, Step, Trend

_UNPAIRED = (
    "These runs were not timed in turns with the reference, so a change among them may be the "
    "machine's load."
)


def render(trends: Sequence[Trend], runs: Sequence[Run], skipped: Sequence[str]) -> str:
    page, body = new_page("Speed by commit")
    add(body, "p", "Each run is timed in turns with a fixed reference, to cancel the load.")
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
    if trend.series(paired=True):
        section.append(_time_chart(trend, paired=True))
    if trend.series(paired=False):
        add(section, "p", _UNPAIRED, class_="unpaired")
        section.append(_time_chart(trend, paired=False))
    if not any(entry.samples for entry in trend.entries):
        section.append(_size_chart(trend))
    rows = []
    for index, (before, after) in enumerate(itertools.pairwise(trend.entries), start=1):
        changes = [describe_step(s) + caveat(s) for s in trend.steps if s.index == index]
        changes += describe_changes(before.figures, after.figures)
        if changes:
            rows.append((after.commit.short, after.commit.subject, "; ".join(changes)))
    if rows:
        add_table(section, ["commit", "message", "what changed"], rows)


def describe_step(step: Step) -> str:
    return f"{step.ratio:.2f}x slower" if step.ratio > 1 else f"{1 / step.ratio:.2f}x faster"


def caveat(step: Step) -> str:
    return "" if step.paired else " (unpaired)"


def _describe(entry: Entry) -> str:
    figures = (f"{name} {format_figure(name, entry.figures[name])}" for name in FIGURES)
    time = [f"{format_seconds(entry.seconds)} a run"] if entry.samples else []
    return ", ".join([*time, *figures, f"compiled in {format_seconds(entry.compile_seconds)}"])


def _tip(entry: Entry) -> str:
    return f"{printable(str(entry.commit))}\n{_describe(entry)}"


def _commit_axis(entries: Sequence[Entry]) -> Axis:
    return Axis(
        "commit",
        label=lambda index: printable(entries[int(index)].commit.short),
        ticks=range(0, len(entries), math.ceil(len(entries) / 9)),
    )


def _time_chart(trend: Trend, paired: bool) -> Element:
    points = []
    for index, values in trend.series(paired).items():
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        points.append(Point(index, median, _tip(trend.entries[index]), (low, high)))
    if paired:
        times = Axis("time / the reference's time", from_zero=True)
    else:
        times = Axis("time a run", format_seconds, from_zero=True)
    marks = [(step.index, describe_step(step)) for step in trend.steps if step.paired == paired]
    commits = _commit_axis(trend.entries)
    return chart(printable(trend.case), [Series("", points)], commits, times, marks)


def _size_chart(trend: Trend) -> Element:
    """For a case that is not timed."""
    points = [
        Point(index, entry.figures["module_bytes"], _tip(entry))
        for index, entry in enumerate(trend.entries)
    ]
    sizes = Axis("module size", format_bytes, from_zero=True)
    return chart(printable(trend.case), [Series("", points)], _commit_axis(trend.entries), sizes)
