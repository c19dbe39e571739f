"""Measures what the machine can do at best: arithmetic, and reading memory."""

import ctypes
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

SECONDS, STEPS, ALIGNMENT = 0.05, 1_000_000, 64
LEAST_READ = 1 << 27  # bytes in one call, so that starting threads does not count


def built_for_this_cpu(source: Path) -> ctypes.CDLL:
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    if platform.machine() == "x86_64":
        flags.append("-mprefer-vector-width=512")  # or Clang halves AVX-512's vectors
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/{source.stem}.so"
        subprocess.run(["cc", *flags, source, "-o", built], check=True)
        return ctypes.CDLL(built)


class Peaks:
    def __init__(self, threads: int) -> None:
        library = built_for_this_cpu(Path(__file__).with_suffix(".c"))
        self._multiply_add, self._read_all = library.multiplyAdd, library.readAll
        self._multiply_add.argtypes = [ctypes.c_long]
        self._read_all.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_long]
        self._multiply_add.restype = self._read_all.restype = ctypes.c_long
        self._threads = threads

    def flops(self) -> float:
        """Floating-point operations a second."""
        return self._best_rate(lambda thread: self._multiply_add(STEPS))

    def bandwidth(self, size: int) -> float:
        """Bytes a second, reading that many over and over from wherever they fit."""
        share = max(size // self._threads // ALIGNMENT, 64) * ALIGNMENT
        memory = np.full(share * self._threads + ALIGNMENT, 0, np.uint8)
        start = memory.ctypes.data + -memory.ctypes.data % ALIGNMENT
        passes = max(LEAST_READ // share, 1)
        return self._best_rate(lambda thread: self._read_all(start + thread * share, share, passes))

    def _best_rate(self, work: Callable[[int], int]) -> float:
        rates: list[float] = []
        deadline = time.perf_counter() + SECONDS
        with ThreadPoolExecutor(self._threads) as pool:
            while len(rates) < 3 or time.perf_counter() < deadline:
                start = time.perf_counter()
                others = [pool.submit(work, thread) for thread in range(1, self._threads)]
                done = work(0) + sum(other.result() for other in others)
                rates.append(done / (time.perf_counter() - start))
        return max(rates)
