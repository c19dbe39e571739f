"""`tenon.tune` and `tenon.extract_tasks`."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Unpack

from tenon.checks import check_amount, check_count, one_or_many
from tenon.compilation import Model, compile, native_source
from tenon.errors import InputError
from tenon.files import FilePath, replacing
from tenon.native_options import native_arrays, native_records
from tenon.options import ModelOptions
from tenon.pins import options_with_pins
from tenon.pytorch import exported_as_onnx
from tenon.tensors.arrays import Arrays, by_name
from tenon.tuning import launch
from tenon.tuning.cluster import connected
from tenon.tuning.display import Display
from tenon.tuning.page import render
from tenon.tuning.results import GraphChoice, Task, TaskGain, Trial, Tuning

PRIOR = Path(__file__).with_name("prior.ubj")
DEFAULT_SECONDS = 60.0


@dataclass(frozen=True)
class Search:
    """The keywords that `tune` adds to `compile`'s. The last three are for benchmarks."""

    records: FilePath
    seconds: float | None = None
    trials: int | None = None
    tasks: Iterable[Task | str] | None = None
    callback: Callable[[Trial], object] | None = None
    seed: int = 0
    strategy: str = "xgboost"
    scheduler: Any = None
    inputs: Arrays | None = None
    report: FilePath | None = None
    context: int | None = None
    start: Literal["default", "blind", "poor"] = "default"  # as in autotune/Tune.h
    checks: bool = True
    prior: FilePath | None = PRIOR


def extract_tasks(model: Model, **options: Unpack[ModelOptions]) -> list[Task]:
    """The model's distinct kernels that have anything to tune. It takes `compile`'s keywords."""
    model, options = exported_as_onnx(model, options)
    source = native_source(model, options)
    from tenon import _compiler

    tasks = _compiler.extract_tasks(source, options_with_pins(source, options))
    return [Task(**task) for task in tasks]


def tune(
    model: Model,
    records: FilePath,
    *,
    seconds: float | None = None,
    trials: int | None = None,
    tasks: Iterable[Task | str] | None = None,
    callback: Callable[[Trial], object] | None = None,
    seed: int = 0,
    strategy: Literal["xgboost", "random"] = "xgboost",
    scheduler: Any = None,
    inputs: Arrays | None = None,
    report: FilePath | None = None,
    context: int | None = None,
    **options: Unpack[ModelOptions],
) -> Tuning:
    """Searches for faster schedules, and appends what it measures to `records` for `compile`.

    seconds, trials: this call ends at whichever comes first. With neither, it takes 60 seconds.
    tasks: only these, from `extract_tasks`, or their keys.
    callback: gets each trial once that is recorded. If it returns False, the search ends.
    strategy: "random" does without the cost model.
    scheduler: the address of a Dask scheduler, or a client, whose workers do the measuring.
    inputs: by name, to time the whole model on. They also pick the variant.
    report: a file for an HTML page about this call.
    context: for a model with state, the length of the seeded one that it is timed from.

    The other keywords are those of `compile`. Use the same ones there.
    """
    search = Search(
        records,
        seconds,
        trials,
        tasks,
        callback,
        seed,
        strategy,
        scheduler,
        inputs,
        report,
        context,
    )
    return run_search(model, search, options)


