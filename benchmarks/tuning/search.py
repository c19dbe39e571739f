"""How many trials XGBoost and random search need to get within 5% of the best known schedule.

Both search the space that ships, from empty records, and neither is told the default. The prior has
seen none of the workloads. Every time is a ratio to the default, measured in alternation with it.
"""

import argparse
import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
from scipy.stats import spearmanr

from benchmarks.synthetic import DENSE, Network, Sparsity
from tenon.options import ModelOptions
from tenon.tuning.results import Trial
from tenon.tuning.session import Search, run_search

WITHIN = 1.05
COLUMNS = "{:22} {:>8} {:>8} {:>7} {:>12} {:>8}"


def matmul(rows: int, inputs: int, outputs: int, sparsity: Sparsity = DENSE) -> onnx.ModelProto:
    network = Network(rows, inputs, sparsity=sparsity)
    network.node("Relu", network.linear("x", inputs, outputs))
    return network.model()


def convolution(
    size: int, inputs: int, outputs: int, window: int, stride: int = 1, groups: int = 1
) -> onnx.ModelProto:
    network = Network(1, inputs, size, size)
    network.convolution("x", inputs, outputs, window, stride, groups)
    return network.model()


WORKLOADS: dict[str, tuple[Callable[[], onnx.ModelProto], str]] = {
    "dense-128x768x768": (lambda: matmul(128, 768, 768), "native"),
    "dense-49x2048x512": (lambda: matmul(49, 2048, 512), "native"),
    "dense-3136x64x256": (lambda: matmul(3136, 64, 256), "native"),
    "conv-28x128x128": (lambda: convolution(28, 128, 128, 3), "native"),
    "conv-28x128x256-s2": (lambda: convolution(28, 128, 256, 3, 2), "native"),
    "conv-112x3x64-7x7": (lambda: convolution(112, 3, 64, 7, 2), "native"),
    "depthwise-28x192": (lambda: convolution(28, 192, 192, 3, 1, 192), "native"),
    "bsr-90-16x1": (lambda: matmul(128, 768, 768, (0.9, (16, 1))), "native"),
    "bsr-80-4x1": (lambda: matmul(128, 768, 768, (0.8, (4, 1))), "native"),
    "bsr-90-1x1": (lambda: matmul(128, 768, 768, (0.9, (1, 1))), "native"),
    "opencl-128x384x384": (lambda: matmul(128, 384, 384), "opencl"),
}


def search(name: str, strategy: str, seed: int, trials: int, threads: int) -> list[Trial]:
    make, target = WORKLOADS[name]
    options: ModelOptions = {"target": target, "threads": threads}
    with tempfile.TemporaryDirectory() as folder:
        records = Path(folder, "records.jsonl")
        plan = Search(
            records, None, trials, seed=seed, strategy=strategy, start="blind", checks=False
        )
        return run_search(make(), plan, options).history


def ratio(trial: Trial) -> float:
    return trial.seconds / trial.default_seconds if trial.seconds and trial.default_seconds else 1e9


def best_known(runs: Sequence[Sequence[Trial]]) -> float:
    """The second lowest ratio, since the lowest is partly luck; 1 if the default is faster."""
    by_schedule = defaultdict(list)
    for trial in (trial for run in runs for trial in run):
        by_schedule[trial.schedule].append(ratio(trial))
    return min(1, sorted(map(statistics.median, by_schedule.values()))[1])


def trials_needed(runs: Sequence[Sequence[Trial]], goal: float) -> tuple[float, bool]:
    """The mean over the runs, and whether it is only a lower bound.

    A run that never got there adds its trials and no success, as if another run had followed it.
    """
    firsts = [next((t.number for t in run if ratio(t) <= goal), None) for run in runs]
    spent = sum(first or len(run) for first, run in zip(firsts, runs, strict=True))
    successes = len(firsts) - firsts.count(None)
    return spent / max(successes, 1), successes == 0


def measure(name: str, options: argparse.Namespace) -> dict[str, float]:
    guided, blind = (
        [search(name, strategy, seed, trials, options.threads) for seed in range(options.seeds)]
        for strategy, trials in [("xgboost", options.trials), ("random", options.random_trials)]
    )
    best = best_known(guided + blind)
    needed = [trials_needed(runs, WITHIN * best) for runs in (guided, blind)]
    # A random search never trains the model, so these predictions are the prior's alone.
    unseen = [trial for run in blind for trial in run if trial.seconds]
    rank = spearmanr([t.predicted_seconds for t in unseen], list(map(ratio, unseen))).statistic
    counts = [f"{'>' * is_bound}{count:.1f}" for count, is_bound in needed]
    share = needed[0][0] / needed[1][0]
    print(
        COLUMNS.format(name, *counts, f"{share:.2f}", f"{rank:.2f}", f"{1 / best:.2f}x"), flush=True
    )
    return {"xgboost": needed[0][0], "random": needed[1][0], "rank": rank, "best": best}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", default=list(WORKLOADS), help=f"some of: {', '.join(WORKLOADS)}")
    add("--seeds", type=int, default=5)
    add("--trials", type=int, default=24, help="of each XGBoost search (default: 24)")
    add("--random-trials", type=int, default=60, help="of each random search (default: 60)")
    add("--threads", type=int, default=2)
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    options = parser.parse_args()
    print(COLUMNS.format("workload", "XGBoost", "random", "share", "correlation", "best"))
    rows = {name: measure(name, options) for name in options.workloads}
    share = statistics.geometric_mean(row["xgboost"] / row["random"] for row in rows.values())
    rank = statistics.mean(row["rank"] for row in rows.values())
    print(COLUMNS.format("mean", "", "", f"{share:.2f}", f"{rank:.2f}", ""))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
