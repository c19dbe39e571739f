"""How the time and memory of running grow with the length, the steps and the context."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import tenon
from benchmarks.growth import models
from benchmarks.growth.process import apart, megabytes

COLUMNS = "{:<14} {:>8} {:>9} {:>7}  {}"
Work = Callable[[], object]


def one_run(module: tenon.Module, size: int) -> Work:
    inputs = module.sample_inputs(dims={"n": size})
    return lambda: module.run(inputs, state=module.new_state() if module.state else None)


def loop_trips(module: tenon.Module, size: int) -> Work:
    inputs = module.sample_inputs({"trips": np.array(size)})
    return lambda: module.run(inputs)


def many_runs(module: tenon.Module, size: int) -> Work:
    """Each adds one token to the same state."""
    inputs = module.sample_inputs(dims={"n": 1}, context=0)

    def work() -> None:
        state = module.new_state()
        for length in range(1, size + 1):
            masked = "attention_mask" in inputs
            mask = {"attention_mask": np.ones((1, length), np.int32)} if masked else {}
            module.run(inputs | mask, state=state)

    return work


def after_a_context(module: tenon.Module, size: int) -> Work:
    """One token. The state's memory counts, and so does the copy that fills it."""
    shapes = {it.name: [size if isinstance(n, str) else n for n in it.shape] for it in module.state}
    state = module.new_state({name: np.ones(shape, np.float32) for name, shape in shapes.items()})
    inputs = module.sample_inputs(dims={"n": 1}, context=size)

    def work() -> None:
        module.run(inputs, state=state)
        state.truncate(size)

    return work


class Job(NamedTuple):
    model: str
    prepare: Callable[[tenon.Module, int], Work]
    size: int
    growth: str = "10x"  # of the arithmetic that the model asks for


SQUARE, SORTED = "up to 100x", "13x"
JOBS = {
    "tokens": Job(models.ENCODER, one_run, 512, SQUARE),
    "int8-tokens": Job(models.INT8_LAYER, one_run, 2048),
    "samples": Job(models.CONVOLUTIONS, one_run, 48_000),
    "spectrum": Job(models.SPECTRUM, one_run, 30_000, SORTED),
    "selection": Job(models.SELECTION, one_run, 100_000, SORTED),
    "lstm-steps": Job(models.LSTM, one_run, 2000),
    "loop-trips": Job(models.STACKING_LOOP, loop_trips, 20_000),
    "list-items": Job(models.APPENDING_LOOP, loop_trips, 2000),
    "stream-chunks": Job(models.STREAM, many_runs, 2000),
    "prompt": Job(models.DECODER, one_run, 512, SQUARE),
    "new-tokens": Job(models.DECODER, many_runs, 300, SQUARE),
    # Both sizes of these two are beyond a cache of 32 MB.
    "context": Job(models.DECODER, after_a_context, 32_768),
    "plain-context": Job(models.PLAIN_DECODER, after_a_context, 16_384),
}


def measure(name: str, path: Path, size: int) -> tuple[float, float]:
    """The least seconds of three runs, and the megabytes."""
    module = tenon.load(path)
    JOBS[name].prepare(module, 1)()
    before, times = megabytes("VmRSS"), []
    work = JOBS[name].prepare(module, size)
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times), megabytes("VmHWM") - before


def compiled(text: str) -> tenon.Module:
    """Inputs whose names start with "w" become seeded weights."""
    model = onnx.parser.parse_model(models.HEADER + text)
    random, weights = np.random.default_rng(0), {}
    for port in model.graph.input:
        if port.name.startswith("w"):
            shape = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
            weights[port.name] = random.standard_normal(shape, np.float32) / 16
    has_cache = any(port.name.startswith("past") for port in model.graph.input)
    return tenon.compile(model, constants=weights, state="cache" if has_cache else None, threads=1)


def report(names: list[str]) -> None:
    print(COLUMNS.format("job", "size", "ms", "MB", ""))
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            job = JOBS[name]
            compiled(job.model).save(path := Path(folder, "module.so"))
            small, large = (apart(measure, name, path, job.size * scale) for scale in (1, 10))
            memory = f"{large[1] / small[1]:.1f}x the" if small[1] > 0.5 else "hardly any"
            remark = (
                f"{large[0] / small[0]:.1f}x the time, {memory} memory, for {job.growth} the work"
            )
            for size, (seconds, peak), text in [
                (job.size, small, ""),
                (10 * job.size, large, remark),
            ]:
                print(
                    COLUMNS.format(name, size, f"{seconds * 1e3:.2f}", f"{peak:.1f}", text),
                    flush=True,
                )
