"""Measures text generation and transcription against peers, and prints Markdown tables."""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from benchmarks import turns
from benchmarks.arguments import add_names
from benchmarks.environments import Unavailable
from benchmarks.language import generation, transcription
from benchmarks.report import print_row

PARTS = ["speed", "accuracy", "deployment", "whisper"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print_row(header, is_header=True)
    for cells in rows:
        print_row(cells)
    print()


def measure(part: str, folder: Path, options: argparse.Namespace) -> None:
    plan, most = turns.Plan(5, 21, options.seconds, runs=1), max(options.threads)
    if part == "speed":
        rows = (generation.speed(folder, threads, plan) for threads in options.threads)
        print_table(generation.SPEED_HEADER, chain.from_iterable(rows))
    elif part == "whisper":
        rows = (transcription.speed(folder, threads, plan) for threads in options.threads)
        print_table(transcription.HEADER, chain.from_iterable(rows))
    else:
        figures = generation.accuracy if part == "accuracy" else generation.deployment
        print_table([part.title(), f"Threads: {most}"], figures(folder, most))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, PARTS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=6, help="for a row; at least 5 rounds")
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            for part in options.names:
                measure(part, Path(folder), options)
    except Unavailable as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
