"""Writes a stage as the expression of a `tenon.Compute` node. docs/formats.md has the format."""

import json
import struct
from collections.abc import Mapping
from typing import Any

from tenon.te.dtypes import is_float, onnx_type
from tenon.te.expressions import REDUCTIONS, Axis, Expr, as_expr, rewrite, walk
from tenon.te.places import mistake
from tenon.te.tensors import Tensor

_MOST_AXES = 12  # that splitting may leave

Sizes = Mapping[str, tuple[Tensor, int]]
"""For each dim, an input that has it, and at which dimension."""


def encode(stage: Tensor, body: Expr, sizes: Sizes) -> tuple[str, list[Tensor]]:
    """The expression, and the tensors that the node has to take."""
    reduces = body.op in REDUCTIONS
    term = body.operands[0] if reduces else body
    result, reduction = list(stage.axes) or [Axis(1)], list(body.detail if reduces else ())
    term = _split_axes(term, [result, reduction])
    steps = _Steps(result + reduction, sizes, stage.place)
    expression = {
        "place": stage.place,
        "combiner": body.op if reduces else "sum",
        "rank": len(result),
        "axes": [steps.add(as_expr(axis.extent)) for axis in result + reduction],
        "shape": [steps.add(as_expr(extent)) for extent in stage.shape],
        "steps": steps.ending_in(term),
    }
    return json.dumps(expression, separators=(",", ":")), list(steps.inputs)


def _split_axes(term: Expr, groups: list[list[Axis]]) -> Expr:
    """Makes two axes of one that is divided by a number, so that i // 4 and i % 4 are affine."""
    while sum(map(len, groups)) < _MOST_AXES:
        found = next(filter(None, map(_division_of_axis, walk(term))), None)
        if found is None:
            break
        axis, extent, divisor = found
        parts = Axis(extent // divisor), Axis(divisor)
        for group in groups:
            group[:] = [new for old in group for new in (parts if old is axis else [old])]
        term = _with_parts(term, axis, divisor, *parts)
    return term


def _division_of_axis(expr: Expr) -> tuple[Axis, int, int] | None:
    if expr.op not in ("floor_divide", "mod"):
        return None
    axis, by = expr.operands
    if not isinstance(axis, Axis) or axis.is_shifted or by.op != "constant":
        return None
    extent, divisor = axis.extent, by.detail
    if isinstance(extent, int) and 0 < divisor <= extent and extent % divisor == 0:
        return axis, extent, divisor
    return None


def _with_parts(term: Expr, axis: Axis, divisor: int, quotient: Axis, remainder: Axis) -> Expr:
    whole = quotient * divisor + remainder

    def replace(expr: Expr) -> Expr:
        if expr.op in ("floor_divide", "mod") and expr.operands[0] is whole:
            by = expr.operands[1]
            if by.op == "constant" and by.detail == divisor:
                return remainder if expr.op == "mod" else quotient
        return whole if expr is axis else expr

    return rewrite(term, replace)


class _Steps:
    """Equal parts of an expression share a step, by which the compiler knows them to be equal."""

    def __init__(self, axes: list[Axis], sizes: Sizes, place: str) -> None:
        self._axes: dict[Expr, int] = {axis: number for number, axis in enumerate(axes)}
        self._sizes, self._place = sizes, place
        self._steps: list[dict[str, Any]] = []
        self._numbers: dict[str, int] = {}
        self.inputs: dict[Tensor, int] = {}

    def ending_in(self, term: Expr) -> list[dict[str, Any]]:
        def from_start(part: Expr) -> Expr:
            return part + part.start if isinstance(part, Axis) and part.is_shifted else part

        last = self.add(rewrite(term, from_start))
        return self._steps if last == len(self._steps) - 1 else [*self._steps, self._steps[last]]

    def add(self, root: Expr) -> int:
        numbers: dict[Expr, int] = {}
        for expr in walk(root):
            step = {"op": expr.op, "type": onnx_type(expr.dtype)} | self._details(expr)
            if expr.operands:
                step["operands"] = [numbers[operand] for operand in expr.operands]
            key = repr(step | {"place": None} if "place" in step else step)
            numbers[expr] = self._numbers.setdefault(key, len(self._steps))
            if numbers[expr] == len(self._steps):
                self._steps.append(step)
        return numbers[root]

    def _details(self, expr: Expr) -> dict[str, Any]:
        match expr.op:
            case "constant":
                form = "d" if is_float(expr.dtype) else "q" if expr.detail < 0 else "Q"
                return {"number": struct.unpack("q", struct.pack(form, expr.detail))[0]}
            case "axis":
                return {"number": self._axes[expr]}
            case "dim":
                if expr.detail not in self._sizes:
                    raise mistake(f"no input has {expr!r} in its shape", self._place)
                tensor, dimension = self._sizes[expr.detail]
                return {"op": "size", "input": self._input(tensor), "number": dimension}
            case "read":
                return {"input": self._input(expr.detail.tensor), "place": expr.detail.place}
            case "within":
                return {"place": expr.detail}
        return {}

    def _input(self, tensor: Tensor) -> int:
        return self.inputs.setdefault(tensor, len(self.inputs))
