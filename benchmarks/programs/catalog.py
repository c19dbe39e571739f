"""The programs, written once for every engine. `m` has the engine's abs, exp and minimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Program:
    """`term` takes `m`, the inputs, and the axes of the result and of the reduction."""

    inputs: tuple[Shape, ...]
    shape: Shape
    combiner: str
    reduction: Shape
    operations: int  # vector instructions for each term, with a multiply-add as one
    term: Callable[..., Any]

    @property
    def instructions(self) -> int:
        return math.prod(self.shape) * math.prod(self.reduction) * self.operations

    def arrays(self) -> list[NDArray[np.float32]]:
        random = np.random.default_rng(0)
        return [random.standard_normal(shape, np.float32) for shape in self.inputs]


def _capsule(m: Any, x: Any, w: Any, *axes: Any) -> Any:
    y, z, i, j, o, r, s, k, c = axes
    return x[2 * y + r, 2 * z + s, i, k, c] * w[r, s, k, j, c, o]


def _locally_connected(m: Any, x: Any, w: Any, *axes: Any) -> Any:
    n, y, z, o, r, s, c = axes
    return x[n, y + r, z + s, c] * w[y, z, o, r, s, c]


def _correlation(m: Any, a: Any, b: Any, *axes: Any) -> Any:
    dy, dz, y, z, c = axes
    return a[c, y, z] * b[c, y + dy, z + dz]


def _adder(m: Any, x: Any, w: Any, *axes: Any) -> Any:
    y, z, o, r, s, c = axes
    return m.abs(x[y + r, z + s, c] - w[o, r, s, c])


def _block_matching(m: Any, left: Any, right: Any, *axes: Any) -> Any:
    y, z, d, r, s = axes
    return m.abs(left[8 * y + r, 8 * z + s] - right[8 * y + r, 8 * z + s + d])


def _stencil(m: Any, x: Any, c: Any, i: Any, j: Any, k: Any) -> Any:
    around = x[i, j + 1, k + 1] + x[i + 2, j + 1, k + 1] + x[i + 1, j, k + 1]
    around = around + x[i + 1, j + 2, k + 1] + x[i + 1, j + 1, k] + x[i + 1, j + 1, k + 2]
    return c[i, j, k] * around + x[i + 1, j + 1, k + 1]


def _kernel_sum(m: Any, x: Any, centres: Any, w: Any, i: Any, k: Any) -> Any:
    gap = x[i] - centres[k]
    return w[k] * m.exp(-(gap * gap))


# fmt: off
PROGRAMS = {
    "min-plus": Program(
        ((384, 384), (384, 384)), (384, 384), "min", (384,), 2,
        lambda m, a, b, i, j, k: a[i, k] + b[k, j]),
    "max-product": Program(
        ((256, 384), (510, 384)), (256, 510), "max", (384,), 2,
        lambda m, a, b, i, j, k: a[i, k] * b[j, k]),
    "bottleneck": Program(
        ((256, 256), (256, 256)), (256, 256), "max", (256,), 2,
        lambda m, a, b, i, j, k: m.minimum(a[i, k], b[k, j])),
    "l1-distance": Program(
        ((512, 128), (512, 128)), (512, 512), "sum", (128,), 3,
        lambda m, a, b, i, j, k: m.abs(a[i, k] - b[j, k])),
    "capsule": Program(
        ((17, 17, 4, 4, 32), (3, 3, 4, 4, 32, 32)), (8, 8, 4, 4, 32), "sum", (3, 3, 4, 32), 1,
        _capsule),
    "locally-connected": Program(
        ((32, 14, 14, 16), (12, 12, 32, 3, 3, 16)), (32, 12, 12, 32), "sum", (3, 3, 16), 1,
        _locally_connected),
    "correlation": Program(
        ((64, 48, 64), (64, 56, 72)), (9, 9, 48, 64), "sum", (64,), 1, _correlation),
    "bilinear": Program(
        ((64, 96), (64, 96, 96), (64, 96)), (64, 64), "sum", (96, 96), 1,
        lambda m, x, w, z, n, o, i, j: x[n, i] * w[o, i, j] * z[n, j]),
    "adder-conv": Program(
        ((30, 30, 32), (64, 3, 3, 32)), (28, 28, 64), "sum", (3, 3, 32), 3, _adder),
    "dilation": Program(
        ((518, 518), (7, 7)), (512, 512), "max", (7, 7), 2,
        lambda m, x, w, i, j, r, s: x[i + r, j + s] + w[r, s]),
    "block-matching": Program(
        ((256, 512), (256, 575)), (32, 64, 64), "sum", (8, 8), 3, _block_matching),
    "kernel-sum": Program(
        ((2048,), (1024,), (1024,)), (2048,), "sum", (1024,), 16, _kernel_sum),
    "stencil": Program(
        ((66, 66, 130), (64, 64, 128)), (64, 64, 128), "sum", (), 6, _stencil),
}
# fmt: on


def traced(te: Any, m: Any, program: Program, reduce_axis: Callable[[int], Any]) -> list[Any]:
    """The inputs and then the result, in Tenon's `te` or in TVM's."""
    inputs = [te.placeholder(shape, "float32", f"x{n}") for n, shape in enumerate(program.inputs)]
    inner = [reduce_axis(extent) for extent in program.reduction]

    def element(*outer: Any) -> Any:
        term = program.term(m, *inputs, *outer, *inner)
        return getattr(te, program.combiner)(term, axis=inner) if inner else term

    return [*inputs, te.compute(program.shape, element, name="y")]
