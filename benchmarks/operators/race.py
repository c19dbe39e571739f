"""Checks one case against ONNX Runtime, and times the two by turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import onnxruntime

import tenon
from benchmarks import turns
from benchmarks.operators.case import Case
from tenon import _runtime
from tenon.comparison.subject import wait_until_idle
from tenon.tensors.arrays import Array
from tenon.tensors.differences import Tolerance, difference

Run = Callable[[], Sequence[Array]]

PLAN = turns.Plan(fewest_rounds=3, most_rounds=7, seconds=0.4, runs=1)
TURN_SECONDS = 0.015

# Its highest level moves convolutions and pools to a blocked layout, which one operator alone may
# not repay. Both levels race, and the faster counts.
LEVELS = {
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
}


@dataclass(frozen=True)
class Result:
    name: str
    tenon: float  # seconds
    onnxruntime: float
    mismatch: str  # how the outputs differ, if they do

    @property
    def ratio(self) -> float:
        return self.tenon / self.onnxruntime


def open_session(model: bytes, level: str, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def mismatch_of(case: Case, actual: Sequence[Array], expected: Sequence[Array]) -> str:
    """Describes the first output that is out of tolerance. Empty if none is."""
    for index, (found, wanted) in enumerate(zip(actual, expected, strict=True)):
        gap = difference(str(index), found, wanted)
        if gap.error > Tolerance(atol=case.atol).allowance(gap, wanted.dtype):
            return f"output {index} has {gap.detail}"
    return ""


def wall_seconds(run: Run) -> float:
    samples, _ = _runtime.measure(run, TURN_SECONDS, 1.5 * TURN_SECONDS, min_samples=1)
    wait_until_idle()
    return statistics.median(samples)


def cpu_seconds(run: Run) -> float:
    """The least of a turn's runs, which other processes disturb far less than they do a clock."""
    samples: list[float] = []
    while sum(samples) < TURN_SECONDS:
        start = time.thread_time()
        run()
        samples.append(time.thread_time() - start)
    return min(samples)


def race(case: Case, threads: int, cpu_time: bool, target: str = "native") -> Result:
    model, inputs = case.build()
    data = model.SerializeToString()
    module = tenon.compile(data, threads=threads, target=target)
    runs: dict[str, Run] = {"tenon": lambda: module.run(inputs)}
    for level in LEVELS:
        runs[level] = partial(open_session(data, level, threads).run, None, inputs)
    mismatch = mismatch_of(case, runs["tenon"](), runs["extended"]())

    clock, typical = (cpu_seconds, min) if cpu_time else (wall_seconds, statistics.median)
    samples = turns.run({name: partial(clock, run) for name, run in runs.items()}, LEVELS, PLAN)
    best = min(typical(samples[level]) for level in LEVELS)
    return Result(case.name, typical(samples["tenon"]), best, mismatch)
