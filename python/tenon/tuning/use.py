"""How a compilation used its records."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from tenon.reports.text import counted, printable
from tenon.tuning.results import name_of


@dataclass(frozen=True)
class Remark:
    """Why some kernels used no record, or one that was measured under other conditions."""

    reason: str
    applied: bool
    keys: list[str]  # one for each kernel

    def __str__(self) -> str:
        names = list(dict.fromkeys(map(name_of, self.keys)))
        listed = ", ".join(names[:3] + ["..."] * (len(names) > 3))
        outcome = "used one all the same" if self.applied else "used none"
        return f"{counted(len(self.keys), 'kernel')} {outcome}: {printable(self.reason)} ({listed})"


@dataclass(frozen=True)
class RecordUse:
    kernels: int  # that have anything to tune
    applied: int
    remarks: list[Remark]
    foreign_workloads: int  # that have records, and are not in this model
    unknown_lines: int  # of a later format

    @classmethod
    def from_native(cls, use: dict[str, Any]) -> Self:
        return cls(remarks=[Remark(*remark) for remark in use.pop("remarks")], **use)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [str(remark) for remark in self.remarks]
        if self.foreign_workloads:
            workloads = counted(self.foreign_workloads, "workload")
            lines.append(f"the records of {workloads} match no kernel of this model")
        if self.unknown_lines:
            lines.append(f"skipped {counted(self.unknown_lines, 'line')} from a newer Tenon")
        total = f"{self.applied} of {counted(self.kernels, 'tunable kernel')} used a record."
        return "\n  ".join([total, *lines])
