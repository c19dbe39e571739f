"""Scalar expressions, which Python's operators build."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NoReturn, TypeAlias, Union

import numpy as np

from tenon.te.dtypes import (
    BOOL,
    INT64,
    DType,
    checked_dtype,
    is_float,
    promoted,
    with_number,
)
from tenon.te.places import mistake

Operand: TypeAlias = Union["Expr", float, np.generic]
Extent: TypeAlias = Union[int, "Expr"]

REDUCTIONS = ("sum", "max", "min")

_Operator = Callable[["Expr", Operand], "Expr"]


def _operator(build: Callable[..., "Expr"], op: str, swapped: bool = False) -> _Operator:
    def method(self: "Expr", other: Operand) -> "Expr":
        return build(op, other, self) if swapped else build(op, self, other)

    return method


def arithmetic(op: str, *operands: Operand) -> "Expr":
    """An operation on numbers, among which a bool counts as an integer."""
    alike = unified(operands)
    dtype = INT64 if alike[0].dtype == BOOL else alike[0].dtype
    return Expr(op, dtype, [cast(operand, dtype) for operand in alike])


def real(op: str, *operands: Operand) -> "Expr":
    """An operation on floats, to which integers are converted."""
    *alike, one = unified([*operands, 1.0])
    return Expr(op, one.dtype, alike)


def _comparison(op: str, *operands: Operand) -> "Expr":
    return Expr(op, BOOL, unified(operands))


def _bitwise(op: str, *operands: Operand) -> "Expr":
    alike = unified(operands)
    if is_float(alike[0].dtype):
        raise mistake(
            f"&, |, ^ and ~ take conditions or integers, not {alike[0].dtype}; "
            "put each comparison in parentheses"
        )
    return Expr(op, alike[0].dtype, alike)


class Expr:
    """A scalar: an index, an extent, or an element of a tensor. It has Python's operators."""

    # NumPy's scalars then leave their operators to ours.
    __array_ufunc__ = None

    def __init__(
        self, op: str, dtype: DType, operands: Sequence["Expr"] = (), detail: Any = None
    ) -> None:
        """`detail` is a constant's number, a dim's name, a reduction's axes, or what is read."""
        self.op, self.dtype, self.operands, self.detail = op, dtype, tuple(operands), detail
        self.free_axes: frozenset[Axis] = frozenset().union(*(it.free_axes for it in operands))
        if op in REDUCTIONS:
            self.free_axes -= frozenset(detail)
        self.reduces: bool = op in REDUCTIONS or any(it.reduces for it in operands)

    def astype(self, dtype: Any) -> "Expr":
        return cast(self, dtype)

    __add__, __radd__ = _operator(arithmetic, "add"), _operator(arithmetic, "add", True)
    __sub__, __rsub__ = _operator(arithmetic, "subtract"), _operator(arithmetic, "subtract", True)
    __mul__, __rmul__ = _operator(arithmetic, "multiply"), _operator(arithmetic, "multiply", True)
    __truediv__, __rtruediv__ = _operator(real, "divide"), _operator(real, "divide", True)
    __floordiv__ = _operator(arithmetic, "floor_divide")
    __rfloordiv__ = _operator(arithmetic, "floor_divide", True)
    __mod__, __rmod__ = _operator(arithmetic, "mod"), _operator(arithmetic, "mod", True)
    __and__, __rand__ = _operator(_bitwise, "and"), _operator(_bitwise, "and", True)
    __or__, __ror__ = _operator(_bitwise, "or"), _operator(_bitwise, "or", True)
    __xor__, __rxor__ = _operator(_bitwise, "xor"), _operator(_bitwise, "xor", True)
    __lt__, __gt__ = _operator(_comparison, "less"), _operator(_comparison, "less", True)
    __le__ = _operator(_comparison, "less_equal")
    __ge__ = _operator(_comparison, "less_equal", True)
    __eq__ = _operator(_comparison, "equal")  # type: ignore[assignment]
    __ne__ = _operator(_comparison, "not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __pow__(self, exponent: Operand) -> "Expr":
        return power(self, exponent)

    def __rpow__(self, base: Operand) -> "Expr":
        return power(base, self)

    def __neg__(self) -> "Expr":
        return arithmetic("negative", self)

    def __pos__(self) -> "Expr":
        return self

    def __abs__(self) -> "Expr":
        return arithmetic("abs", self)

    def __invert__(self) -> "Expr":
        return _bitwise("not", self)

    def __bool__(self) -> NoReturn:
        raise mistake(
            "an expression is neither true nor false until the program runs; use te.where for "
            "`if`, & and | for `and`, `or` and `a < b < c`, and te.maximum for `max`"
        )

    def __index__(self) -> NoReturn:
        raise mistake(
            "an expression is no Python number; use te's functions for those of math, "
            "te.constant to index an array, and te.reduce_axis to loop"
        )

    def __repr__(self) -> str:
        return f"te.dim({self.detail!r})" if self.op == "dim" else f"<{self.op}: {self.dtype}>"


class Axis(Expr):
    """An index that takes `extent` values, from `start` on."""

    _numbers = itertools.count()

    def __init__(self, extent: Extent, *, start: Extent = 0, is_reduction: bool = False) -> None:
        super().__init__("axis", INT64)
        self.extent, self.start, self.is_reduction = extent, start, is_reduction
        self.is_shifted = isinstance(start, Expr) or start != 0
        self.order = is_reduction, next(self._numbers)
        self.free_axes = frozenset([self])


def dim(name: str) -> Expr:
    """An extent that stays open. The shape of some input has to hold it."""
    if not isinstance(name, str) or not name:
        raise mistake(f"a dim needs a name, not {name!r}")
    return Expr("dim", INT64, detail=name)


def cast(value: Operand, dtype: Any) -> Expr:
    """Converts as ONNX's Cast does: a float is cut towards zero to make an integer."""
    dtype = checked_dtype(dtype)
    if isinstance(value, int) or (isinstance(value, float) and is_float(dtype)):
        return _constant(value, dtype)
    expr = value if isinstance(value, Expr) else as_expr(value)
    return expr if expr.dtype == dtype else Expr("cast", dtype, [expr])


def power(base: Operand, exponent: Operand) -> Expr:
    """A small whole exponent is multiplied out."""
    if not isinstance(exponent, int | float) or exponent not in range(65):
        return real("pow", base, exponent)
    factor = unified([base, exponent])[0]
    if exponent <= 1:
        return factor if exponent else cast(1, factor.dtype)
    square = power(factor * factor, exponent // 2)
    return square * factor if exponent % 2 else square


def _constant(number: Any, dtype: DType) -> Expr:
    try:
        with np.errstate(over="ignore"):
            return Expr("constant", dtype, detail=np.array(number, dtype).item())
    except OverflowError:
        raise mistake(f"{number} does not fit in {dtype}; cast the other operand") from None


def _plain(value: object) -> "Expr | float":
    """NumPy's float64 is what its functions give, so it counts as a Python number."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) else value
    if isinstance(value, np.generic):
        return _constant(value, checked_dtype(value.dtype))
    hint = "; index it, as in a[i, j]" if hasattr(value, "shape") else ""
    raise mistake(f"an expression or a number is needed, not {type(value).__name__}{hint}")


def unified(operands: Sequence[Operand]) -> list[Expr]:
    """The operands, converted to the type that they have between them."""
    values = [_plain(operand) for operand in operands]
    dtype = reduce(promoted, [it.dtype for it in values if isinstance(it, Expr)], BOOL)
    dtype = reduce(with_number, [it for it in values if not isinstance(it, Expr)], dtype)
    return [cast(it, dtype) if isinstance(it, Expr) else _constant(it, dtype) for it in values]


def as_expr(value: Operand) -> Expr:
    return unified([value])[0]


def walk(root: Expr) -> Iterator[Expr]:
    """Each part of `root` once, after its operands. A body may be too deep for recursion."""
    seen: set[Expr] = set()
    stack = [(root, False)]
    while stack:
        expr, is_ready = stack.pop()
        if is_ready:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack += [(expr, True), *((operand, False) for operand in reversed(expr.operands))]


def rewrite(root: Expr, replace: Callable[[Expr], Expr]) -> Expr:
    """Puts what `replace` gives in the place of each part, from the leaves up."""
    done: dict[Expr, Expr] = {}
    for expr in walk(root):
        operands = [done[operand] for operand in expr.operands]
        is_same = all(new is old for new, old in zip(operands, expr.operands, strict=True))
        done[expr] = replace(expr if is_same else Expr(expr.op, expr.dtype, operands, expr.detail))
    return done[root]
