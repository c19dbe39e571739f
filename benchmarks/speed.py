"""Prints Tenon beside other engines: each in its own process, taking turns.

A speedup is an engine's time over Tenon's, with its 95% interval, and * marks the fastest peer.
"error" is the largest difference from ONNX Runtime's outputs, relative to the largest output.
"first" runs from loading to the end of the first run. "memory" is the process's peak, with Python.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import onnx

import tenon
from benchmarks import results, turns, zoo
from benchmarks.environments import CACHE
from benchmarks.peers import builds
from benchmarks.results import REFERENCE, TUNED, UNTUNED, Entry, Result
from tenon.comparison.worker import Worker
from tenon.files import write_text
from tenon.reports.progress import Progress, progress_bar
from tenon.reports.text import counted, format_bytes, format_seconds
from tenon.tensors.arrays import Array, by_name, write_arrays
from tenon.tensors.differences import difference
from tenon.track.machine import this_machine

COLUMNS = "{:<19} {:>7}  {:<12} {:>8} {:>6}  {:<19} {:<19} {:>7} {:>8} {:>8}  {}"
HEADER = "model|threads|engine|time|rounds|Tenon's speedup|tuned|error|first|memory|compiling"


def start(engine: str) -> Worker:
    python = builds.python() if engine in builds.PEERS else sys.executable
    return Worker([str(python), "-m", "benchmarks.engines", engine])


def compiled(model: Path, module: Path, keywords: dict[str, Any]) -> builds.Build:
    with start(UNTUNED) as compiler:
        seconds = compiler.call("compile", str(model), str(module), keywords)
        facts = {"compile_seconds": seconds, "compile_memory": compiler.call("peak_memory")}
    return builds.Build(module, facts)


def our_builds(
    model: Path, threads: int, folder: Path, options: argparse.Namespace
) -> dict[str, builds.Build]:
    keywords: Any = {"threads": threads, "target": options.target}
    if model.with_suffix(".npz").exists():
        inputs = by_name(model.with_suffix(".npz"), [])
        keywords["shapes"] = {name: array.shape for name, array in inputs.items()}
    keywords |= options.options
    made = {UNTUNED: compiled(model, folder / f"{model.stem}-{threads}.so", keywords)}
    if options.records or options.tune_seconds:
        keywords["records"] = options.records or str(folder / f"{model.stem}.jsonl")
        if options.tune_seconds:
            tenon.tune(model, seconds=options.tune_seconds, **keywords)
        made[TUNED] = compiled(model, folder / f"{model.stem}-{threads}-tuned.so", keywords)
        made[TUNED].facts["tuning_seconds"] = options.tune_seconds
    return made


def named_sizes(graph: onnx.GraphProto, inputs: dict[str, Array]) -> dict[str, int]:
    return {
        dim.dim_param: size
        for port in graph.input
        if port.name in inputs
        for dim, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=False)
        if dim.dim_param
    }


def write_inputs(model: Path, module: Path, path: Path) -> dict[str, int]:
    """Writes them in the model's order, and returns the sizes of its named dimensions."""
    given = model.with_suffix(".npz")
    arrays = by_name(given, []) if given.exists() else tenon.load(module).sample_inputs()
    graph = onnx.load(model, load_external_data=False).graph
    write_arrays(path, [(p.name, arrays[p.name]) for p in graph.input if p.name in arrays])
    return named_sizes(graph, arrays)


def largest_error(actual: Path, expected: Path) -> float:
    found, wanted = by_name(actual, []), by_name(expected, [])
    return max(difference(name, found[name], wanted[name]).relative_error for name in wanted)


def read_into_cache(path: Path) -> None:
    """So that no engine's first result waits for the disk."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


@contextmanager
def best_times(model: Path, result: Result) -> Iterator[dict[str, float]]:
    """Each peer's best time in any earlier benchmark of this model on this machine."""
    path = CACHE / "best-times" / f"{this_machine().id}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    case = f"{model.resolve()} {model.stat().st_mtime_ns} {result.threads}"
    keys = {
        peer: f"{case} {peer} {entry.version} {entry.build.get('compile_seconds')}"
        for peer in result.peers
        for entry in [result.entries[peer]]
    }
    bests = {peer: known[key] for peer, key in keys.items() if key in known}
    yield bests
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json.dumps(known | {keys[peer]: bests[peer] for peer in bests}, indent=1))


