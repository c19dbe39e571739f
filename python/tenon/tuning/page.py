"""A tuning as one HTML page: its gains, how it converged, and how well times were predicted."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from tenon.reports.charts import Axis, Point, Series, add, chart
from tenon.reports.pages import add_table, new_page, serialize
from tenon.reports.text import format_seconds
from tenon.tuning.results import Trial, Tuning, name_of


def render(tuning: Tuning) -> str:
    page, body = new_page("Tuning")
    for text in [tuning.summary(), *(f"Note: {note}." for note in tuning.notes)]:
        add(body, "p", text)
    if tuning.history:
        add(body, "h2", "Convergence")
        add(body, "p", "The model's expected time, with the best schedules found so far.")
        body.append(_convergence(tuning.history))
    if points := _predictions(tuning.history):
        add(body, "h2", "Predicted against measured time")
        add(body, "p", "Each dot is a candidate, as it was predicted before it was measured.")
        body.append(_scatter(points))
    if tuning.choices:
        add(body, "h2", "The graph")
        add_table(body, *tuning.choices_table())
    if tuning.tasks:
        add(body, "h2", "Tasks")
        add_table(body, *tuning.table())
    if failed := [trial for trial in tuning.history if trial.status != "ok"]:
        add(body, "h2", "Candidates that failed")
        rows = [(name_of(t.key), t.schedule, t.status, t.message) for t in failed]
        add_table(body, ["task", "schedule", "status", "why"], rows)
    return serialize(page)


def _convergence(history: Sequence[Trial]) -> Element:
    start = Point(0, history[0].model_default_seconds, "untuned")
    points = [
        Point(trial.elapsed, trial.model_seconds, f"trial {trial.number}") for trial in history
    ]
    return chart(
        "Convergence",
        [Series("", [start, *points])],
        Axis("seconds of tuning", from_zero=True),
        Axis("time a run", format_seconds),
    )


def _predictions(history: Sequence[Trial]) -> list[Point]:
    return [
        Point(trial.seconds, trial.predicted_seconds, f"{name_of(trial.key)}: {trial.schedule}")
        for trial in history
        if trial.seconds and trial.predicted_seconds
    ]


def _scatter(points: Sequence[Point]) -> Element:
    times = [point.x for point in points]
    ends = [Point(time, time) for time in (min(times), max(times))]
    return chart(
        "Predicted against measured time",
        [Series("candidates", points, joined=False), Series("a perfect prediction", ends)],
        Axis("measured", format_seconds, logarithmic=True),
        Axis("predicted", format_seconds, logarithmic=True),
    )
