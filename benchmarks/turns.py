"""Times engines by turns, and again if a peer ran well below its best."""

import random
import statistics
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from tenon.reports.progress import Progress, silent

Samples = dict[str, list[float]]
"""Each engine's seconds, by round. One that was left behind has only the first rounds."""

TOLERANCE = 1.1  # of a peer's time over its best


@dataclass(frozen=True)
class Plan:
    fewest_rounds: int
    most_rounds: int
    seconds: float  # after which a run ends, if it has the fewest rounds
    runs: int  # at most


@dataclass(frozen=True)
class Outcome:
    samples: Samples
    runs: int
    slowdown: float  # the most that a peer in the race took over its own best


def far_behind(times: list[float], rival: list[float]) -> bool:
    """Slower in every round: by half after two rounds, by a quarter after four."""
    least = min(own / other for own, other in zip(times, rival, strict=True))
    return len(times) >= 2 and least > 1 + max(1 / len(times), 0.25)


def run(
    samplers: Mapping[str, Callable[[], float]],
    peers: Collection[str],
    plan: Plan,
    progress: Progress = silent,
) -> Samples:
    samples: Samples = {name: [] for name in samplers}
    racing, deadline = list(samplers), time.monotonic() + plan.seconds
    for done in range(plan.most_rounds):
        if done >= plan.fewest_rounds and time.monotonic() >= deadline:
            break
        progress("Timing", done, plan.most_rounds)
        for name in random.sample(racing, len(racing)):
            samples[name].append(samplers[name]())
        rivals = [samples[name] for name in racing if name in peers]
        racing = [
            name
            for name in racing
            if name not in peers or not any(far_behind(samples[name], each) for each in rivals)
        ]
    return samples


def finishers(samples: Samples, names: Collection[str]) -> list[str]:
    rounds = max(map(len, samples.values()))
    return [name for name in names if len(samples[name]) == rounds]


def fastest(samples: Samples, names: Collection[str]) -> str:
    """By the median, of those that stayed in the race."""
    return min(finishers(samples, names), key=lambda name: statistics.median(samples[name]))


def best_half(times: list[float]) -> float:
    """A single round may be lucky, and a whole run cannot show that the machine slowed in it."""
    half = (len(times) + 1) // 2
    return min(map(statistics.median, (times, times[:half], times[-half:])))


def fairest_run(
    samplers: Mapping[str, Callable[[], float]],
    peers: Collection[str],
    plan: Plan,
    bests: dict[str, float],
    progress: Progress = silent,
) -> Outcome:
    """Keeps the run in which the peers came nearest to `bests`, which it brings up to date."""

    def slowdown(samples: Samples) -> float:
        racing = finishers(samples, peers)
        return max((statistics.median(samples[name]) / bests[name] for name in racing), default=1)

    runs: list[Samples] = []
    while not runs or (len(runs) < plan.runs and min(map(slowdown, runs)) > TOLERANCE):
        runs.append(run(samplers, peers, plan, progress))
        for name in peers:
            best = best_half(runs[-1][name])
            bests[name] = min(best, bests.get(name, best))
    kept = min(runs, key=slowdown)
    return Outcome(kept, len(runs), slowdown(kept))
