"""What a model gains from each budget, and how closely the budget is kept.

Each run starts from empty records. "poor:60" tunes for 60 s with a slow schedule in the place of
every default. The modules are then timed in alternation.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import tenon
from benchmarks import zoo
from tenon.comparison.ratios import paired_ratio
from tenon.reports.text import format_seconds, format_table
from tenon.tuning.session import Search, run_search


def tune(model: Path, run: str, records: Path, threads: int) -> list[str]:
    start, _, seconds = run.rpartition(":")
    records.unlink(missing_ok=True)
    search = Search(records, float(seconds), start="poor" if start else "default")
    began = time.monotonic()
    tuning = run_search(model, search, {"threads": threads})
    took = time.monotonic() - began
    print(f"{model.stem}, {run}:\n{tuning}\n", flush=True)
    return [f"{took:.1f} s", str(tuning.trials), format_seconds(tuning.default_seconds)]


def time_in_alternation(modules: dict[str, tenon.Module], rounds: int) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in modules}
    for _ in range(rounds):
        for name, module in modules.items():
            samples[name].append(module.benchmark(min_time=0.02, min_samples=2).median)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["resnet50", "bert-90-16x1"], help="names or ONNX files")
    add("--runs", nargs="+", default=["60", "900", "poor:60"], metavar="[poor:]SECONDS")
    add("--threads", type=int, default=2)
    add("--rounds", type=int, default=30, help="of the final timing (default: 30)")
    add("--keep", type=Path, metavar="DIR", help="keep the records there")
    add("--time-only", action="store_true", help="time the records that are kept, without tuning")
    options = parser.parse_args()
    if options.time_only and not options.keep:
        parser.error("--time-only needs --keep")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in map(zoo.fetch, options.models):
            modules = {"untuned": tenon.compile(model, threads=options.threads)}
            cells = {run: ["", "", ""] for run in ["untuned", *options.runs]}
            for run in options.runs:
                name = f"{model.stem}-{options.threads}-{run.replace(':', '-')}.jsonl"
                records = (options.keep or Path(scratch)) / name
                if not options.time_only:
                    cells[run] = tune(model, run, records, options.threads)
                modules[run] = tenon.compile(model, threads=options.threads, records=records)
            samples = time_in_alternation(modules, options.rounds)
            best = min(samples.values(), key=statistics.geometric_mean)
            for run, times in samples.items():
                ratio = paired_ratio(times, best, confidence=0.95)
                behind = f"{ratio.value - 1:+.1%} ({ratio.low - 1:+.1%} to {ratio.high - 1:+.1%})"
                result = format_seconds(statistics.median(times))
                rows.append([model.stem, run, *cells[run], result, behind])
    print(
        format_table(["model", "run", "took", "trials", "start", "result", "over the best"], rows)
    )


if __name__ == "__main__":
    main()