def run_search(model: Model, search: Search, options: ModelOptions) -> Tuning:
    start = time.monotonic()
    model, options = exported_as_onnx(model, options)
    source = native_source(model, options)
    from tenon import _compiler

    settings = _settings(search)
    earlier = settings["records"] if os.path.exists(settings["records"]) else b""
    compile_options = options_with_pins(source, options, earlier)
    if options.get("state") or search.context is not None:
        # Only a module knows which tensors grow, and so which sizes go together.
        module = compile(model, **options | ModelOptions(require_tuned=False, dump=None))
        grows = any(tensor.growing_axis is not None for tensor in module.state)
        # Inputs pick one variant, so several are left to the tuner's own if those will do.
        if grows or len(module.variants) == 1 or search.context is not None:
            arrays = module._sample(search.inputs, context=search.context)
            settings["inputs"] = native_arrays(arrays)
    history: list[Trial] = []
    with ExitStack() as stack:
        # Opened first, so that a bad path does not come to light only after the search.
        page = None if search.report is None else stack.enter_context(_report(model, search))
        runner = (
            os.fsencode(launch.RUNNER)
            if search.scheduler is None
            else stack.enter_context(connected(search.scheduler))
        )
        display = stack.enter_context(closing(Display(settings["seconds"], settings["trials"])))

        def on_trial(fields: dict[str, Any], seconds: float, default_seconds: float) -> bool:
            fields |= {name: fields[name] or None for name in ("seconds", "default_seconds")}
            trial = Trial(
                number=len(history) + 1,
                elapsed=time.monotonic() - start,
                model_seconds=seconds,
                model_default_seconds=default_seconds,
                **fields,
            )
            history.append(trial)
            display.add(trial)
            if search.callback is None:
                return True
            display.close()
            return search.callback(trial) is not False

        if settings["seconds"] is not None:
            settings["seconds"] = max(settings["seconds"] - (time.monotonic() - start), 0)
        found = _compiler.tune(source, compile_options, settings, runner, display.refresh, on_trial)
        gains = [_gain(task, history) for task in found.pop("tasks")]
        gains.sort(key=lambda task: -task.count * task.default_seconds)
        found["choices"] = [GraphChoice(**choice) for choice in found["choices"]]
        elapsed = time.monotonic() - start
        tuning = Tuning(os.fsdecode(search.records), elapsed, tasks=gains, history=history, **found)
        if page:
            page.write(render(tuning).encode())
    return tuning


def _report(model: Model, search: Search) -> Any:
    path = os.path.realpath(search.report or "")
    for other in (model, search.records):
        if isinstance(other, str | os.PathLike) and os.path.realpath(other) == path:
            raise InputError(f"the report would replace '{other}'; name another file")
    return replacing(search.report or "")


def _gain(task: dict[str, Any], history: list[Trial]) -> TaskGain:
    statuses = [trial.status for trial in history if trial.key == task["key"]]
    return TaskGain(trials=len(statuses), failures=len(statuses) - statuses.count("ok"), **task)


def _settings(search: Search) -> dict[str, Any]:
    seconds = None if search.seconds is None else check_amount("seconds", search.seconds)
    trials = None if search.trials is None else check_count("trials", search.trials)
    if search.records is None:
        raise InputError("tuning needs records: the path of a file to append to")
    if search.strategy not in ("xgboost", "random"):
        raise InputError(f'strategy must be "xgboost" or "random", not {search.strategy!r}')
    if search.callback is not None and not callable(search.callback):
        raise InputError(f"callback must be a function, not {search.callback!r}")
    if not isinstance(search.inputs, Mapping | str | os.PathLike | None):
        raise InputError("the inputs to tune with must be arrays by name, or a .npz file")
    return {
        "records": native_records(search.records),
        "prior": os.fsencode(search.prior or ""),
        "seconds": DEFAULT_SECONDS if seconds is None and trials is None else seconds,
        "trials": trials,
        "tasks": None if search.tasks is None else _keys(search.tasks),
        "inputs": native_arrays(by_name(search.inputs or {}, [])),
        "seed": check_count("seed", search.seed),
        "strategy": search.strategy,
        "start": search.start,
        "checks": search.checks,
    }


def _keys(tasks: object) -> list[str]:
    keys = [task.key if isinstance(task, Task) else task for task in one_or_many(tasks)]
    if not all(isinstance(key, str) for key in keys):
        raise InputError(f"tasks must come from extract_tasks, or be their keys, not {tasks!r}")
    return keys
