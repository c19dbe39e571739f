"""Prints each kernel's distance from the roofline, the largest loss first.

A kernel's floor is the longer of its arithmetic at the measured FMA peak, and its operands at the
measured speed of reading: a buffer as large as the module for matmuls and convolutions, whose
weights come from there, and one as large as the arena for the others. Winograd and Strassen count
the products that they do, so their sums show as loss. So do exponentials, which count as one.
A Winograd convolution counts as one of 3x3 and stride 1, so a strided one's floor is too low.
"""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tenon
from benchmarks import zoo
from benchmarks.peaks import Peaks
from tenon.profile import Profile
from tenon.reports.text import counted, format_seconds, format_table
from tenon.tensors.arrays import by_name

HEADER = "kernel|calls|time|floor|of roof|loss|of run|bound by|schedule"
LARGEST_BUFFER = 1 << 28  # beyond any cache


@dataclass(frozen=True)
class Roofs:
    flops: float
    weights: float  # bytes a second
    arena: float


@dataclass
class Distance:
    """Of all calls of one kernel, or of time spent outside kernels."""

    name: str
    schedule: str = ""
    bound: str = ""
    calls: int = 0
    seconds: float = 0
    floor: float = 0

    @property
    def loss(self) -> float:
        return self.seconds - self.floor


def floor(kernel: dict[str, Any], roofs: Roofs, arena_bytes: int) -> tuple[float, str]:
    """For one of the manifest's kernels: seconds, and what sets them."""
    flops = kernel["flops"]
    if winograd := re.match(r"winograd\b.*\btile=(\d+)", kernel["schedule"]):
        tile = int(winograd[1])
        flops *= (tile + 2) ** 2 / (3 * tile) ** 2
    if kernel["schedule"].startswith("strassen"):
        flops *= 7 / 8
    if kernel["kind"] in ("matmul", "conv"):
        reading = kernel["bytes"] / roofs.weights, "memory"
    else:
        # A gather has its whole table as an operand, and reads little of it.
        reading = min(kernel["bytes"], arena_bytes) / roofs.arena, "cache"
    return max((flops / roofs.flops, "FMA"), reading)


def distances(variant: dict[str, Any], profiles: Sequence[Profile], roofs: Roofs) -> list[Distance]:
    """Each row counts with its best time, as the roofs do."""
    times = defaultdict(list)
    for row in (row for profile in profiles for row in profile.rows if not row.elided):
        times[row.name, row.step].append(row.seconds)
    found: dict[str, Distance] = {}
    for (name, step), seconds in times.items():
        distance = found.setdefault(name, Distance(name))
        distance.calls += 1
        distance.seconds += min(seconds)
        if step is not None:
            kernel = variant["kernels"][step]
            least, distance.bound = floor(kernel, roofs, variant["arena_bytes"])
            distance.floor += least
            distance.schedule = kernel["schedule"]
    return sorted(found.values(), key=lambda distance: -distance.loss)


def cells(each: Distance, total: float) -> list[object]:
    loss = f"{'-' if each.loss < 0 else ''}{format_seconds(abs(each.loss))}"
    return [
        *(each.name, each.calls, format_seconds(each.seconds), format_seconds(each.floor)),
        *(f"{each.floor / (each.seconds or 1):.0%}", loss, f"{each.loss / total:.1%}"),
        *(each.bound, each.schedule),
    ]


def report(model: Path, options: argparse.Namespace) -> str:
    given = model.with_suffix(".npz")
    inputs = by_name(given, []) if given.exists() else {}
    shapes = {name: array.shape for name, array in inputs.items()}
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "model.so")
        compiled = tenon.compile(
            model, threads=options.threads, shapes=shapes, records=options.records
        )
        compiled.save(saved)
        module, size = tenon.load(saved, options.threads), saved.stat().st_size
        variant, peaks = module.manifest["variants"][0], Peaks(options.threads)
        buffers = [min(each, LARGEST_BUFFER) for each in (size, variant["arena_bytes"])]
        profiles, rates = [], []
        for _ in range(options.rounds):
            rates.append([peaks.flops(), *map(peaks.bandwidth, buffers)])
            profiles.append(module.profile(0.2, inputs))
    roofs = Roofs(*map(max, zip(*rates, strict=True)))
    found = distances(variant, profiles, roofs)
    total, least = sum(each.seconds for each in found), sum(each.floor for each in found)
    return (
        f"{model.stem}, {counted(options.threads, 'thread')}: {format_seconds(total)}, "
        f"{least / total:.0%} of the roofline at {roofs.flops / 1e9:.0f} GFLOP/s, "
        f"{roofs.weights / 1e9:.0f} GB/s for weights and {roofs.arena / 1e9:.0f} for the arena\n"
    ) + format_table(HEADER.split("|"), [cells(each, total) for each in found[: options.top]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    zoo.add_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--records", metavar="FILE", help="tuned schedules")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--top", type=int, metavar="N", help="only the largest losses")
    options = parser.parse_args()
    try:
        for name in zoo.chosen(options):
            print(report(zoo.fetch(name, options.exporter), options), end="\n\n", flush=True)
    except (tenon.TenonError, zoo.Unavailable) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
