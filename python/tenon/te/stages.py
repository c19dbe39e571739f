"""Brings a program's stages to the form that the compiler takes: a reduction is a whole stage.

On the way, a stage goes into its readers where storing it would gain nothing.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

from tenon.te.dtypes import BOOL, INT64
from tenon.te.expressions import REDUCTIONS, Axis, Expr, Extent, as_expr, rewrite, walk
from tenon.te.functions import where
from tenon.te.tensors import Source, Tensor

_AFFINE_OPS = {"constant", "axis", "dim", "add", "subtract", "multiply", "negative", "within"}
_COMBINERS = {"sum": "add", "max": "maximum", "min": "minimum"}
_MOST_TERMS, _MOST_PARTS = 8, 256  # of a reduction that is written out


def tensors_in(body: Expr | None) -> list[Tensor]:
    reads = () if body is None else (part for part in walk(body) if part.op == "read")
    return list(dict.fromkeys(read.detail.tensor for read in reads))


def tensors_behind(outputs: Iterable[Tensor]) -> list[Tensor]:
    """`outputs` and all that they are computed from, each after what it reads."""
    order: dict[Tensor, None] = {}
    stack = [(tensor, False) for tensor in reversed(list(outputs))]
    while stack:
        tensor, is_ready = stack.pop()
        if is_ready:
            order[tensor] = None
        elif tensor not in order:
            stack += [(tensor, True), *((it, False) for it in reversed(tensors_in(tensor.body)))]
    return list(order)


class Stages:
    """`bodies` has the new body of each stage, and of the reductions that became stages."""

    def __init__(self, outputs: Sequence[Tensor]) -> None:
        tensors = tensors_behind(outputs)
        self._readers = Counter(it for tensor in tensors for it in tensors_in(tensor.body))
        self._readers.update(outputs)
        self.bodies: dict[Tensor, Expr] = {}
        self.parents: dict[Tensor, Tensor] = {}  # the stage that each of those came from
        for tensor in tensors:
            if tensor.body is not None:
                self._add(tensor, tensor.body)

    def _add(self, stage: Tensor, body: Expr) -> None:
        body = rewrite(rewrite(body, self._inline), _guard_reductions)

        def take_out(expr: Expr) -> Expr:
            return self._as_stage(expr, stage) if expr.op in REDUCTIONS else expr

        if body.op in REDUCTIONS and body.free_axes == frozenset(stage.axes):
            body = Expr(body.op, body.dtype, [rewrite(body.operands[0], take_out)], body.detail)
        else:
            body = rewrite(body, take_out)
        self.bodies[stage] = body

    def _as_stage(self, reduction: Expr, parent: Tensor) -> Expr:
        axes = tuple(sorted(reduction.free_axes, key=lambda axis: axis.order))
        shape = tuple(axis.extent for axis in axes)
        stage = Tensor(shape, reduction.dtype, None, parent.place, axes=axes, body=reduction)
        self.bodies[stage], self.parents[stage] = reduction, parent
        indices = [axis - axis.start if axis.is_shifted else axis for axis in axes]
        return Expr("read", stage.dtype, indices, Source(stage, parent.place))

    def _inline(self, expr: Expr) -> Expr:
        """Padding goes into any reader. Into a reduction go copies too, and what it reads once.

        That includes a short reduction, such as a distance in space, which is written out.
        """
        if self._inner_body(expr) is not None and _is_padding(self.bodies[expr.detail.tensor]):
            return self._substituted(expr)
        if expr.op not in REDUCTIONS:
            return expr
        term, axes = expr.operands[0], expr.operands[0].free_axes

        def inline(part: Expr) -> Expr:
            if part.op in REDUCTIONS and part.free_axes == axes:
                return _unrolled(part)
            body = self.bodies.get(part.detail.tensor) if part.op == "read" else None
            if body is None or (body.reduces and not _is_short(body)):
                return part
            is_read_once = self._readers[part.detail.tensor] <= 1 and axes == set(part.operands)
            return self._substituted(part) if is_read_once or _is_copy(body) else part

        while (inlined := rewrite(term, inline)) is not term:
            term = inlined
        return Expr(expr.op, expr.dtype, [term], expr.detail)

    def _inner_body(self, expr: Expr) -> Expr | None:
        """That of the stage that `expr` reads, if it is one with no reduction."""
        body = self.bodies.get(expr.detail.tensor) if expr.op == "read" else None
        return None if body is None or body.reduces else body

    def _substituted(self, read: Expr) -> Expr:
        """The body of the stage at the indices of `read`, which still have to be in its range."""
        stage, place = read.detail
        indices: dict[Expr, Expr] = {}
        for d, (axis, index) in enumerate(zip(stage.axes, read.operands, strict=True)):
            bounded = Expr("within", INT64, [index, as_expr(axis.extent)], f"{place}: index {d}")
            indices[axis] = index if _spans(index, axis.extent) else bounded
        body = _unrolled(self.bodies[stage])
        if any(it.op == "within" for axis, it in indices.items() if axis not in body.free_axes):
            return read
        return rewrite(body, lambda part: indices.get(part, part))


def _is_short(expr: Expr) -> bool:
    """Whether it is a reduction of a few terms, in which there is no other."""
    if expr.op not in REDUCTIONS or expr.operands[0].reduces:
        return False
    extents = [axis.extent for axis in expr.detail]
    terms = math.prod(it if isinstance(it, int) else math.inf for it in extents)
    return 0 < terms <= _MOST_TERMS and terms * len(list(walk(expr))) <= _MOST_PARTS


def _unrolled(reduction: Expr) -> Expr:
    """The terms of a short reduction, joined one by one. Any other stays as it is."""
    if not _is_short(reduction):
        return reduction
    axes, op = reduction.detail, _COMBINERS[reduction.op]

    def term_at(point: tuple[int, ...]) -> Expr:
        indices = {axis: as_expr(axis.start + step) for axis, step in zip(axes, point, strict=True)}
        return rewrite(reduction.operands[0], lambda part: indices.get(part, part))

    terms = map(term_at, itertools.product(*(range(axis.extent) for axis in axes)))
    return reduce(lambda a, b: Expr(op, reduction.dtype, [a, b]), terms)


def _spans(index: Expr, extent: Extent) -> bool:
    """Whether `index` is an axis from 0 to `extent`, and so plainly in range."""
    if not isinstance(index, Axis) or index.is_shifted:
        return False
    a, b = as_expr(index.extent), as_expr(extent)
    return a is b or (a.op == b.op and not a.operands and a.detail == b.detail)


def _is_copy(body: Expr) -> bool:
    """Whether it gives one element at affine indices, or a constant in its place."""
    others = [
        part.op
        for part in walk(body)
        if part.op == "read"
        or not (part.dtype == BOOL or (part.dtype == INT64 and part.op in _AFFINE_OPS))
    ]
    return [op for op in others if op not in ("constant", "where")] == ["read"]


def _is_padding(body: Expr) -> bool:
    return body.op == "where" and _is_copy(body)


def _guard_reductions(expr: Expr) -> Expr:
    """Repeats a condition inside each reduction whose indices it may keep in range."""
    if expr.op != "where" or not expr.reduces or expr.operands[0].reduces:
        return expr
    condition, if_true, if_false = expr.operands

    def guarded(branch: Expr, guard: Expr) -> Expr:
        def add_guard(part: Expr) -> Expr:
            if part.op not in REDUCTIONS or not _may_need(guard, part):
                return part
            return Expr(part.op, part.dtype, [where(guard, part.operands[0], 0)], part.detail)

        return rewrite(branch, add_guard)

    return where(condition, guarded(if_true, condition), guarded(if_false, ~condition))


def _may_need(guard: Expr, reduction: Expr) -> bool:
    if not guard.free_axes.isdisjoint(reduction.detail):
        return False  # The reduction hides an axis of the same name.
    return any(
        not _spans(index, extent)
        and not (guard.free_axes and index.free_axes.isdisjoint(guard.free_axes))
        for part in walk(reduction)
        if part.op == "read"
        for index, extent in zip(part.operands, part.detail.tensor.shape, strict=True)
    )
