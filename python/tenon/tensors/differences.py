"""How far one array is from another."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.reports.text import format_shape
from tenon.tensors.arrays import Array

_DEFAULT_RTOL = {"float64": 1e-4, "float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}


@dataclass(frozen=True)
class Difference:
    name: str
    error: float  # the largest; infinite if the shapes differ, or where NaNs and infinities are
    scale: float  # the largest finite magnitude that was expected
    detail: str  # the worst element

    @property
    def relative_error(self) -> float:
        return self.error / self.scale if self.scale else (math.inf if self.error else 0.0)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "relative_error": self.relative_error}


@dataclass(frozen=True)
class Tolerance:
    """Allows an error of `atol` plus `rtol` times the largest expected magnitude."""

    rtol: float | None = None  # by default, what suits the type: 0 for integers
    atol: float = 0.0
    precision: str = "float32"  # in which the values between the layers were stored

    def allowance(self, difference: Difference, dtype: np.dtype[Any]) -> float:
        name = self.precision if dtype.name == "float32" else dtype.name
        rtol = _DEFAULT_RTOL.get(name, 0.0) if self.rtol is None else self.rtol
        return self.atol + rtol * difference.scale


def difference(name: str, actual: Array, expected: Array) -> Difference:
    if actual.shape != expected.shape:
        detail = f"shape {format_shape(actual.shape)}, expected {format_shape(expected.shape)}"
        return Difference(name, math.inf, 0.0, detail)
    found, wanted = actual.ravel(), expected.ravel()
    wide = wanted.astype(np.float64)
    scale = float(np.abs(wide[np.isfinite(wide)]).max(initial=0))
    errors = _errors(found, wanted)
    if not errors.any():
        return Difference(name, 0.0, scale, "")
    worst = int(errors.argmax())
    place = [int(index) for index in np.unravel_index(worst, actual.shape)]
    detail = f"{found[worst]!s} at {place}, expected {wanted[worst]!s}"
    return Difference(name, float(errors[worst]), scale, detail)


def _errors(found: Array, wanted: Array) -> Array:
    left, right = found.astype(np.float64), wanted.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        errors: Array = np.abs(left - right)
    errors[np.isnan(errors)] = np.inf
    errors[(left == right) | (np.isnan(left) & np.isnan(right))] = 0
    if found.dtype.kind in "iu" and wanted.dtype.kind in "iu":
        # Float64 cannot tell large neighbouring integers apart.
        errors[(found != wanted) & (errors == 0)] = 1
    return errors
