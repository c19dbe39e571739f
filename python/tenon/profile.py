"""The result of `Module.profile`: where a run spends its time."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any

from tenon.reports.text import abridged, counted, format_device, format_seconds, format_table

_NODES_SHOWN = 3


@dataclass(frozen=True)
class Row:
    """A kernel, an elided node, or another use of time: `wait`, `transfer` or `dispatch`."""

    name: str
    kind: str
    nodes: list[str]
    seconds: float
    share: float
    step: int | None = None
    gflops: float | None = None
    gigabytes_per_second: float | None = None
    sparse: bool = False
    tuned: bool = False
    vector_width: int | None = None
    schedule: str = ""
    calls: int | None = None  # how often a run launched the kernel; `seconds` is for them all
    pinned: bool = False

    @property
    def elided(self) -> bool:
        return self.kind == "elided"


@dataclass(frozen=True)
class Span:
    """A stretch of one profiled run. `track` is the thread, or 0 for a device's queue."""

    name: str
    track: int
    start: float
    seconds: float
    step: int | None = None


@dataclass(frozen=True, repr=False)
class Profile:
    """Times are seconds for one run. `total` adds up the rows, and `unprofiled` is a plain run."""

    rows: list[Row]
    total: float
    unprofiled: float
    scaled: bool
    runs: int
    device: str
    threads: int
    spans: list[Span]

    @staticmethod
    def from_json(text: str) -> "Profile":
        """Reads the runtime's report."""
        report = json.loads(text)
        total = sum(row["seconds"] for row in report["rows"])
        rows = [_measured_row(row, total) for row in report["rows"]]
        rows += [Row(node, "elided", [node], 0.0, 0.0) for node in report["elided"]]
        return Profile(
            rows,
            total,
            report["unprofiled"],
            report["scaled"],
            report["runs"],
            report["device"],
            report["threads"],
            [Span(**span) for span in report["spans"]],
        )

    def to_json(self) -> dict[str, Any]:
        """Everything but the spans, which `trace` has."""
        summary = {field.name: getattr(self, field.name) for field in fields(self)}
        del summary["spans"]
        return summary | {"rows": [asdict(row) for row in self.rows]}

    def trace(self) -> dict[str, Any]:
        """One run in the Trace Event format, for Perfetto or chrome://tracing."""
        tracks = [f"thread {number}" for number in range(self.threads)]
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": track, "args": {"name": name}}
            for track, name in enumerate(tracks if self.device == "cpu" else [self.device])
        ]
        for span in self.spans:
            row = None if span.step is None else self.rows[span.step]
            events.append(
                {
                    "ph": "X",
                    "name": span.name,
                    "cat": row.kind if row else "transfer",
                    "pid": 0,
                    "tid": span.track,
                    "ts": span.start * 1e6,
                    "dur": span.seconds * 1e6,
                    "args": {"step": row.step, "nodes": row.nodes} if row else {},
                }
            )
        return {"traceEvents": events, "displayTimeUnit": "ns"}

    def __str__(self) -> str:
        header = ["kernel", "time", "share", "GFLOP/s", "GB/s", "weights", "schedule", "width"]
        where = format_device(self.device, self.threads)
        rows = [row for row in self.rows if not row.elided]
        if elided := [row.name for row in self.rows if row.elided]:
            rows.append(Row("elided", "elided", elided, 0.0, 0.0))
        table = [[*header, "nodes"], *map(_cells, rows)]
        if any(row.calls not in (None, 1) for row in rows):
            calls = ["calls", *("" if row.calls is None else str(row.calls) for row in rows)]
            for cells, count in zip(table, calls, strict=True):
                cells.insert(1, count)
        lines = [
            format_table(table[0], table[1:]),
            f"total {format_seconds(self.total)}, against {format_seconds(self.unprofiled)}"
            f" unprofiled ({counted(self.runs, 'run')} on {where})",
        ]
        if self.scaled:
            lines.append("The kernels are too short for the clock: rows share the unprofiled time.")
        return "\n".join(lines)

    __repr__ = __str__


def _measured_row(row: dict[str, Any], total: float) -> Row:
    seconds = row["seconds"]

    def billions_per_second(key: str) -> float | None:
        return row[key] * row["calls"] / seconds / 1e9 if key in row and seconds > 0 else None

    copied = ("step", "sparse", "tuned", "pinned", "vector_width", "schedule", "calls")
    return Row(
        name=row["name"],
        kind=row.get("kind", "kernel"),
        nodes=row.get("nodes", []),
        seconds=seconds,
        share=seconds / total if total > 0 else 0.0,
        gflops=billions_per_second("flops"),
        gigabytes_per_second=billions_per_second("bytes"),
        **{key: row[key] for key in copied if key in row},
    )


def _cells(row: Row) -> list[str]:
    nodes = abridged(row.nodes, _NODES_SHOWN)
    if row.elided:
        return ["elided", *[""] * 7, nodes]
    timing = [row.name, format_seconds(row.seconds), f"{row.share:.1%}"]
    if row.step is None:
        return [*timing, *[""] * 6]
    return [
        *timing,
        *("" if rate is None else f"{rate:.1f}" for rate in (row.gflops, row.gigabytes_per_second)),
        "sparse" if row.sparse else "dense",
        "pinned" if row.pinned else "tuned" if row.tuned else "default",
        str(row.vector_width or ""),
        nodes,
    ]
