"""Compares one open module with modules that are each compiled for a single size."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import tenon
from benchmarks import turns, zoo
from benchmarks.open_sizes.requests import IMAGE_SIZES, TEXT_SIZES, Request, request_of
from tenon.comparison.ratios import Ratio, paired_ratio
from tenon.reports.charts import Axis, Point, Series, chart
from tenon.reports.text import format_shape

MODELS: dict[str, Sequence[Sequence[int]]] = {
    "minilm-published": TEXT_SIZES,
    "bert-dynamic": TEXT_SIZES,
    "resnet50-dynamic": IMAGE_SIZES,
    "mobilenetv2-dynamic": IMAGE_SIZES,
}


@dataclass(frozen=True)
class Sweep:
    model: str
    speeds: dict[str, Ratio]  # of the open module over the fixed one, by size
    compile_ratio: float  # of the open module's time over the median fixed one's
    size_ratio: float  # of the open module over the ONNX file


def compiled(model: Path, **options: Any) -> tuple[tenon.Module, float]:
    start = time.perf_counter()
    return tenon.compile(model, **options), time.perf_counter() - start


def fastest(module: tenon.Module, request: Request) -> float:
    return module.benchmark(0.02, request, min_samples=1).minimum


def sweep(name: str, threads: int, seconds: float) -> Sweep:
    model = zoo.fetch(name)
    module, open_seconds = compiled(model, threads=threads)
    speeds, fixed_seconds = {}, []
    for size in MODELS[name]:
        request = request_of(size)
        shapes = {port: array.shape for port, array in request.items()}
        fixed, took = compiled(model, threads=threads, shapes=shapes)
        fixed_seconds.append(took)
        samplers = {
            "open": partial(fastest, module, request),
            "fixed": partial(fastest, fixed, request),
        }
        samples = turns.run(samplers, [], turns.Plan(5, 41, seconds / len(MODELS[name]), runs=1))
        speeds[format_shape(size)] = paired_ratio(samples["fixed"], samples["open"], 0.95)
    return Sweep(
        name,
        speeds,
        open_seconds / statistics.median(fixed_seconds),
        len(module._bytes()) / model.stat().st_size,
    )


def plot(title: str, sweeps: list[Sweep]) -> Element:
    """The sweeps must have the same sizes."""
    sizes = list(sweeps[0].speeds)
    series = [
        Series(
            each.model.rpartition("-")[0],
            [
                Point(at, speed.value, str(speed), (speed.low, speed.high))
                for at, speed in enumerate(each.speeds.values())
            ],
        )
        for each in sweeps
    ]
    across = Axis("size of the input", lambda at: sizes[round(at)], ticks=range(len(sizes)))
    return chart(title, series, across, Axis("open speed over fixed speed", from_zero=True))
