"""Models the default schedules on CPUs that are not at hand. Nothing is timed.

`loops` gives the multiply-adds that the products' hot loops issue in a cycle, as a share of what
the CPU can, both by `llvm-mca`. `threads` gives an even share of the estimated work, over the
busiest thread's. Each figure is for a whole model, and then for its worst kernel of any size.
"""

import argparse
import functools
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import tenon
from benchmarks import zoo
from benchmarks.hot_loops import SPILL, accumulating_loops, modelled_cycles
from benchmarks.report import print_row
from benchmarks.same_code import machine_code

TARGETS = {
    "sapphirerapids": "x86-64-v4+vnni",
    "znver4": "x86-64-v4+vnni",
    "neoverse-n1": "aarch64+dotprod",
    "neoverse-v2": "aarch64+i8mm",
    "cortex-a76": "aarch64+dotprod",
}
THREADS = [8, 16, 64]
MULTIPLY_ADD = r"vfmadd\w+ |fmla "

# A kernel with less of its model's work does not count as the worst.
NOTABLE_SHARE = 0.02


class Rating(NamedTuple):
    kernel: str
    work: float
    efficiency: float


@contextmanager
def dumped(name: str, cpu: str, threads: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        target = tenon.Target(TARGETS[cpu], cpu=cpu)
        tenon.compile(zoo.fetch(name), target=target, threads=threads, dump=folder)
        yield Path(folder)


def summary(ratings: list[Rating]) -> list[str]:
    work = sum(each.work for each in ratings)
    whole = work / sum(each.work / each.efficiency for each in ratings)
    works = {each.kernel: 0.0 for each in ratings}
    for each in ratings:
        works[each.kernel] += each.work
    notable = [each for each in ratings if works[each.kernel] >= NOTABLE_SHARE * work]
    worst = min(notable, key=lambda each: each.efficiency)
    return [f"{whole:.0%}", f"{worst.efficiency:.0%}", worst.kernel]


@functools.cache
def multiply_adds_a_cycle(loop: str, cpu: str) -> float:
    return len(re.findall(MULTIPLY_ADD, loop)) / modelled_cycles(loop, TARGETS[cpu], cpu)


def peak_of(cpu: str) -> float:
    """That of a loop of nothing but independent multiply-adds."""
    is_arm = TARGETS[cpu].startswith("aarch64")
    line = " fmla v{}.4s, v30.4s, v31.4s\n" if is_arm else " vfmadd231ps %zmm31, %zmm30, %zmm{}\n"
    return multiply_adds_a_cycle("".join(map(line.format, range(24))), cpu)


def hot_loops(dump: Path) -> Iterator[tuple[dict[str, Any], str]]:
    """Each product of the manifest, and its loop with the most multiply-adds."""
    code = dict(machine_code("".join(path.read_text() for path in dump.glob("*kernels.s"))))
    [manifest] = dump.glob("*manifest.json")
    for kernel in json.loads(manifest.read_text())["variants"][0]["kernels"]:
        loops = [
            it for it in accumulating_loops(code[kernel["name"]]) if re.search(MULTIPLY_ADD, it)
        ]
        if loops and kernel["kind"] in ("matmul", "conv", "attention"):
            yield kernel, max(loops, key=lambda loop: len(re.findall(MULTIPLY_ADD, loop)))


def report_loops(names: list[str], cpus: list[str]) -> None:
    print_row(["CPU", "Model", "Of the peak", "Worst", "Kernel", "Spills"], is_header=True)
    for cpu in cpus:
        for name in names:
            with dumped(name, cpu, threads=1) as dump:
                found = list(hot_loops(dump))
            ratings = [
                Rating(it["name"], it["flops"], multiply_adds_a_cycle(loop, cpu) / peak_of(cpu))
                for it, loop in found
            ]
            spilling = {kernel["name"] for kernel, loop in found if re.search(SPILL, loop)}
            print_row([cpu, name, *summary(ratings), ", ".join(sorted(spilling)) or "none"])


def balance_of(estimate: dict[str, Any], threads: int) -> Rating:
    """The estimate's terms are those of one of the threads that have a task."""
    even = estimate["compute"] + estimate["cache"] + estimate["cross_core"]
    work = even * min(estimate["tasks"], threads)
    return Rating(estimate["kernel"], work, work / threads / (even + estimate["imbalance"]))


def report_threads(names: list[str], cpus: list[str]) -> None:
    print_row(["CPU", "Model", "Threads", "Balance", "Worst", "Kernel"], is_header=True)
    for cpu in cpus:
        for name in names:
            for threads in THREADS:
                with dumped(name, cpu, threads) as dump:
                    [file] = dump.glob("*estimates.jsonl")
                    estimates = map(json.loads, file.read_text().splitlines())
                ratings = [balance_of(each, threads) for each in estimates if each["compute"]]
                print_row([cpu, name, str(threads), *summary(ratings)])


def main() -> None:
    parts = {"loops": report_loops, "threads": report_threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    zoo.add_arguments(parser)
    parser.add_argument("--cpus", nargs="+", choices=TARGETS, default=list(TARGETS))
    options = parser.parse_args()
    parts[options.part](zoo.chosen(options), options.cpus)


if __name__ == "__main__":
    main()
