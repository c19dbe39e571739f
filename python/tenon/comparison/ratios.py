"""The ratio of two times, with a confidence interval, from rounds that measure both.

A machine's speed drifts, but it hardly does within one round. So the ratio is taken round by
round, and the rounds that something else disturbed are trimmed away.
"""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tenon.process import import_lazily
from tenon.reports.progress import Progress, silent

# High, because the interval is tested repeatedly as rounds come in, and each test can err.
CONFIDENCE = 0.99
_TRIMMED = 0.2  # of the rounds, at each end
_FEWEST_ROUNDS, _FIRST_LOOK, _MOST_ROUNDS = 6, 12, 2000


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float  # the ends of the confidence interval
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f}x ({self.low:.3f} to {self.high:.3f})"


def paired_ratio(
    above: Sequence[float], below: Sequence[float], confidence: float = CONFIDENCE
) -> Ratio:
    """The trimmed geometric mean of above[i] / below[i], with Tukey and McLaughlin's interval."""
    tiny = 1e-12  # a time of zero is legal
    logs = np.log(np.maximum(above, tiny) / np.maximum(below, tiny))
    if len(logs) < 2:
        return Ratio(math.exp(logs[0]), 0.0, math.inf)
    trimmed = int(_TRIMMED * len(logs))
    kept = np.sort(logs)[trimmed : len(logs) - trimmed]
    winsorized = logs.clip(kept[0], kept[-1])
    standard_error = winsorized.std(ddof=1) / ((1 - 2 * _TRIMMED) * math.sqrt(len(logs)))
    t_quantile = import_lazily("scipy.special").stdtrit(len(kept) - 1, (1 + confidence) / 2)
    mean, margin = kept.mean(), t_quantile * standard_error
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


@dataclass(frozen=True)
class Rounds:
    first: list[float]
    second: list[float]

    @property
    def ratio(self) -> Ratio:
        """The second's time over the first's."""
        return paired_ratio(self.second, self.first)


def alternate(
    first: Callable[[], float],
    second: Callable[[], float],
    settled: Callable[[Ratio], bool],
    max_seconds: float,
    progress: Progress = silent,
) -> Rounds:
    """Samples both, in random order, until the ratio is `settled` or the time is up."""
    rounds = Rounds([], [])
    turns = [(first, rounds.first), (second, rounds.second)]
    order = random.Random()
    start, look = time.monotonic(), _FIRST_LOOK
    for count in range(1, _MOST_ROUNDS + 1):
        order.shuffle(turns)
        for sample, samples in turns:
            samples.append(sample())
        elapsed = time.monotonic() - start
        progress("Timing, in seconds at most", int(min(elapsed, max_seconds)), int(max_seconds))
        if count >= _FEWEST_ROUNDS and elapsed >= max_seconds:
            break
        if count == look:
            if settled(rounds.ratio):
                break
            look += look // 2
    return rounds
