"""Finds the change points of a series of times: where its level moves by more than its noise.

The algorithm is optimal partitioning (Jackson and others, 2005) of the logarithms: a dynamic
program finds the piecewise constant fit with the least squared error plus a penalty for each piece.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Standard deviations of the logarithms that are expected on a shared runner.
UNPAIRED_NOISE, PAIRED_NOISE = 0.1, 0.05
_MOST_NOISE = 0.15
_FEWEST_GAPS = 4  # for their median to be noise, and not itself a step
_SMALLEST_STEP = 1.05


@dataclass(frozen=True)
class ChangePoint:
    index: int  # of the first time at the new level
    ratio: float  # the new level over the old


def change_points(
    times: Sequence[float], expected_noise: float = UNPAIRED_NOISE
) -> list[ChangePoint]:
    if len(times) < 2:
        return []
    logs = np.log(np.maximum(times, 1e-12))
    edges = _optimal_partition(
        logs / _noise(logs, expected_noise), penalty=4 * math.log(len(logs)) + 10
    )
    levels = [float(np.median(logs[start:end])) for start, end in itertools.pairwise(edges)]
    return [
        ChangePoint(edge, math.exp(after - before))
        for edge, (before, after) in zip(edges[1:], itertools.pairwise(levels), strict=False)
        if abs(after - before) > math.log(_SMALLEST_STEP)
    ]


def _noise(logs: np.ndarray, expected: float) -> float:
    """Estimates the standard deviation from the median gap between neighbours."""
    gaps = np.abs(np.diff(logs))
    most = _MOST_NOISE if len(gaps) >= _FEWEST_GAPS else 1.5 * expected
    seen = min(statistics.median_low(gaps) / (0.6745 * math.sqrt(2)), most)
    # A short series may look calm by chance, so the expected noise counts as two more gaps.
    return math.sqrt((len(gaps) * seen**2 + 2 * expected**2) / (len(gaps) + 2))


def _optimal_partition(values: np.ndarray, penalty: float) -> list[int]:
    """The edges of the flat pieces with the least squared error, at `penalty` a piece."""
    sums, squares = (np.concatenate([[0], np.cumsum(values**power)]) for power in (1, 2))
    best = np.zeros(len(values) + 1)
    starts = [0]
    for end in range(1, len(values) + 1):
        errors = (
            squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        )
        costs = best[:end] + errors + penalty
        starts.append(int(costs.argmin()))
        best[end] = costs.min()
    edges = [len(values)]
    while edges[0]:
        edges.insert(0, starts[edges[0]])
    return edges
