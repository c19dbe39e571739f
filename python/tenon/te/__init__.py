"""Tensor expressions: operators of your own, written as a formula for each element.

>>> a, b = te.placeholder((64, 32), name="a"), te.placeholder((32, 48), name="b")
>>> k = te.reduce_axis(32)
>>> y = te.compute((64, 48), lambda i, j: te.min(a[i, k] + b[k, j], axis=k), name="y")
>>> module = tenon.compile(te.function([a, b], [y]))
"""

from tenon.te.expressions import Axis, Expr, cast, dim
from tenon.te.functions import (
    abs,
    atan,
    ceil,
    cos,
    erf,
    exp,
    expm1,
    floor,
    isnan,
    log,
    log1p,
    max,
    maximum,
    min,
    minimum,
    pow,
    round,
    rsqrt,
    sigmoid,
    sin,
    sqrt,
    sum,
    tan,
    tanh,
    where,
)
from tenon.te.programs import function
from tenon.te.tensors import Tensor, compute, constant, placeholder, reduce_axis

__all__ = [
    "Axis",
    "Expr",
    "Tensor",
    "abs",
    "atan",
    "cast",
    "ceil",
    "compute",
    "constant",
    "cos",
    "dim",
    "erf",
    "exp",
    "expm1",
    "floor",
    "function",
    "isnan",
    "log",
    "log1p",
    "max",
    "maximum",
    "min",
    "minimum",
    "placeholder",
    "pow",
    "reduce_axis",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "sqrt",
    "sum",
    "tan",
    "tanh",
    "where",
]
