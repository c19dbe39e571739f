"""The keywords of `tenon.compile`, and their translation for the compiler."""

import difflib
import itertools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

import numpy as np

from tenon import _runtime
from tenon.checks import check_block, check_count
from tenon.devices.lookup import ForDevice, describe, present, runs_cpu_schedules
from tenon.errors import InputError
from tenon.files import FilePath
from tenon.process import import_lazily
from tenon.tensors.arrays import as_array

if TYPE_CHECKING:
    from tenon import _compiler


@dataclass(frozen=True)
class Target:
    """What to compile for.

    `name` is "native", "x86-64-v3", "aarch64", "opencl" and so on, or a list of x86 levels to pick
    from at load. `cpu` is LLVM's name of the CPU to schedule for. `device` is "cpu" or "opencl".
    After "opencl", in either place, ":gpu" or ":cpu" says which type of device to schedule for.
    """

    name: str | Sequence[str] = "native"
    cpu: str | None = None
    device: str | None = None


@dataclass(frozen=True)
class Dim:
    """A dimension that stays open: one module serves every size from `min` to `max`.

    `typical` is what schedules are chosen and tuned for, and what seeded inputs have. With `max`, a
    run allocates nothing, and a larger size is an error.
    """

    min: int | None = None
    max: int | None = None
    typical: int | None = None

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in ("min", "typical", "max")}
        sizes = [
            check_count(f"a Dim's {name}", size) for name, size in given.items() if size is not None
        ]
        if sizes != sorted(sizes):
            raise InputError(f"a Dim needs min <= typical <= max, but this is {self}")


Size = int | Dim
Dims = Mapping[str, Size | Sequence[Size]]

Algorithm = Literal["strassen", "winograd"]
"""The algorithms that can be turned off, since they round differently from a plain sum."""
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)

Activations = Literal["int8", "float32"]
"""What block-quantised weights are multiplied by."""
ACTIVATIONS: tuple[Activations, ...] = get_args(Activations)


class ModelOptions(TypedDict, total=False):
    """The keywords that `tenon.tune` takes too."""

    target: str | Sequence[str] | Target | None
    for_device: ForDevice | None
    precision: Literal["float32", "float16"] | None
    threads: int | None
    shapes: Mapping[str, Sequence[Size]] | None
    dims: Dims | Sequence[Dims] | None
    constants: Mapping[str, Any] | None
    outputs: Sequence[str] | None
    state: Literal["cache"] | Mapping[str, str | None] | None
    last_position: str | Sequence[str] | None
    start_at: Sequence[str] | None
    operators: Mapping[str, Callable[..., Any]] | None
    sparse: Literal["auto", "off"] | Mapping[str, tuple[int, int]] | None
    schedules: Mapping[str, str] | None
    require_tuned: bool
    algorithms: Mapping[Algorithm, bool] | None
    activations: Activations | None
    disabled_passes: Sequence[str] | None
    dump: FilePath | None


class Options(ModelOptions, total=False):
    records: FilePath | None


def native_options(options: ModelOptions) -> "_compiler.CompileOptions":
    from tenon import _compiler

    _check_keywords(options)
    target = options.get("target") or "native"
    if not isinstance(target, Target):
        target = Target(target)
    threads = options.get("threads")
    if threads is None:
        threads = _runtime.available_threads()
    sparse = options.get("sparse")
    if sparse not in ("auto", "off", None) and not isinstance(sparse, Mapping):
        raise InputError(f'sparse must be "auto", "off" or blocks by weight name, not {sparse!r}')
    blocks = sparse if isinstance(sparse, Mapping) else {}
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
    native.find_sparsity = sparse != "off"
    native.blocks = {name: check_block(f"the block of '{name}'", blocks[name]) for name in blocks}
    native.schedules = pinned_schedules(options)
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
    if precision not in ("float32", "float16", None):
        raise InputError(f'precision must be "float32" or "float16", not {precision!r}')
    return precision == "float16"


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


def pinned_schedules(options: ModelOptions) -> dict[str, str]:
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


def by_keyword(keyword: str, options: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """The items of a keyword that takes a dict by name."""
    value = options.get(keyword)
    if value is None:
        return ()
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise InputError(f"{keyword} must be a dict by name, not {value!r}")
    return value.items()


def listed_names(keyword: str, value: object) -> list[str]:
    names = [] if value is None else _one_or_many(value)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{keyword} must be a name or a list of names, not {value!r}")
    return names


def _one_or_many(value: object) -> list[Any]:
    many = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if many else [value]  # type: ignore[call-overload]


def _size(name: str, size: object) -> Size:
    if not isinstance(size, Dim):
        return check_count(name, size)
    return int(size.max) if size.max is not None and size.max == (size.min or 0) else size


def _native_dim(size: Size) -> "_compiler.Dim":
    from tenon import _compiler

    if isinstance(size, int):
        return _compiler.Dim(size, size, size)
    return _compiler.Dim(size.min, size.max, size.typical)


def _shape(name: str, shape: object) -> list["_compiler.Dim"]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InputError(f"the shape of '{name}' must be sizes, like (1, 128), not {shape!r}")
    return [_native_dim(_size(f"each size in the shape of '{name}'", size)) for size in shape]


def dim_variants(dims: object) -> list[dict[str, Size]]:
    """Crosses the lists of sizes within each dict, and drops repeats."""
    variants: list[dict[str, Size]] = []
    for group in _one_or_many(dims):
        choices = []
        for name, sizes in by_keyword("dims", {"dims": group}):
            checked = [_size(f"dimension '{name}'", size) for size in _one_or_many(sizes)]
            if not checked:
                raise InputError(f"dimension '{name}' has an empty list of sizes")
            choices.append([(name, size) for size in checked])
        for variant in map(dict, itertools.product(*choices)):
            if variant and variant not in variants:
                variants.append(variant)
    return variants
