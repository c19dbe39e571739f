"""Times WebAssembly modules in Node and in headless browsers, and against native ONNX Runtime.

A ratio of steady times comes from rounds in which both sides take turns, and has its 95% interval.
A first run is the first of a new process or browser, against later ones there. Loading includes
the loader's warm-up, so first runs are also given without that.
"""

import argparse
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import tenon
from benchmarks import turns, zoo
from benchmarks.engines import OnnxRuntime, Run
from benchmarks.web.engines import ENGINES, Script, start_script
from tenon.comparison.ratios import paired_ratio
from tenon.reports.text import format_bytes, format_seconds
from tenon.track.machine import this_machine

SAMPLE_SECONDS = 0.1
SETTLING_SECONDS = 3  # a browser that has just started is busy with itself
NO_BASELINE = {"javascript.options.wasm_baselinejit": False}
COLUMNS = "{:<12} {:<11} {:<42} {:<22} {}"

Figure = tuple[str, str, str]  # its name, its value, and the times behind it


@dataclass(frozen=True)
class Site:
    """A compiled model, and the engine that runs it."""

    engine: str
    folder: Path
    seconds: float

    @contextmanager
    def start(self, preferences: Mapping[str, Any] | None = None) -> Iterator[Script]:
        source = Path(__file__).with_name("measure.mjs")
        with start_script(self.engine, source, self.folder, preferences=preferences) as script:
            time.sleep(0 if self.engine == "node" else SETTLING_SECONDS)
            yield script


def sample(script: Script, threads: int, seconds: float = SAMPLE_SECONDS) -> float:
    return float(median(script.call("repeat", threads, ["run"], seconds)[0]))


def ratio(name: str, above: list[float], below: list[float]) -> Figure:
    found = paired_ratio(above, below, confidence=0.95)
    return name, str(found), f"{format_seconds(median(above))} / {format_seconds(median(below))}"


def take_turns(samplers: dict[str, Callable[[], float]], seconds: float) -> turns.Samples:
    for warm_up in samplers.values():
        warm_up()
    return turns.run(samplers, [], turns.Plan(1, 1000, seconds, runs=1))


def steady_figures(site: Site, native: Run) -> Iterator[Figure]:
    samplers = {"native": lambda: median(timeit.repeat(native, number=1, repeat=5))}
    with ExitStack() as stack:
        if site.engine == "firefox-esr":
            optimised = stack.enter_context(site.start(NO_BASELINE))
            optimised.call("open", {"threads": 2})
            samplers["optimised"] = partial(sample, optimised, 2)
        script = stack.enter_context(site.start())
        # Two threads come first, so that their workers start on code of the baseline tier.
        for threads, name in [(2, "two"), (1, "one")]:
            script.call("open", {"threads": threads})
            samplers[name] = partial(sample, script, threads)
        times = take_turns(samplers, 3 * site.seconds)
        yield ratio("one thread / native ONNX Runtime", times["one"], times["native"])
        yield ratio("one thread / two", times["one"], times["two"])
        if "optimised" in times:
            yield ratio("two threads / without the baseline tier", times["two"], times["optimised"])
        for threads in (1, 2):
            pair = script.call("repeat", threads, ["runAsync", "run"], site.seconds)
            yield ratio(f"runAsync / run, threads: {threads}", *pair)


def first_run_figure(site: Site, threads: int, warm_up: bool) -> Figure:
    launches: list[tuple[float, float, float]] = []
    deadline = time.monotonic() + site.seconds
    while not launches or time.monotonic() < deadline:
        with site.start() as script:
            loading, first = script.call("open", {"threads": threads, "warmUp": warm_up})
            sample(script, threads, 0.4)
            launches.append((loading, first, sample(script, threads, 0.2)))
    ratios = sorted(first / later for _, first, later in launches)
    times = [format_seconds(median(column)) for column in zip(*launches, strict=True)]
    return (
        f"first run / later, threads: {threads}{'' if warm_up else ', no warm-up'}",
        f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        "{1} / {2}, after loading for {0}; ".format(*times) + f"launches: {len(launches)}",
    )


def prepare(name: str, target: str, folder: Path) -> tuple[Run, Figure]:
    """Writes the site's files. Gives a native run on one thread, and the size."""
    model = zoo.fetch(name)
    inputs = dict(np.load(model.with_suffix(".npz")))
    module = tenon.compile(model, target=target, threads=2)
    module.save(folder / "model.wasm")
    (folder / "inputs").write_bytes(b"".join(inputs[p.name].tobytes() for p in module.inputs))
    file = (folder / "model.wasm").read_bytes()
    code = file.index(b".tenon.weights")
    size = format_bytes(code + (folder / "tenon.mjs").stat().st_size)
    figure = "code, manifest and loader", size, f"weights: {format_bytes(len(file) - code)}"
    return OnnxRuntime().load(str(model), 1, inputs), figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["resnet18", "mobilenetv2"])
    add("--engine", choices=ENGINES, nargs="+", default=["node", "firefox-esr"])
    add("--target", choices=["wasm32", "wasm32-relaxed"], default="wasm32")
    add("--seconds", type=float, default=6, help="for each figure, roughly (default: 6)")
    options = parser.parse_args()

    def show(*cells: str) -> None:
        print(COLUMNS.format(*cells), flush=True)

    print(this_machine())
    show("model", "engine", "figure", "value", "medians")
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            native, size = prepare(name, options.target, Path(folder))
            show(name, "", *size)
            for engine in options.engine:
                site = Site(engine, Path(folder), options.seconds)
                for figure in steady_figures(site, native):
                    show(name, engine, *figure)
                for threads, warm_up in [(1, True), (2, True), (1, False)]:
                    show(name, engine, *first_run_figure(site, threads, warm_up))


if __name__ == "__main__":
    main()
