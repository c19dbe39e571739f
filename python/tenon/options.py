"""The keywords of `tenon.compile`, and the types that they take."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from tenon.checks import check_count, one_or_many
from tenon.devices.lookup import ForDevice
from tenon.errors import InputError
from tenon.files import FilePath


@dataclass(frozen=True)
class Target:
    """What to compile for.

    `name` is "native", "x86-64-v3", "aarch64", "opencl" and so on, or a list of x86 or of Arm
    levels to pick from at load. `cpu` is LLVM's name of the CPU to schedule for. `device` is "cpu"
    or "opencl". In either field, "opencl:gpu" or "opencl:cpu" also gives the type of the device.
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

Precision = Literal["float32", "float16"]
"""How weights and activations are stored between kernels."""
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

Activations = Literal["int8", "float32"]
"""What block-quantised weights are multiplied by."""
ACTIVATIONS: tuple[Activations, ...] = get_args(Activations)


class ModelOptions(TypedDict, total=False):
    """The keywords that `tenon.tune` takes too."""

    target: str | Sequence[str] | Target | None
    for_device: ForDevice | None
    precision: Precision | None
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


def by_keyword(keyword: str, options: Mapping[str, Any]) -> Iterable[tuple[str, Any]]:
    """The items of a keyword that takes a dict by name."""
    value = options.get(keyword)
    if value is None:
        return ()
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise InputError(f"{keyword} must be a dict by name, not {value!r}")
    return value.items()


def checked_size(name: str, size: object) -> Size:
    """A `Dim` whose bounds leave only one size becomes that number."""
    if not isinstance(size, Dim):
        return check_count(name, size)
    return int(size.max) if size.max is not None and size.max == (size.min or 0) else size


def dim_variants(dims: object) -> list[dict[str, Size]]:
    """Crosses the lists of sizes within each dict, and drops repeats."""
    variants: list[dict[str, Size]] = []
    for group in one_or_many(dims):
        choices = []
        for name, sizes in by_keyword("dims", {"dims": group}):
            checked = [checked_size(f"dimension '{name}'", size) for size in one_or_many(sizes)]
            if not checked:
                raise InputError(f"dimension '{name}' has an empty list of sizes")
            choices.append([(name, size) for size in checked])
        for variant in map(dict, itertools.product(*choices)):
            if variant and variant not in variants:
                variants.append(variant)
    return variants
