"""Times each program in Tenon, untuned and tuned, and in its peers, by turns."""

import argparse
import hashlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

import tenon
from benchmarks import turns
from benchmarks.environments import CACHE, Unavailable, python_with
from benchmarks.peaks import Peaks
from benchmarks.peers import builds
from benchmarks.programs.catalog import PROGRAMS, traced
from benchmarks.programs.serving import turn
from tenon import te
from tenon.reports.text import format_table
from tenon.tensors.arrays import Array
from tenon.track.machine import this_machine

PEERS: dict[str, Callable[[], Path]] = {
    "halide": partial(python_with, "halide", ["halide", "numpy"]),
    "tvm": builds.python,
}
PLAN = turns.Plan(fewest_rounds=5, most_rounds=15, seconds=0.5, runs=1)

Sampler = Callable[[], float]


def tenon_modules(name: str, options: argparse.Namespace) -> dict[str, tenon.Module]:
    *inputs, result = traced(te, te, PROGRAMS[name], te.reduce_axis)
    program = te.function(inputs, [result])
    modules = {"untuned": tenon.compile(program, threads=options.threads)}
    if options.seconds:
        with tempfile.TemporaryDirectory() as folder:
            records = Path(folder, "records.jsonl")
            tenon.tune(program, records, seconds=options.seconds, threads=options.threads)
            modules["tuned"] = tenon.compile(program, records=records, threads=options.threads)
    return modules


def start_peer(
    peer: str, name: str, options: argparse.Namespace, expected: Array, stack: ExitStack
) -> Sampler:
    """Searches unless that is cached, and starts a process that has given the right result."""
    catalog = Path(__file__).with_name("catalog.py").read_text()
    key = repr([catalog, this_machine().cpu, options.threads, options.peer_seconds])
    folder = CACHE / "builds" / peer / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    command = [str(PEERS[peer]()), "-m", f"benchmarks.programs.{peer}_peer"]
    command += [name, str(folder), str(options.threads)]
    builds.cached(folder, folder, [*command, f"--search={options.peer_seconds}"])
    pipe = subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
    requests, replies = process.stdin, process.stdout
    assert requests and replies
    if not replies.readline():
        raise Unavailable("its build does not load")
    if abs(np.load(folder / "result.npy") - expected).max() > 1e-4 * abs(expected).max():
        raise Unavailable("its result is not Tenon's")

    def sample() -> float:
        print(file=requests, flush=True)
        return float(replies.readline())

    return sample


def measure(name: str, options: argparse.Namespace) -> dict[str, float]:
    """Each engine's seconds."""
    arrays, modules = PROGRAMS[name].arrays(), tenon_modules(name, options)
    samplers: dict[str, Sampler] = {
        label: partial(turn, partial(module.run, arrays)) for label, module in modules.items()
    }
    expected = modules["untuned"].run(arrays)[0]
    with ExitStack() as stack:
        for peer in options.peers:
            try:
                samplers[peer] = start_peer(peer, name, options, expected, stack)
            except Unavailable as error:
                print(f"{name}, {peer}: {error}", file=sys.stderr)
        samples = turns.run(samplers, options.peers, PLAN)
    return {engine: statistics.median(times) for engine, times in samples.items()}


def report(results: dict[str, dict[str, float]], options: argparse.Namespace) -> None:
    engines = ["untuned", *(["tuned"] if options.seconds else []), *options.peers]
    multiply_adds = Peaks(options.threads).flops() / 2
    rows, leads = [], []
    for name, seconds in results.items():
        own = seconds.get("tuned", seconds["untuned"])
        rivals = [seconds[peer] for peer in options.peers if peer in seconds]
        leads += [min(rivals) / own] if rivals else []
        times = [f"{1e3 * seconds[it]:.3f}" if it in seconds else "" for it in engines]
        rate = PROGRAMS[name].instructions / own / multiply_adds
        rows.append([name, *times, f"{leads[-1]:.2f}x" if rivals else "", f"{rate:.2f}"])
    header = ["program", *(f"{it} ms" for it in engines), "over the best peer", "of the FMA rate"]
    print(format_table(header, rows))
    if leads:
        print(f"Geometric mean {statistics.geometric_mean(leads):.2f}x, least {min(leads):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20, help="of Tenon's tuning; 0 for none")
    parser.add_argument("--peer-seconds", type=float, default=200, help="of each peer's search")
    options = parser.parse_args()
    report({name: measure(name, options) for name in options.programs}, options)


if __name__ == "__main__":
    main()
