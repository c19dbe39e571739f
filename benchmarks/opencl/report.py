"""The report about a device, as Markdown."""

import json
import platform
from collections import Counter
from dataclasses import dataclass, field

import tenon
from benchmarks.opencl.checks import ALLOWED_ERROR, Check
from benchmarks.opencl.timing import PEERS, Result, Settings
from tenon.reports.text import format_seconds, format_table

KERNELS_SHOWN = 10

METHOD = """\
Each time is the median of rounds in which the engines take turns. A model's includes the transfer
of its input and output, and a lone product's does not. In brackets is a peer's time over Tenon's
best. PyTorch computes in strict float32, through a CUDA graph where it has those, and always with
dense weights. An error is the largest difference from the CPU's result, over its largest value."""


def block(text: str) -> str:
    return "\n".join("    " + line for line in text.splitlines())


@dataclass
class Report:
    settings: Settings
    checks: dict[str, Check] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def wrong(self) -> list[str]:
        """The names of all that failed, or gave another result than the CPU."""
        return [
            *self.failures,
            *(name for name, check in self.checks.items() if check.error > check.allowed),
            *(name for name, it in self.results.items() if own_error(it) > ALLOWED_ERROR),
        ]

    def summary(self) -> str:
        wrong = self.wrong()
        return "\n\n".join(
            [
                f"# Tenon {tenon.__version__} on {self.settings.device.name}",
                f"FAILED: {', '.join(wrong)}." if wrong else "Every result matches the CPU's.",
                "## Kernel families",
                block(self._families()),
                f"## Times, with {self.settings.tuning_seconds:g} s of tuning for each",
                block(self._times()),
                METHOD,
            ]
        )

    def __str__(self) -> str:
        parts = [self.summary()]
        for name, failure in self.failures.items():
            parts += [f"## Failure: {name}", block(failure)]
        for name, result in self.results.items():
            parts += [f"## Details: {name}", block(details(result))]
        machine = f"{platform.platform()}\n{json.dumps(self.settings.device.description, indent=2)}"
        return "\n\n".join([*parts, "## The machine and the device", block(machine)]) + "\n"

    def _families(self) -> str:
        rows = [
            (name, f"{it.error:.1e}", f"{it.allowed:.0e}", " ".join(it.algorithms))
            for name, it in self.checks.items()
        ]
        return format_table(["family", "error", "allowed", "algorithms"], rows)

    def _times(self) -> str:
        engines = "untuned", "tuned", *PEERS
        rows = [
            (name, *(time_of(it, engine) for engine in engines), f"{own_error(it):.1e}")
            for name, it in self.results.items()
        ]
        return format_table(["case", *engines, "error"], rows)


def own_error(result: Result) -> float:
    return max(error for engine, error in result.errors.items() if engine not in PEERS)


def time_of(result: Result, engine: str) -> str:
    if engine not in result.seconds:
        return ""
    seconds = result.seconds[engine]
    best = min(it for name, it in result.seconds.items() if name not in PEERS)
    return format_seconds(seconds) + (f" ({seconds / best:.2f}x)" if engine in PEERS else "")


def details(result: Result) -> str:
    totals: Counter[tuple[str, str]] = Counter()
    for seconds, key, schedule in result.kernels:
        totals[key, schedule] += round(1e9 * seconds)
    slowest = [
        (format_seconds(1e-9 * ns), *names) for names, ns in totals.most_common(KERNELS_SHOWN)
    ]
    return "\n".join(
        [
            *(f"{engine}: {remark}" for engine, remark in result.remarks.items()),
            *(f"{engine}: error {error:.1e}" for engine, error in result.errors.items()),
            format_table(["time", "kernel", "schedule"], slowest),
        ]
    )
