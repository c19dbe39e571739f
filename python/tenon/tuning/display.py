"""Shows tuning as it goes, on standard error if that is a terminal."""

import shutil
import sys
import time

from tenon.reports.text import counted, format_seconds, format_table
from tenon.tuning.results import Trial, name_of

_ROWS, _BAR = 8, 24
_INTERVAL = 0.25  # seconds between redraws, which disturb the measurements


class Display:
    """A bar, the gain so far, and the tasks with the most trials. `close` erases them."""

    def __init__(self, seconds: float | None, trials: int | None) -> None:
        self._seconds, self._trials = seconds, trials
        self._start, self._next_drawing, self._height = time.monotonic(), 0.0, 0
        self._latest: Trial | None = None
        self._counts: dict[str, int] = {}
        self._gains: dict[str, float] = {}
        self._failures = 0

    def add(self, trial: Trial) -> None:
        self._latest = trial
        self._counts[trial.key] = self._counts.get(trial.key, 0) + 1
        self._failures += trial.status != "ok"
        if trial.seconds and trial.default_seconds:
            gain = trial.default_seconds / trial.seconds
            self._gains[trial.key] = max(self._gains.get(trial.key, 1), gain)

    def refresh(self, activity: str) -> None:
        if time.monotonic() >= self._next_drawing:
            self._next_drawing = time.monotonic() + _INTERVAL
            self._draw(self._lines(activity))

    def close(self) -> None:
        self._draw([])

    def _lines(self, activity: str) -> list[str]:
        elapsed, done = time.monotonic() - self._start, sum(self._counts.values())
        limits = [(elapsed, self._seconds), (done, self._trials)]
        share = min(max((used / limit for used, limit in limits if limit), default=0), 1)
        bar = ("#" * round(share * _BAR)).ljust(_BAR, "-")
        failed = f", {self._failures} failed" if self._failures else ""
        lines = [
            f"{share:4.0%} [{bar}] {elapsed:.0f} s, {counted(done, 'trial')}{failed}: {activity}"
        ]
        if trial := self._latest:
            lines.append(
                f"model: {format_seconds(trial.model_default_seconds)} untuned, "
                f"about {format_seconds(trial.model_seconds)} now"
            )
            busiest = sorted(self._counts, key=lambda key: -self._counts[key])[:_ROWS]
            rows = [(name_of(k), self._counts[k], f"{self._gains.get(k, 1):.2f}x") for k in busiest]
            lines += format_table(["task", "trials", "best"], rows).splitlines()
        return lines

    def _draw(self, lines: list[str]) -> None:
        if not sys.stderr.isatty():
            return
        size = shutil.get_terminal_size()
        shown = [line[: size.columns - 1] for line in lines[: size.lines - 1]]
        back = f"\x1b[{self._height}F\x1b[J" if self._height else ""
        sys.stderr.write(back + "".join(f"{line}\n" for line in shown))
        sys.stderr.flush()
        self._height = len(shown)
