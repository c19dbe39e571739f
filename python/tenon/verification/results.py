"""What `tenon.verify` reports."""

from dataclasses import dataclass
from typing import Any

from tenon.reports.text import format_table, printable
from tenon.verification.allowances import Allowed
from tenon.verification.locating import Culprit

# Of more checks than this, such as a decoder's with its caches, only the worst are printed.
_MOST_ROWS = 20


@dataclass(frozen=True)
class Check(Allowed):
    """One output, of one variant."""

    dims: dict[str, int]


@dataclass(frozen=True)
class Verification:
    """True if every output matched. It prints as a table."""

    outputs: list[Check]
    first_difference: Culprit | None = None
    note: str = ""  # why no node could be named

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.outputs)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        shown = self.outputs
        if len(shown) > _MOST_ROWS:
            worst = sorted(shown, key=lambda check: (check.passed, -check.relative_error))
            shown = worst[:_MOST_ROWS]
        rows = [
            (
                " ".join([check.name, *(f"{dim}={size}" for dim, size in check.dims.items())]),
                *(f"{value:.2e}" for value in (check.error, check.relative_error, check.allowed)),
                "ok" if check.passed else f"DIFFERS: {check.detail}",
            )
            for check in shown
        ]
        lines = [format_table(["output", "largest error", "relative", "allowed", "result"], rows)]
        if len(shown) < len(self.outputs):
            lines.append(f"These are the worst {len(shown)} of {len(self.outputs)} checks.")
        lines.append("The outputs match." if self.passed else "The outputs differ.")
        if self.first_difference or self.note:
            lines.append(printable(str(self.first_difference or self.note)))
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "outputs": [check.to_json() | {"passed": check.passed} for check in self.outputs],
            "first_difference": self.first_difference and vars(self.first_difference),
            "note": self.note,
        }
