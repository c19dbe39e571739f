"""Counts how often `tenon compare` catches a 10% slowdown, and how often it reports a false one.

The slow module does eleven equal matmuls where the other does ten. The noisy neighbour is a
process for each core, which streams through memory in bursts of random length.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import tenon
from benchmarks.synthetic import matmuls


def disturb(parent: int) -> None:
    memory = np.ones(8_000_000, np.float32)
    while os.getppid() == parent:
        end = time.monotonic() + random.uniform(0.01, 0.2)
        while time.monotonic() < end:
            memory *= -1
        time.sleep(random.uniform(0.01, 0.2))


@contextmanager
def neighbours(count: int) -> Iterator[None]:
    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=disturb, args=[os.getpid()]) for _ in range(count)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def trials(old: Path, new: Path, options: argparse.Namespace) -> str:
    start = time.monotonic()
    results = [tenon.compare(old, new, max_seconds=options.seconds) for _ in range(options.trials)]
    verdicts = Counter(result.verdict for result in results)
    return (
        f"{', '.join(f'{count} {verdict}' for verdict, count in verdicts.most_common())}; "
        f"median ratio {statistics.median(result.ratio for result in results):.3f}, "
        f"{(time.monotonic() - start) / options.trials:.1f} s a trial"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30, help="to sample a trial in doubt")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        old, twin, slow = (Path(folder, f"{name}.so") for name in ("old", "twin", "slow"))
        for path, count in ((old, 10), (twin, 10), (slow, 11)):
            tenon.compile(matmuls(64, 256, 256, count), threads=options.threads).save(path)
        for machine, count in (("quiet", 0), ("noisy", len(os.sched_getaffinity(0)))):
            with neighbours(count):
                print(f"{machine}, 10% slower: {trials(old, slow, options)}", flush=True)
                print(f"{machine}, identical:  {trials(old, twin, options)}", flush=True)


if __name__ == "__main__":
    main()
