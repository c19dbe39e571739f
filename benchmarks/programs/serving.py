"""A peer is a process in its own environment, which times a turn for each line that it reads."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.programs.catalog import PROGRAMS, Program

TURN_SECONDS = 0.01

Run = Callable[[], Any]


def turn(run: Run, clock: Callable[[], float] = time.perf_counter) -> float:
    """The fastest of a few runs."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < TURN_SECONDS:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def main(
    search: Callable[[Program, Path, int, float], dict[str, Any]],
    load: Callable[[Program, Path, int], Run],
) -> None:
    """`search` fills a folder and gives facts. `load` makes of it a run that gives the result."""
    parser = argparse.ArgumentParser()
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=int)
    parser.add_argument("--search", type=float, metavar="SECONDS")
    options = parser.parse_args()
    program = PROGRAMS[options.program]
    if options.search is not None:
        print(json.dumps(search(program, options.folder, options.threads, options.search)))
        return
    run = load(program, options.folder, options.threads)
    np.save(options.folder / "result.npy", np.from_dlpack(run()))
    print("ready", flush=True)
    for _ in sys.stdin:
        print(turn(run), flush=True)
