"""Prints `torch.compile` with Tenon beside Inductor and eager PyTorch, taking turns.

Inductor freezes its weights too, which is its fastest setting for inference. "error" is the largest
difference from eager PyTorch's outputs, relative to the largest output.
"""

import argparse
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks import turns, zoo
from tenon.reports.text import format_seconds

COLUMNS = "{:<12} {:>7}  {:<9} {:>8} {:>15} {:>8} {:>10}"
HEADER = "model|threads|engine|time|Tenon's speedup|error|first call"
PLAN = turns.Plan(fewest_rounds=9, most_rounds=21, seconds=20, runs=1)
SETTLING_SECONDS = 0.25  # OpenMP's threads may spin for 0.2 s after their last work


def engines_for(name: str) -> dict[str, Callable[[], Sequence[Any]]]:
    import torch
    import torch._inductor.config

    from benchmarks import export

    source = zoo.MODELS[name]
    assert isinstance(source, zoo.Published)
    recipe = getattr(export, source.recipe)(source.repository)
    model = export.Positional(recipe).eval()
    torch.compiler.reset()
    models = {backend: torch.compile(model, backend=backend) for backend in ("tenon", "inductor")}
    models["inductor"] = torch._inductor.config.patch(freezing=True)(models["inductor"].forward)
    models["eager"] = model
    return {engine: partial(it, *recipe.inputs.values()) for engine, it in models.items()}


def sample(run: Callable[[], object], clock: Callable[[], float]) -> float:
    """The median of three runs, after one that warms the caches."""
    time.sleep(SETTLING_SECONDS)
    times = []
    for _ in range(4):
        start = clock()
        run()
        times.append(clock() - start)
    return statistics.median(times[1:])


def measure(name: str, threads: int, clock: Callable[[], float]) -> None:
    import torch

    torch.set_num_threads(threads)
    engines = engines_for(name)
    firsts, outputs = {}, {}
    with torch.no_grad():
        for engine, run in engines.items():
            start = clock()
            outputs[engine] = run()[0]
            firsts[engine] = clock() - start
        samplers = {engine: partial(sample, run, clock) for engine, run in engines.items()}
        samples = turns.run(samplers, peers=[], plan=PLAN)
    for engine, times in samples.items():
        speedup = statistics.median(a / b for a, b in zip(times, samples["tenon"], strict=True))
        error = (outputs[engine] - outputs["eager"]).abs().max() / outputs["eager"].abs().max()
        cells = format_seconds(statistics.median(times)), f"{speedup:.2f}x", f"{error:.1e}"
        print(COLUMNS.format(name, threads, engine, *cells, format_seconds(firsts[engine])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models", nargs="*", default=["resnet50", "bert"], help="of the zoo; default: resnet50 bert"
    )
    add("--threads", type=lambda text: list(map(int, text.split(","))), default="1,2")
    add(
        "--cpu-time",
        action="store_true",
        help="count this process's, for one thread on a busy machine",
    )
    options = parser.parse_args()
    if not importlib.util.find_spec("torch"):
        python = str(zoo.export_python())
        os.execv(python, [python, "-m", "benchmarks.pytorch", *sys.argv[1:]])
    print(COLUMNS.format(*HEADER.split("|")), flush=True)
    for name in options.models:
        for threads in options.threads:
            measure(name, threads, time.process_time if options.cpu_time else time.perf_counter)


if __name__ == "__main__":
    main()
