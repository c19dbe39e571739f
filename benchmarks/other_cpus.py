"""Models the default schedules on CPUs that are not at hand. Nothing is timed.

`loops` gives the multiply-adds that the products' hot loops issue in a cycle, as a share of what
the CPU can, both by `llvm-mca`. `threads` gives an even share of the estimated work, over the
busiest thread's. docs/other-cpus.md explains the columns.
"""

import argparse
import functools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tenon
from benchmarks import zoo
from benchmarks.hot_loops import SPILL, accumulating_loops, innermost_loops, modelled_cycles
from benchmarks.report import print_row
from benchmarks.same_code import machine_code
from tenon.compilation import Model, compile_into


class Cpu(NamedTuple):
    """LLVM's model of a CPU may be unlike it in a known way. A second rating allows for that."""

    target: str
    closer_model: str | None = None
    broadcasts_are_loads: bool = False


CPUS = {
    "sapphirerapids": Cpu("x86-64-v4+vnni", closer_model="icelake-server"),
    "znver4": Cpu("x86-64-v4+vnni", broadcasts_are_loads=True),
    "neoverse-n1": Cpu("aarch64+dotprod"),
    "neoverse-v2": Cpu("aarch64+i8mm"),
    "cortex-a76": Cpu("aarch64+dotprod", closer_model="neoverse-n1"),
}
THREADS = [8, 16, 64]
MULTIPLY_ADD = re.compile(r"\b(vfmadd\w+|vpdp\w+|fmla|sdot|smmla) ")

# A loop with fewer multiply-adds is a remainder.
FEWEST_HOT = 8

# A kernel with less of its model's work does not count as the worst.
NOTABLE_SHARE = 0.02

Json = dict[str, Any]


class Rating(NamedTuple):
    kernel: str
    work: float
    efficiency: float


def target_of(cpu: str) -> tenon.Target:
    return tenon.Target(CPUS[cpu].target, cpu=cpu)


def overall(ratings: list[Rating]) -> str:
    if not ratings:
        return ""
    work = sum(each.work for each in ratings)
    return f"{work / sum(each.work / each.efficiency for each in ratings):.0%}"


def worst(ratings: list[Rating]) -> str:
    works: Counter[str] = Counter()
    for each in ratings:
        works[each.kernel] += round(each.work)
    notable = [each for each in ratings if works[each.kernel] >= NOTABLE_SHARE * works.total()]
    found = min(notable, key=lambda each: each.efficiency, default=None)
    return f"{found.efficiency:.0%}, {found.kernel}" if found else ""


def count_in(loop: str) -> int:
    return len(MULTIPLY_ADD.findall(loop))


@functools.cache
def multiply_adds_a_cycle(loop: str, target: str, model: str) -> float:
    return count_in(loop) / modelled_cycles(loop, target, model)


def peak_loop(instruction: str) -> str:
    """Nothing but independent multiply-adds."""
    if instruction.startswith("v"):
        operands = "%zmm31, %zmm30, %zmm{}"
    else:
        operands = "v{}.4s, " + ("v30.4s, v31.4s" if instruction == "fmla" else "v30.16b, v31.16b")
    return 8 * "".join(f" {instruction} {operands.format(each)}\n" for each in range(24))


def share_of_peak(loop: str, cpu: str, corrected: bool = False) -> float:
    target, closer_model, broadcasts_are_loads = CPUS[cpu]
    model = (corrected and closer_model) or cpu
    if corrected and broadcasts_are_loads:
        loop = re.sub(r"v(broadcastss|pbroadcastd) (?=\S*\()", "vmovups ", loop)
    peak = peak_loop(Counter(MULTIPLY_ADD.findall(loop)).most_common(1)[0][0])
    rate, highest = (multiply_adds_a_cycle(each, target, model) for each in (loop, peak))
    # Zen 4's model issues a dot product faster from memory than from a register.
    return min(rate / highest, 1.0)


def is_bound_by_loads(kernel: Json) -> bool:
    """True where each loaded value serves only a few multiply-adds, whatever the schedule."""
    is_one_row = kernel["name"].startswith("matmul_1x")
    return bool(kernel["kind"] == "depthwise" or kernel["sparse"] or is_one_row)


