"""Prints Tenon beside other engines: each in its own process, taking turns.

The speedup is an engine's time over Tenon's, with its 95% interval. "error" is the largest
difference from ONNX Runtime's outputs, relative to the largest output. "first result" runs from
loading to the end of the first run. "memory" is the process's peak, Python's included.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import tenon
from benchmarks import zoo
from benchmarks.engines import ENGINES
from tenon.arrays import by_name, write_arrays
from tenon.differences import difference
from tenon.files import write_text
from tenon.progress import Progress, progress_bar
from tenon.ratios import Ratio, paired_ratio
from tenon.text import format_bytes, format_seconds
from tenon.track.machine import this_machine
from tenon.worker import Worker

REFERENCE = "onnxruntime"
COLUMNS = "{:<19} {:>7}  {:<11} {:>9}  {:<19} {:>7} {:>12} {:>8}  {}"
HEADER = "model", "threads", "engine", "time", "Tenon's speedup", "error", "first result", "memory"


@dataclass
class Row:
    model: str
    threads: int
    engine: str
    first_result: float
    samples: list[float] = field(default_factory=list)
    speedup: Ratio | None = None
    error: float | None = None
    memory: int = 0
    compile_seconds: float | None = None
    compile_memory: int = 0

    def __str__(self) -> str:
        ratio, seconds = self.speedup, self.compile_seconds
        return COLUMNS.format(
            self.model,
            self.threads,
            self.engine,
            format_seconds(statistics.median(self.samples)),
            f"{ratio.value:.2f}x ({ratio.low:.2f}-{ratio.high:.2f})" if ratio else "",
            "" if self.error is None else f"{self.error:.1e}",
            format_seconds(self.first_result),
            format_bytes(self.memory),
            f"{format_seconds(seconds)}, {format_bytes(self.compile_memory)}" if seconds else "",
        ).rstrip()


def start(engine: str) -> Worker:
    return Worker([sys.executable, "-m", "benchmarks.engines", engine])


def compile_options(model: Path, threads: int, folder: Path, options: argparse.Namespace) -> Any:
    """Tunes first, if that was asked for."""
    keywords: Any = {"threads": threads, "target": options.target}
    if model.with_suffix(".npz").exists():
        inputs = by_name(model.with_suffix(".npz"), [])
        keywords["shapes"] = {name: array.shape for name, array in inputs.items()}
    keywords |= options.options
    if options.records or options.tune_seconds:
        keywords["records"] = options.records or str(folder / f"{model.stem}.jsonl")
    if options.tune_seconds:
        tenon.tune(model, seconds=options.tune_seconds, **keywords)
    return keywords


def measure(
    name: str, threads: int, folder: Path, options: argparse.Namespace, progress: Progress
) -> list[Row]:
    model = zoo.fetch(name, options.exporter)
    module = folder / f"{model.stem}-{threads}.so"
    progress(f"Compiling {name}", 0, 1)
    keywords = compile_options(model, threads, folder, options)
    with start("tenon") as compiler:
        compiling = compiler.call("compile", str(model), str(module), keywords)
        compiler_memory = compiler.call("peak_memory")
    inputs = model.with_suffix(".npz")
    if not inputs.exists():
        inputs = folder / "inputs.npz"
        write_arrays(inputs, tenon.load(module).sample_inputs().items())

    rows, workers = {}, {}
    with ExitStack() as stack:
        for engine in dict.fromkeys(["tenon", REFERENCE, *options.engine]):
            workers[engine] = stack.enter_context(start(engine))
            path, outputs = module if engine == "tenon" else model, folder / f"{engine}.npz"
            first = workers[engine].call("open", str(path), threads, str(inputs), str(outputs))
            rows[engine] = Row(model.stem, threads, engine, first)
        for done in range(options.rounds):
            progress(f"Timing {name}", done, options.rounds)
            for engine in random.sample(list(workers), len(workers)):
                rows[engine].samples.append(workers[engine].call("sample", options.sample_seconds))
        for engine, row in rows.items():
            row.memory = workers[engine].call("peak_memory")

    rows["tenon"].compile_seconds, rows["tenon"].compile_memory = compiling, compiler_memory
    for engine, row in rows.items():
        if engine != "tenon":
            row.speedup = paired_ratio(row.samples, rows["tenon"].samples, confidence=0.95)
        if engine != REFERENCE:
            row.error = largest_error(folder / f"{engine}.npz", folder / f"{REFERENCE}.npz")
    return list(rows.values())


def largest_error(actual: Path, expected: Path) -> float:
    found, wanted = by_name(actual, []), by_name(expected, [])
    return max(difference(name, found[name], wanted[name]).relative_error for name in wanted)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    zoo.add_arguments(parser)
    add = parser.add_argument
    add("--threads", type=lambda text: list(map(int, text.split(","))), default="1,2")
    add("--engine", choices=ENGINES, action="append", default=[], help="add this one")
    add("--rounds", type=int, help="default: 15")
    add("--fast", action="store_true", help="5 short rounds")
    add("--target", default="native")
    add("--options", type=json.loads, default={}, help="more keywords of tenon.compile, as JSON")
    add("--records", metavar="FILE", help="tuned schedules")
    add("--tune-seconds", type=float, metavar="N", help="tune first, for each model and threads")
    add("--keep", type=Path, metavar="DIR", help="keep the modules there")
    add("--json", metavar="FILE", help="save the results")
    options = parser.parse_args()
    options.rounds = options.rounds or (5 if options.fast else 15)
    options.sample_seconds = 0.05 if options.fast else 0.25
    return options


def main() -> int:
    options = parse_arguments()
    print(this_machine())
    print(COLUMNS.format(*HEADER, "compiling"), flush=True)
    results, status = [], 0
    for name in zoo.chosen(options):
        for threads in options.threads:
            try:
                with tempfile.TemporaryDirectory() as scratch, progress_bar() as progress:
                    folder = options.keep or Path(scratch)
                    folder.mkdir(parents=True, exist_ok=True)
                    rows = measure(name, threads, folder, options, progress)
            except (tenon.TenonError, zoo.Unavailable) as error:
                print(f"{name}: {error}", file=sys.stderr)
                status = 1
                break
            print(*rows, sep="\n", flush=True)
            results += rows
    if options.json:
        document = {"machine": vars(this_machine()), "rows": list(map(asdict, results))}
        write_text(options.json, json.dumps(document, indent=1))
    return status


if __name__ == "__main__":
    sys.exit(main())
