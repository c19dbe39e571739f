"""Halide: the fastest schedule of its three autoschedulers, and of Adams2019's random variants."""

import itertools
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import halide as hl
import numpy as np

from benchmarks.programs import serving
from benchmarks.programs.catalog import Program

FUNCTIONS = SimpleNamespace(abs=hl.abs, exp=hl.exp, minimum=hl.min)
COMBINERS = {
    "sum": (0.0, lambda a, b: a + b),
    "max": (-np.inf, hl.max),
    "min": (np.inf, hl.min),
}

FINALISTS, FINAL_ROUNDS = 8, 9

Choice = tuple[str, dict[str, str]]


class RowMajor:
    """Halide lists the innermost dimension first."""

    def __init__(self, array: Any) -> None:
        self.input = hl.ImageParam(hl.Float(32), array.ndim)
        self.input.set(hl.Buffer(array))
        fix_shape(self.input, array.shape)

    def __getitem__(self, key: Any) -> Any:
        return self.input[list(key)[::-1] if isinstance(key, tuple) else [key]]


def fix_shape(buffer: Any, shape: tuple[int, ...]) -> None:
    """The other engines know their extents and strides too."""
    stride = 1
    for d, extent in enumerate(reversed(shape)):
        buffer.dim(d).set_bounds(0, extent).set_stride(stride).set_estimate(0, extent)
        stride *= extent


def pipeline_of(program: Program, inputs: list[RowMajor]) -> Any:
    outer = [hl.Var(f"i{d}") for d in range(len(program.shape))]
    point, result = outer[::-1], hl.Func("result")
    if program.reduction:
        domain = hl.RDom([(0, extent) for extent in reversed(program.reduction)])
        inner = [domain[d] for d in reversed(range(len(program.reduction)))]
        identity, combine = COMBINERS[program.combiner]
        total = hl.Func("total")
        total[point] = hl.f32(identity)
        total[point] = combine(total[point], program.term(FUNCTIONS, *inputs, *outer, *inner))
        result[point] = total[point]
    else:
        result[point] = program.term(FUNCTIONS, *inputs, *outer)
    result.set_estimates([(0, extent) for extent in reversed(program.shape)])
    fix_shape(result.output_buffer(), program.shape)
    return hl.Pipeline(result)


def scheduled(program: Program, choice: Choice, threads: int) -> serving.Run:
    os.environ["HL_NUM_THREADS"] = str(threads)
    name, settings = choice
    hl.load_plugin(str(next(Path(hl.__file__).parent.rglob(f"*autoschedule_{name.lower()}.so"))))
    arrays, output = program.arrays(), np.empty(program.shape, np.float32)
    inputs = [RowMajor(array) for array in arrays]
    pipeline, target = pipeline_of(program, inputs), hl.get_jit_target_from_environment()
    parameters = hl.AutoschedulerParams(name, settings | {"parallelism": str(threads)})
    pipeline.apply_autoscheduler(target, parameters)
    compiled = pipeline.compile_to_callable([each.input for each in inputs], target)
    buffers = [hl.Buffer(array) for array in (*arrays, output)]

    def run() -> Any:
        compiled(*buffers)
        return output

    return run


def choices() -> Iterator[Choice]:
    yield from (("Adams2019", {}), ("Mullapudi2016", {}), ("Li2018", {}))
    # What Halide's own autotuning loop samples, without its retraining of the cost model.
    for seed in itertools.count(1):
        yield (
            "Adams2019",
            {"beam_size": "1", "random_dropout": "1", "random_dropout_seed": f"{seed}"},
        )


def winner(program: Program, finalists: list[Choice], threads: int) -> Choice:
    """Of a thousand times some are lucky, so the finalists are timed again, by turns."""
    runs = [scheduled(program, choice, threads) for choice in finalists]
    rounds = [[serving.turn(run) for run in runs] for _ in range(FINAL_ROUNDS)]
    return finalists[int(np.median(rounds, axis=0).argmin())]


def search(program: Program, folder: Path, threads: int, seconds: float) -> dict[str, Any]:
    """The three autoschedulers run however little time there is."""
    deadline = time.process_time() + seconds
    # On one thread, a busy machine then does not decide the winner.
    clock = time.process_time if threads == 1 else time.perf_counter
    timed: list[tuple[float, Choice]] = []
    for number, choice in enumerate(choices()):
        if number >= 3 and time.process_time() > deadline:
            break
        try:
            timed.append((serving.turn(scheduled(program, choice, threads), clock), choice))
        except hl.HalideError:
            continue
    fastest = [choice for _, choice in sorted(timed, key=lambda entry: entry[0])[:FINALISTS]]
    best = winner(program, fastest + [choice for _, choice in timed[:3]], threads)
    (folder / "choice.json").write_text(json.dumps(best))
    return {"trials": len(timed), "autoscheduler": best[0]}


def load(program: Program, folder: Path, threads: int) -> serving.Run:
    return scheduled(program, json.loads((folder / "choice.json").read_text()), threads)


if __name__ == "__main__":
    serving.main(search, load)