def hot_loops(model: Model, cpu: str) -> Iterator[tuple[Json, list[str]]]:
    """Each product of the manifest and its hot loops, from the most multiply-adds down."""
    with tempfile.TemporaryDirectory() as dump:
        module = tenon.compile(model, target=target_of(cpu), threads=1, dump=dump)
        assembly = "".join(path.read_text() for path in Path(dump).glob("*kernels.s"))
    code = dict(machine_code(assembly))
    for kernel in module.manifest["variants"][0]["kernels"]:
        if kernel["kind"] not in ("matmul", "conv", "depthwise", "attention"):
            continue
        # A depthwise loop stores its results as it goes.
        find = innermost_loops if kernel["kind"] == "depthwise" else accumulating_loops
        loops = [
            it for it in find(code[kernel["name"]].expandtabs(1)) if count_in(it) >= FEWEST_HOT
        ]
        if loops:
            yield kernel, sorted(loops, key=count_in, reverse=True)


def loops_row(model: Model, cpu: str) -> list[str]:
    plain, corrected, bound_by_loads, spilling = [], [], [], set()
    for kernel, loops in hot_loops(model, cpu):
        name, work = kernel["name"], kernel["flops"]
        second = Rating(name, work, share_of_peak(loops[0], cpu, corrected=True))
        if is_bound_by_loads(kernel):
            bound_by_loads.append(second)
        else:
            plain.append(Rating(name, work, share_of_peak(loops[0], cpu)))
            corrected.append(second)
        if any(re.search(SPILL, loop) for loop in loops):
            spilling.add(name)
    spills = ", ".join(sorted(spilling)) or "none"
    return [overall(plain), overall(corrected), worst(corrected), overall(bound_by_loads), spills]


def report_loops(names: list[str], cpus: list[str]) -> None:
    columns = ["Of the peak", "Corrected", "Worst", "Bound by loads", "Spills"]
    print_row(["CPU", "Model", *columns], is_header=True)
    for cpu in cpus:
        for name in names:
            print_row([cpu, name, *loops_row(zoo.fetch(name), cpu)])


def estimates_of(model: Model, cpu: str, threads: int) -> list[Json]:
    """Compiles only as far as the schedules."""

    class Scheduled(Exception):
        pass

    def stop_early(stage: str, done: int, total: int) -> None:
        if stage == "generating":
            raise Scheduled

    with tempfile.TemporaryDirectory() as dump, tempfile.TemporaryFile() as module:
        with suppress(Scheduled):
            compile_into(
                module.fileno(),
                model,
                {"target": target_of(cpu), "threads": threads, "dump": dump},
                stop_early,
            )
        [file] = Path(dump).glob("*estimates.jsonl")
        return [json.loads(line) for line in file.read_text().splitlines()]


def balance_of(estimate: Json, threads: int) -> Rating:
    """The estimate's terms are those of one of the threads that have a task."""
    even = estimate["compute"] + estimate["cache"] + estimate["cross_core"]
    work = even * min(estimate["tasks"], threads)
    return Rating(estimate["kernel"], work, work / threads / (even + estimate["imbalance"]))


def threads_row(model: Model, cpu: str, threads: int) -> list[str]:
    estimates = [each for each in estimates_of(model, cpu, threads) if each["compute"]]
    ratings = [balance_of(each, threads) for each in estimates]
    # As in schedules/model/Costs.cpp, a task must be worth two launches.
    smallest_task = 2 * max(each["launch"] for each in estimates)
    large = [each for each in ratings if each.work >= smallest_task * threads]
    return [overall(large), worst(large), overall(ratings)]


def report_threads(names: list[str], cpus: list[str]) -> None:
    print_row(["CPU", "Model", "Threads", "Large kernels", "Worst", "All kernels"], is_header=True)
    for cpu in cpus:
        for name in names:
            for threads in THREADS:
                print_row([cpu, name, str(threads), *threads_row(zoo.fetch(name), cpu, threads)])


def main() -> None:
    parts = {"loops": report_loops, "threads": report_threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    zoo.add_arguments(parser)
    parser.add_argument("--cpus", nargs="+", choices=CPUS, default=list(CPUS))
    options = parser.parse_args()
    parts[options.part](zoo.chosen(options), options.cpus)


if __name__ == "__main__":
    main()
