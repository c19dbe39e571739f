"""What tuning reports. Times are in seconds."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tenon.reports.text import counted, format_seconds, format_table


def name_of(key: str) -> str:
    return key.rpartition(".")[0]


@dataclass(frozen=True)
class Task:
    """The kernels of a model that do the same work, and so share a schedule."""

    key: str
    kind: str
    count: int
    flops: int  # of one kernel, without savings from sparsity, Winograd or Strassen
    target: str
    default_schedule: str

    @property
    def name(self) -> str:
        return name_of(self.key)


@dataclass(frozen=True)
class Trial:
    """One candidate, timed in alternation with its task's default."""

    number: int  # from 1, within this call
    elapsed: float  # since the call began
    key: str
    schedule: str
    status: str  # "ok", or "crashed", "hung", "wrong", "untimed" or "unbuildable"
    message: str
    seconds: float | None  # None unless it is "ok"
    default_seconds: float | None
    predicted_seconds: float
    model_seconds: float  # expected of the whole model, with the best schedules so far
    model_default_seconds: float


@dataclass(frozen=True)
class TaskGain:
    """The times are those of one kernel, within the model."""

    key: str
    count: int
    trials: int
    failures: int
    default_schedule: str
    schedule: str
    default_seconds: float
    seconds: float

    @property
    def name(self) -> str:
        return name_of(self.key)

    @property
    def speedup(self) -> float:
        return self.default_seconds / self.seconds


@dataclass(frozen=True)
class GraphChoice:
    """A choice of a pass that tuning has changed. The times are those of one of its places."""

    key: str
    count: int
    default_value: int
    value: int
    default_seconds: float
    seconds: float

    @property
    def name(self) -> str:
        return name_of(self.key)


@dataclass(frozen=True)
class Tuning:
    """It prints as a table. The model's times add up over its variants."""

    records: str
    elapsed: float
    default_seconds: float
    seconds: float
    checked: bool  # whether those two were measured on the whole model, and not added up
    tasks: list[TaskGain] = field(repr=False)  # the costliest first
    history: list[Trial] = field(repr=False)
    notes: list[str]
    choices: list[GraphChoice] = field(default_factory=list, repr=False)

    @property
    def trials(self) -> int:
        return len(self.history)

    @property
    def failures(self) -> int:
        return sum(task.failures for task in self.tasks)

    @property
    def speedup(self) -> float:
        return self.default_seconds / self.seconds if self.seconds else 1.0

    def summary(self) -> str:
        if not self.tasks:
            return "There is no kernel to tune."
        failed = f", of which {self.failures} failed" if self.failures else ""
        return (
            f"{counted(self.trials, 'trial')} in {format_seconds(self.elapsed)}{failed}. "
            f"The model {'takes' if self.checked else 'should take'} "
            f"{format_seconds(self.seconds)}, against {format_seconds(self.default_seconds)} "
            f"untuned: {self.speedup:.2f}x."
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                *(task.name, str(task.count), str(task.trials)),
                *(format_seconds(task.default_seconds), format_seconds(task.seconds)),
                f"{task.speedup:.2f}x",
                "default" if task.schedule == task.default_schedule else task.schedule,
            ]
            for task in self.tasks
        ]
        return ["task", "kernels", "trials", "untuned", "tuned", "gain", "schedule"], rows

    def choices_table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [choice.name, *map(str, (choice.count, choice.default_value, choice.value))]
            for choice in self.choices
        ]
        return ["choice of the graph", "places", "default", "tuned"], rows

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["tasks"] = [asdict(task) | {"speedup": task.speedup} for task in self.tasks]
        return fields | {"trials": self.trials, "failures": self.failures, "speedup": self.speedup}

    def __str__(self) -> str:
        tables = [self.choices_table(), self.table()]
        parts = [format_table(header, rows) + "\n" for header, rows in tables if rows]
        return "\n".join([*parts, self.summary(), *(f"Note: {note}." for note in self.notes)])
