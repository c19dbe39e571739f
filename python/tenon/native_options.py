"""Checks the keywords of `tenon.compile`, and translates them for the compiler."""

import difflib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tenon import _runtime
from tenon.checks import check_block, check_count, listed_names
from tenon.devices.lookup import ForDevice, describe, present, runs_cpu_schedules
from tenon.errors import InputError
from tenon.options import (
    ACTIVATIONS,
    ALGORITHMS,
    PRECISIONS,
    Dim,
    ModelOptions,
    Options,
    Size,
    Target,
    by_keyword,
    checked_size,
    dim_variants,
)
from tenon.process import import_lazily
from tenon.tensors.arrays import as_array

if TYPE_CHECKING:
    from tenon import _compiler


def native_options(options: ModelOptions) -> "_compiler.CompileOptions":
    from tenon import _compiler

    _check_keywords(options)
    target = options.get("target") or "native"
    if not isinstance(target, Target):
        target = Target(target)
    threads = options.get("threads")
    if threads is None:
        threads = _runtime.available_threads()
    variants = dim_variants(options.get("dims"))
    native = _compiler.CompileOptions()
    native.shapes = {name: _shape(name, shape) for name, shape in by_keyword("shapes", options)}
    native.dims = [
        {name: it for name, it in each.items() if isinstance(it, int)} for each in variants
    ]
    native.ranges = [
        {name: _native_dim(it) for name, it in each.items() if isinstance(it, Dim)}
        for each in variants
    ]
    native.constants = native_arrays(dict(by_keyword("constants", options)))
    native.outputs = listed_names("outputs", options.get("outputs"))
    native.ties_caches, native.ties = _ties(options.get("state"))
    native.last_position = listed_names("last_position", options.get("last_position"))
    for name, build in by_keyword("operators", options):
        native.define_operator(name, _operator(name, build))
    native.targets = listed_names("target", target.name)
    native.cpu = target.cpu or ""
    native.device, native.description = _device(target, options.get("for_device"))
    native.stores_halves = _stores_halves(options.get("precision"))
    native.threads = check_count("threads", threads, least=1)
    native.find_sparsity, native.blocks = _sparsity(options.get("sparse"))
    native.schedules = _pinned_schedules(options)
    native.require_tuned = bool(options.get("require_tuned"))
    native.disabled_passes = listed_names("disabled_passes", options.get("disabled_passes"))
    native.disabled_algorithms = _disabled_algorithms(options)
    native.int8_activations = _int8_activations(options.get("activations"))
    native.dump = os.fsencode(options.get("dump") or "")
    return native


def _device(target: Target, wanted: ForDevice | None) -> tuple[str, str]:
    """The type of device, and its description as JSON if the module is for one in particular."""
    names = listed_names("target", target.name)
    device = target.device or ("opencl" if names == ["opencl"] else "")
    stated = {device, *names}
    if wanted is not None:
        if not stated & {"opencl", "opencl:gpu", "opencl:cpu"}:
            raise InputError("for_device names an OpenCL device, so the target must be opencl")
        found = describe(wanted)
        if "opencl:cpu" in stated and found["type"] != "cpu":
            raise InputError(f"opencl:cpu is for a CPU, which '{found['name']}' is not")
    elif device == "opencl" and names in (["opencl"], ["native"]) and (devices := present()):
        found = devices[0]
    else:
        return device, ""
    if device == "opencl" and not stated & {"opencl:gpu", "opencl:cpu"}:
        device = "opencl:cpu" if runs_cpu_schedules(found) else "opencl:gpu"
    return device, json.dumps(found)


def _stores_halves(precision: object) -> bool:
    if precision not in (*PRECISIONS, None):
        raise InputError(f'precision must be "float32" or "float16", not {precision!r}')
    return precision == "float16"


def _sparsity(sparse: object) -> tuple[bool, dict[str, tuple[int, int]]]:
    """Whether to look for sparse weights, and the blocks of those that were named."""
    if isinstance(sparse, Mapping):
        return True, {name: check_block(f"the block of '{name}'", sparse[name]) for name in sparse}
    if sparse not in ("auto", "off", None):
        raise InputError(f'sparse must be "auto", "off" or blocks by weight name, not {sparse!r}')
    return sparse != "off", {}


def _ties(state: object) -> tuple[bool, dict[str, str]]:
    """Whether to find caches by their names, and the outputs by input that were named."""
    if state is None or (isinstance(state, str) and state == "cache"):
        return state is not None, {}
    if not isinstance(state, Mapping) or not all(
        isinstance(name, str) and isinstance(output, str | None) for name, output in state.items()
    ):
        raise InputError(f'state must be "cache" or a dict of outputs by input, not {state!r}')
    return False, {name: output or "" for name, output in state.items()}


def _operator(name: str, build: object) -> Callable[[bytes], bytes]:
    if not callable(build):
        raise InputError(f"operators[{name!r}] must be a function that gives te's tensors")
    return partial(import_lazily("tenon.te.operators").answer_call, build)


def _disabled_algorithms(options: ModelOptions) -> list[str]:
    disabled: list[str] = []
    for name, allowed in by_keyword("algorithms", options):
        if name not in ALGORITHMS:
            raise InputError(
                f"{name!r} is not an algorithm that can be turned off; "
                f"those are: {', '.join(ALGORITHMS)}"
            )
        if not isinstance(allowed, bool | np.bool_):
            raise InputError(f"algorithms[{name!r}] must be True or False, not {allowed!r}")
        if not allowed:
            disabled.append(name)
    return disabled


def _int8_activations(activations: object) -> bool | None:
    if activations is None:
        return None
    if not isinstance(activations, str) or activations not in ACTIVATIONS:
        raise InputError(f'activations must be "int8", "float32" or None, not {activations!r}')
    return activations == "int8"


def _pinned_schedules(options: ModelOptions) -> dict[str, str]:
    pins = dict(by_keyword("schedules", options))
    for name, schedule in pins.items():
        if not isinstance(schedule, str):
            raise InputError(
                f"the schedule of '{name}' must be text, like 'tiled rows=4', not {schedule!r}"
            )
    return pins


def native_arrays(values: Mapping[str, Any]) -> dict[str, "_compiler.ConstantInput"]:
    from tenon import _compiler

    arrays = {name: as_array(value) for name, value in values.items()}
    return {
        name: _compiler.ConstantInput(array.dtype.name, array.shape, array.tobytes())
        for name, array in arrays.items()
    }


def native_records(records: object) -> bytes:
    """Empty for none."""
    if records is None:
        return b""
    if not isinstance(records, str | os.PathLike) or not os.fspath(records):
        raise InputError(f"records must be the path of a file, not {records!r}")
    return os.fsencode(records)


def _check_keywords(options: ModelOptions) -> None:
    known = list(Options.__annotations__)
    for keyword in options:
        if keyword not in known:
            likely = difflib.get_close_matches(keyword, known, n=1) or known
            raise TypeError(f"unexpected keyword '{keyword}'; try {', '.join(likely)}")


def _native_dim(size: Size) -> "_compiler.Dim":
    from tenon import _compiler

    if isinstance(size, int):
        return _compiler.Dim(size, size, size)
    return _compiler.Dim(size.min, size.max, size.typical)


def _shape(name: str, shape: object) -> list["_compiler.Dim"]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InputError(f"the shape of '{name}' must be sizes, like (1, 128), not {shape!r}")
    what = f"each size in the shape of '{name}'"
    return [_native_dim(checked_size(what, size)) for size in shape]
