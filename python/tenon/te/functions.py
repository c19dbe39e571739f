"""Reductions, conditions and the elementary functions."""

import math
from collections.abc import Callable, Sequence

from tenon.te.dtypes import BOOL, INT32, INT64, is_float
from tenon.te.expressions import (
    Axis,
    Expr,
    Operand,
    arithmetic,
    as_expr,
    cast,
    power,
    real,
    unified,
)
from tenon.te.places import mistake

Axes = Axis | Sequence[Axis]


def sum(term: Operand, axis: Axes) -> Expr:
    """Over one axis or several. Conditions are counted in int64, and narrow integers in int32."""
    term = as_expr(term)
    if term.dtype == BOOL and _count(axis) < 2**31:  # twice as many fit in a vector
        return cast(_reduction("sum", cast(term, INT32), axis), INT64)
    if not is_float(term.dtype) and term.dtype.itemsize < INT32.itemsize:
        term = cast(term, INT64 if term.dtype == BOOL else INT32)
    return _reduction("sum", term, axis)


def max(term: Operand, axis: Axes) -> Expr:
    """Over one axis or several. A NaN wins. `te.maximum` is the larger of two values."""
    return _extreme("max", as_expr(term), axis)


def min(term: Operand, axis: Axes) -> Expr:
    """Over one axis or several. A NaN wins. `te.minimum` is the smaller of two values."""
    return _extreme("min", as_expr(term), axis)


def _count(axis: Axes) -> float:
    """How many terms there are; infinity if that is not known."""
    axes = axis if isinstance(axis, Sequence) else (axis,)
    extents = (each.extent if isinstance(each, Axis) else None for each in axes)
    return math.prod(extent if isinstance(extent, int) else math.inf for extent in extents)


def _extreme(op: str, term: Expr, axis: Axes) -> Expr:
    if not isinstance(axis, Sequence) and not (isinstance(axis, Axis) and axis.is_reduction):
        return arithmetic(f"{op}imum", term, axis)  # as in TVM
    if term.dtype.kind not in "bu":
        return _reduction(op, term, axis)
    # Kernels compare integers as signed ones. Flipping the top bit keeps their order.
    signed, top = f"int{8 * term.dtype.itemsize}", -(1 << 8 * term.dtype.itemsize - 1)
    return cast(_reduction(op, cast(term, signed) ^ top, axis) ^ top, term.dtype)


def _reduction(op: str, term: Expr, axis: Axes) -> Expr:
    axes = tuple(axis) if isinstance(axis, Sequence) else (axis,)
    if not all(isinstance(each, Axis) and each.is_reduction for each in axes):
        raise mistake(f"te.{op} runs over what te.reduce_axis gives")
    if len(set(axes)) < len(axes):
        raise mistake(f"te.{op} has an axis twice")
    if term.op == op and set(axes).isdisjoint(term.detail):
        return Expr(op, term.dtype, term.operands, axes + term.detail)
    return Expr(op, term.dtype, [term], axes) if axes else term


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """An index in either branch has to be in range only where that branch is taken."""
    branches = unified([if_true, if_false])
    return Expr("where", branches[0].dtype, [cast(condition, BOOL), *branches])


def maximum(a: Operand, b: Operand) -> Expr:
    return arithmetic("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Expr:
    return arithmetic("minimum", a, b)


def abs(x: Operand) -> Expr:
    return arithmetic("abs", x)


def pow(base: Operand, exponent: Operand) -> Expr:
    return power(base, exponent)


def rsqrt(x: Operand) -> Expr:
    return 1 / sqrt(x)


def isnan(x: Operand) -> Expr:
    x = as_expr(x)
    return x != x


def _of_floats(op: str) -> Callable[[Operand], Expr]:
    def function(x: Operand) -> Expr:
        return real(op, x)

    function.__name__ = function.__qualname__ = op
    return function


exp, expm1, log, log1p, sqrt = map(_of_floats, ("exp", "expm1", "log", "log1p", "sqrt"))
sin, cos, tan, atan = map(_of_floats, ("sin", "cos", "tan", "atan"))
tanh, erf, sigmoid = map(_of_floats, ("tanh", "erf", "sigmoid"))
floor, ceil, round = map(_of_floats, ("floor", "ceil", "round"))
