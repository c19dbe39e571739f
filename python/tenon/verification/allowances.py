"""How far each tensor may be from the reference's.

Where a model rounds activations to integers, the last bit of a float can decide a whole step, and
later layers spread that. Two correct engines then differ by as much as the reference differs from
itself when its scales are nudged, so that is what is measured and allowed. Where only the module
rounds, before block-quantised weights, the measure is how far such rounding moves the reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import onnx

from tenon._runtime import Outputs
from tenon.models.block_products import with_activations_rounded
from tenon.models.half_floats import computed_in_halves
from tenon.models.quantization import rounds_activations, step_of, with_scales_nudged
from tenon.models.reference import run_reference
from tenon.options import Activations
from tenon.tensors.arrays import Array
from tenon.tensors.differences import Difference, Tolerance, difference

NUDGE = 2**-12  # of each scale: it changes the rounding of about one value in a hundred
NUDGED_RUNS = 8  # at most
INT8_STEPS = 127
MARGIN = 3  # times the furthest that any of those runs moved a tensor


@dataclass(frozen=True)
class Allowed(Difference):
    allowed: float

    @property
    def passed(self) -> bool:
        return self.error <= self.allowed


def compare(
    model: onnx.ModelProto,
    inputs: Mapping[str, Array],
    actual: Outputs | Mapping[str, Array],
    expected: Mapping[str, Array],
    tolerance: Tolerance,
    activations: Activations | None = None,
) -> list[Allowed]:
    """One for each of `expected`. An `rtol` that the user gave replaces the rule for rounding.

    `activations` are what the module multiplies its block-quantised weights by.
    """
    found = {name: difference(name, actual[name], array) for name, array in expected.items()}
    halves = computed_in_halves(model)
    allowed: dict[str, float] = {}
    for name in found:
        own = replace(tolerance, precision=halves.get(name, tolerance.precision))
        allowed[name] = own.allowance(found[name], actual[name].dtype)
    if tolerance.rtol is None and (activations == "int8" or rounds_activations(model)):
        allowed = {name: max(limit, step_of(model, name)) for name, limit in allowed.items()}
        close = [name for name in found if allowed[name] < found[name].error < np.inf]
        means = {name: _mean_error(actual[name], expected[name]) for name in close}
        _allow_for_rounding(model, inputs, found, means, allowed, activations)
    return [Allowed(**vars(found[name]), allowed=allowed[name]) for name in found]


def _mean_error(actual: Array, expected: Array) -> float:
    finite = np.isfinite(expected)
    errors = np.abs(actual[finite].astype(np.float64) - expected[finite])
    return float(errors.mean()) if errors.size else 0.0


def _disturbed(
    model: onnx.ModelProto, activations: Activations | None, seed: int
) -> onnx.ModelProto:
    """A copy that is as right as `model`, and for each `seed` rounds a little differently."""
    if rounds_activations(model):
        model = with_scales_nudged(model, NUDGE, seed)
    return with_activations_rounded(model, INT8_STEPS - seed) if activations == "int8" else model


def _allow_for_rounding(
    model: onnx.ModelProto,
    inputs: Mapping[str, Array],
    found: dict[str, Difference],
    means: dict[str, float],
    allowed: dict[str, float],
    activations: Activations | None,
) -> None:
    """Raises `allowed` for the tensors in `means`, until it covers them or the runs are spent."""
    failing = list(means)
    steady = run_reference(model, inputs, failing) if failing else {}
    for seed in range(NUDGED_RUNS):
        if not failing:
            return
        nudged = run_reference(_disturbed(model, activations, seed), inputs, failing)
        for name, array in nudged.items():
            moved = difference(name, array, steady[name]).error
            # A few elements that move far excuse no error that is spread over all of them.
            if moved < np.inf and means[name] <= MARGIN * _mean_error(array, steady[name]):
                allowed[name] = max(allowed[name], MARGIN * moved)
        failing = [name for name in failing if allowed[name] < found[name].error]
