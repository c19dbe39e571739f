"""Fits the machine model to this CPU, and prints it as a row for ir/target/MachineModel.cpp.

    scripts/python -m benchmarks.machine_model znver4

Run it on an idle machine with two cores or more. Each rate comes from a loop that it alone bounds,
at the best of several tries, in cycles of the core's real clock. The rates that are not printed
keep their initial values. Before you keep a row, check with `tenon compare` that it slows no model.
"""

import argparse
import ctypes
import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.peaks import ALIGNMENT, Peaks, built_for_this_cpu

TRIES = 15
FLOAT_BYTES = 4
LEAST_STALL = 1e-3  # cycles a byte; anything less is noise


def best_rate(work: Callable[[], int]) -> float:
    """Of whatever `work` counts, in a second."""
    rates = []
    for _ in range(TRIES):
        start = time.perf_counter()
        count = work()
        rates.append(count / (time.perf_counter() - start))
    return max(rates)


class Probes:
    """The loops of machine_model.c. Every result is per cycle, or in cycles."""

    def __init__(self) -> None:
        self._library = built_for_this_cpu(Path(__file__).with_suffix(".c"))
        self.vector_bytes = self._call("vectorBytes")
        self.hertz = best_rate(lambda: self._call("countCycles", 1_000_000))

    def _call(self, name: str, *arguments: int) -> int:
        function = self._library[name]
        function.restype = ctypes.c_long
        return int(function(*map(ctypes.c_long, arguments)))

    def per_cycle(self, name: str, *arguments: int) -> float:
        return best_rate(lambda: self._call(name, *arguments)) / self.hertz

    def busy_cycles_per_byte(self, size: int) -> float:
        """For a multiply-add loop that goes through `size` bytes over and over."""
        memory = np.full(size + ALIGNMENT, 0, np.uint8)
        start = memory.ctypes.data + -memory.ctypes.data % ALIGNMENT
        rate = self.per_cycle(
            "multiplyThrough", max((1 << 26) // size, 2), start, size // self.vector_bytes
        )
        return 1 / (rate * self.vector_bytes)

    def hand_over_cycles(self, size: int) -> float:
        """For one thread to write `size` bytes, and another to read them."""
        memory = np.full(size + ALIGNMENT, 0, np.uint8)
        start = memory.ctypes.data + -memory.ctypes.data % ALIGNMENT

        def play(player: int) -> int:
            return self._call("handOver", 500, player, start, size // self.vector_bytes)

        with ThreadPoolExecutor(2) as pool:
            return self.hertz / best_rate(lambda: min(pool.map(play, (0, 1))))


def fit(l1_bytes: int, l2_bytes: int) -> dict[str, float]:
    """The rates, by their names in MachineModel.h and in its order."""
    probes, one, two = Probes(), Peaks(threads=1), Peaks(threads=2)
    lanes = probes.vector_bytes // FLOAT_BYTES
    in_l3, in_memory = 4 * l2_bytes, 1 << 30
    unstalled = probes.busy_cycles_per_byte(l1_bytes // 2)

    def bytes_per_stall_cycle(size: int) -> float:
        return 1 / max(probes.busy_cycles_per_byte(size) - unstalled, LEAST_STALL)

    memory = one.bandwidth(in_memory)
    handed = l2_bytes // 4
    handing = probes.hand_over_cycles(handed) - probes.hand_over_cycles(0)
    return {
        "lanes": lanes,
        "fmasPerCycle": one.flops() / (2 * lanes * probes.hertz),
        "loadsPerCycle": probes.per_cycle("loadVectors", 100_000),
        "fmaLatency": 1 / probes.per_cycle("chainFmas", 500_000),
        "copyCyclesPerVector": 1 / probes.per_cycle("copyVectors", 100_000),
        "l2BytesPerStallCycle": bytes_per_stall_cycle(l2_bytes // 2),
        "l3BytesPerStallCycle": bytes_per_stall_cycle(in_l3),
        "l3BytesPerCycle": one.bandwidth(in_l3) / probes.hertz,
        "memoryBytesPerCycle": memory / probes.hertz,
        "memoryScaling": min(max(two.bandwidth(in_memory) / memory - 1, 0), 1),
        "crossCoreBytesPerCycle": handed / handing,
    }


def row(family: str, rates: dict[str, float]) -> str:
    fields = [f'.family = "{family}"']
    fields += [f".{name} = {float(f'{rate:.2g}'):g}" for name, rate in rates.items()]
    return "    {" + ",\n     ".join(fields) + "},"


def cache_bytes(name: str) -> int:
    return int(subprocess.check_output(["getconf", name]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("family", help="LLVM's name of this CPU, which `llc --version` prints")
    family = parser.parse_args().family
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("two cores are needed")
    print(row(family, fit(cache_bytes("LEVEL1_DCACHE_SIZE"), cache_bytes("LEVEL2_CACHE_SIZE"))))


if __name__ == "__main__":
    main()
