"""Prints how time grows with the batch and with the count of tokens, against the arithmetic.

The last column is the growth of time over that of the arithmetic, with its 95% interval. Above 1,
the larger input costs more for each operation.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import tenon
from benchmarks import turns, zoo
from benchmarks.arguments import add_names
from tenon.comparison.ratios import paired_ratio
from tenon.reports.text import format_seconds
from tenon.tensors.arrays import Array, by_name

MODELS = ["resnet18", "resnet50", "mobilenetv2", "minilm", "bert"]
COLUMNS = "{:<12} {:>7}  {:<11} {:>8} {:>7} {:>11}  {}"
HEADER = "model|threads|input|time|grew|arithmetic|time over arithmetic"
BASE = "batch 1"


def resized(inputs: dict[str, Array], axis: int, size: int) -> dict[str, Array]:
    """Repeats what is there, so that indices and masks stay valid."""
    return {name: array.take(np.arange(size), axis, mode="wrap") for name, array in inputs.items()}


def cases(inputs: dict[str, Array], batch: int, tokens: int) -> dict[str, dict[str, Array]]:
    found = {BASE: inputs, f"batch {batch}": resized(inputs, 0, batch)}
    if "input_ids" in inputs:
        found[f"{tokens} tokens"] = resized(inputs, 1, tokens)
    return found


def seconds(module: tenon.Module, inputs: dict[str, Array]) -> float:
    return module.benchmark(0.1, inputs, min_samples=1).median


def measure(model: Path, threads: int, options: argparse.Namespace) -> Iterator[list[str]]:
    samplers, flops = {}, {}
    given = by_name(model.with_suffix(".npz"), [])
    for case, inputs in cases(given, options.batch, options.tokens).items():
        shapes = {name: array.shape for name, array in inputs.items()}
        module = tenon.compile(model, threads=threads, shapes=shapes)
        samplers[case] = partial(seconds, module, inputs)
        flops[case] = sum(kernel["flops"] for kernel in module.manifest["variants"][0]["kernels"])
    samples = turns.run(samplers, [], turns.Plan(5, 15, options.seconds, runs=1))
    for case, times in samples.items():
        growth, work = paired_ratio(times, samples[BASE], 0.95), flops[case] / flops[BASE]
        share = f"{growth.value / work:.2f} ({growth.low / work:.2f} to {growth.high / work:.2f})"
        figures = [""] * 3 if case == BASE else [f"{growth.value:.2f}x", f"{work:.2f}x", share]
        yield [case, format_seconds(statistics.median(times)), *figures]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, MODELS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--seconds", type=float, default=5, help="for a model; at least 5 rounds")
    options = parser.parse_args()
    print(COLUMNS.format(*HEADER.split("|")))
    try:
        for name in options.names:
            for threads in options.threads:
                for row in measure(zoo.fetch(f"{name}-dynamic"), threads, options):
                    print(COLUMNS.format(name, threads, *row).rstrip(), flush=True)
    except (tenon.TenonError, zoo.Unavailable) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
