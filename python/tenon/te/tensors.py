"""Inputs, constants, and the stages that are computed from them."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

from tenon.te.dtypes import INT64, DType, checked_dtype
from tenon.te.expressions import Axis, Expr, Extent, Operand, as_expr, cast, walk
from tenon.te.places import mistake, users_place
from tenon.tensors.arrays import Array, as_array

_LARGEST_EXTENT = 2**34
_EXTENT_OPS = {
    *("constant", "dim", "add", "subtract", "multiply", "floor_divide", "mod", "negative"),
    *("minimum", "maximum"),
}


@dataclass(eq=False)
class Tensor:
    """An input, a constant or a stage. Indexing it gives one element, as an `Expr`."""

    shape: tuple[Extent, ...]
    dtype: DType
    name: str | None
    place: str = field(repr=False)
    array: Array | None = field(default=None, repr=False)  # of a constant
    axes: tuple[Axis, ...] = field(default=(), repr=False)  # of a stage, as is its body
    body: Expr | None = field(default=None, repr=False)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def label(self) -> str:
        """For messages."""
        return f"'{self.name}'" if self.name else f"the tensor of {self.place}"

    def __getitem__(self, key: Operand | Sequence[Operand]) -> Expr:
        given = key if isinstance(key, tuple | list) else (key,)
        if len(given) != self.ndim:
            raise mistake(f"{self.label} takes {self.ndim} indices, not {len(given)}")
        indices = [as_expr(index) for index in given]
        for index in indices:
            if index.dtype.kind not in "iu":
                raise mistake(f"an index of {self.label} is {index.dtype}; use // or .astype")
        source = Source(self, f"{users_place()}: reading {self.label}")
        return Expr("read", self.dtype, [cast(index, INT64) for index in indices], source)

    def __iter__(self) -> NoReturn:
        raise mistake(f"{self.label} has no elements until the program runs; index it")


class Source(NamedTuple):
    """What a read reads, and where the user wrote that."""

    tensor: Tensor
    place: str


def placeholder(shape: Sequence[Extent], dtype: Any = "float32", name: str | None = None) -> Tensor:
    """An input. Each extent is a number or a `te.dim`."""
    extents = _checked_shape(shape)
    if any(isinstance(extent, Expr) and extent.op != "dim" for extent in extents):
        raise mistake("an input's extent is a number or a te.dim, and not a formula")
    return Tensor(extents, checked_dtype(dtype), _checked_name(name), users_place())


def constant(array: Any, name: str | None = None) -> Tensor:
    """A weight, which is copied. The compiler may pack it, or find it sparse."""
    array = as_array(array).copy()
    dtype = checked_dtype(array.dtype)
    return Tensor(array.shape, dtype, _checked_name(name), users_place(), array=array)


def reduce_axis(extent: Extent | tuple[Extent, Extent], name: str | None = None) -> Axis:
    """An axis for `te.sum`, `te.max` or `te.min`: from 0 to `extent`, or over (start, end).

    `name` only helps whoever reads the code.
    """
    if not isinstance(extent, tuple | list):
        return Axis(_checked_extent(extent), is_reduction=True)
    if len(extent) != 2:
        raise mistake(f"the range of an axis is (start, end), not {extent!r}")
    start, end = (_checked_extent(each, least=-_LARGEST_EXTENT) for each in extent)
    return Axis(_checked_extent(end - start), start=start, is_reduction=True)


def compute(
    shape: Sequence[Extent], element: Callable[..., Operand], name: str | None = None
) -> Tensor:
    """A stage. `element` gets an index for each dimension, and gives the element there."""
    extents = _checked_shape(shape)
    axes = tuple(Axis(extent) for extent in extents)
    try:
        inspect.signature(element).bind(*axes)
    except TypeError:
        raise mistake(f"te.compute needs a function of {len(axes)} indices here") from None
    body = as_expr(element(*axes))
    if stray := body.free_axes - frozenset(axes):
        raise mistake(
            "a reduction axis is used outside of a te.sum, te.max or te.min over it"
            if any(axis.is_reduction for axis in stray)
            else "the body uses an index of another stage"
        )
    return Tensor(extents, body.dtype, _checked_name(name), users_place(), axes=axes, body=body)


def _checked_name(name: object) -> str | None:
    if name is not None and (not isinstance(name, str) or not name):
        raise mistake(f"a name is a text, not {name!r}")
    return name


def _checked_shape(shape: object) -> tuple[Extent, ...]:
    return tuple(map(_checked_extent, shape if isinstance(shape, Iterable) else [shape]))


def _checked_extent(extent: object, least: int = 0) -> Extent:
    if isinstance(extent, Expr):
        if all(part.op in _EXTENT_OPS and part.dtype == INT64 for part in walk(extent)):
            return extent
        raise mistake("an extent may depend on te.dims, but not on indices, data or floats")
    if isinstance(extent, Integral) and least <= int(extent) <= _LARGEST_EXTENT:
        return int(extent)
    raise mistake(f"an extent is a whole number, {least} or more, or a te.dim; not {extent!r}")