def measure(
    name: str, threads: int, folder: Path, options: argparse.Namespace, progress: Progress
) -> Result:
    model, inputs = zoo.fetch(name, options.exporter), folder / "inputs.npz"
    progress(f"Compiling {name}", 0, 1)
    ours = our_builds(model, threads, folder, options)
    sizes = write_inputs(model, ours[UNTUNED].path, inputs)
    result, workers = Result(model.stem, threads, str(this_machine())), {}

    def enter(engine: str, stack: ExitStack) -> None:
        build = ours.get(engine) or builds.build(
            engine, model, inputs, threads, options.tvm_seconds
        )
        worker = stack.enter_context(start(UNTUNED if engine in ours else engine))
        if engine == REFERENCE:
            worker.call("assume", sizes)
        read_into_cache(build.path)
        outputs = folder / f"{engine}.npz"
        first = worker.call("open", str(build.path), threads, str(inputs), str(outputs))
        workers[engine] = worker
        result.entries[engine] = Entry(worker.call("version"), first, build=build.facts)

    with ExitStack() as stack:
        for engine in [*ours, REFERENCE]:
            enter(engine, stack)
        for engine in dict.fromkeys(options.engine):
            try:
                enter(engine, stack)
            except (tenon.TenonError, zoo.Unavailable) as error:
                result.failures[engine] = str(error)
        samplers = {
            engine: partial(worker.call, "sample", options.sample_seconds)
            for engine, worker in workers.items()
        }
        with best_times(model, result) as bests:
            outcome = turns.fairest_run(samplers, result.peers, options.plan, bests, progress)
        result.runs, result.slowdown = outcome.runs, outcome.slowdown
        for engine, entry in result.entries.items():
            entry.samples = outcome.samples[engine]
            entry.memory = workers[engine].call("peak_memory")
            if engine != REFERENCE:
                entry.error = largest_error(folder / f"{engine}.npz", folder / f"{REFERENCE}.npz")
    return result


def lines(result: Result) -> Iterator[str]:
    def speedup(ours: str, engine: str) -> str:
        if ours not in result.entries or engine in (ours, TUNED):
            return ""
        ratio = result.speedup(ours, engine)
        mark = "*" if engine == result.fastest_peer(ours) else ""
        return f"{ratio.value:.2f}x ({ratio.low:.2f}-{ratio.high:.2f}){mark}"

    for engine, entry in result.entries.items():
        costs = {"compile_seconds": format_seconds, "compile_memory": format_bytes}
        yield COLUMNS.format(
            *(result.model, result.threads, engine),
            *(format_seconds(entry.seconds), len(entry.samples)),
            *(speedup(UNTUNED, engine), speedup(TUNED, engine)),
            "" if entry.error is None else f"{entry.error:.1e}",
            *(format_seconds(entry.first_result), format_bytes(entry.memory)),
            ", ".join(show(entry.build[key]) for key, show in costs.items() if key in entry.build),
        ).rstrip()
    for engine, reason in result.failures.items():
        yield f"  {engine} did not run: {reason}"
    if result.runs > 1 or result.slowdown > turns.TOLERANCE:
        kept = f"the slowest peer was {result.slowdown - 1:.0%} off its best"
        yield f"  In the fairest of {counted(result.runs, 'run')}, {kept}."


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def parse_arguments(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    zoo.add_arguments(parser)
    add = parser.add_argument
    add("--threads", type=lambda text: list(map(positive, text.split(","))), default="1,2")
    add("--engine", choices=builds.PEERS, action="append", default=[], help="add this peer")
    add("--peers", dest="engine", action="store_const", const=builds.PEERS, help="add them all")
    add("--rounds", type=positive, help="default: 21, or as few as 9 if they take over 10 s")
    add("--runs", type=positive, help="at most, while a peer is 10%% off its best; default: 3")
    add("--fast", action="store_true", help="one run of 5 short rounds")
    add("--target", default="native")
    add("--options", type=json.loads, default={}, help="more keywords of tenon.compile, as JSON")
    add("--records", metavar="FILE", help="time Tenon with these tuned schedules too")
    add("--tune-seconds", type=float, metavar="N", help="tune first, for each model and threads")
    add("--tvm-seconds", type=float, default=builds.TVM_SECONDS, metavar="N", help="of its tuning")
    add("--keep", type=Path, metavar="DIR", help="keep the modules there")
    add("--json", metavar="FILE", help="save the results, for benchmarks.report")
    options = parser.parse_args(arguments)
    if "tvm" in options.engine and options.tvm_seconds < (options.tune_seconds or 0):
        parser.error("TVM must tune no shorter than Tenon: raise --tvm-seconds")
    rounds = options.rounds or (5 if options.fast else None)
    runs = options.runs or (1 if options.fast else 3)
    options.plan = turns.Plan(rounds or 9, rounds or 21, 10, runs)
    options.sample_seconds = 0.05 if options.fast else 0.1
    return options


def main() -> int:
    options = parse_arguments()
    print(this_machine())
    print(COLUMNS.format(*HEADER.split("|")), flush=True)
    measured, status = [], 0
    for name in zoo.chosen(options):
        for threads in options.threads:
            try:
                with tempfile.TemporaryDirectory() as scratch, progress_bar() as progress:
                    folder = options.keep or Path(scratch)
                    folder.mkdir(parents=True, exist_ok=True)
                    measured.append(measure(name, threads, folder, options, progress))
                print(*lines(measured[-1]), sep="\n", flush=True)
                if options.json:
                    results.save(options.json, measured)
            except (tenon.TenonError, zoo.Unavailable) as error:
                print(f"{name}: {error}", file=sys.stderr)
                status = 1
                break
    return status


if __name__ == "__main__":
    sys.exit(main())
