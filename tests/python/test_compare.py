"""The statistics, on simulated times. benchmarks/regressions.py shows them on real ones."""

from dataclasses import dataclass

import numpy as np
import pytest

import tenon
from tenon.comparison import sides
from tenon.comparison.kernel_changes import moved_kernels
from tenon.comparison.ratios import Ratio, alternate, paired_ratio
from tenon.comparison.sides import compare_sides, judge
from tests.models import perceptron


@dataclass
class Machine:
    """Its speed drifts by tens of percent, and one sample in ten is disturbed."""

    random: np.random.Generator
    drift: float = 0

    def time(self, seconds):
        self.drift = 0.99 * self.drift + self.random.normal(0, 0.02)
        disturbance = self.random.uniform(1, 3) if self.random.random() < 0.1 else 1
        return seconds * np.exp(self.drift + self.random.normal(0, 0.02)) * disturbance


@dataclass
class Side:
    machine: Machine
    seconds: float

    def sample(self):
        return self.machine.time(self.seconds)

    def profile(self):
        return [("kernel", ["node"], self.seconds)]


@pytest.mark.parametrize(("new", "verdict"), [(1.1, "slower"), (1, "same"), (0.9, "faster")])
def test_the_verdict_survives_drift_and_disturbance(new, verdict):
    machine = Machine(np.random.default_rng(0))
    results = [compare_sides(Side(machine, 1), Side(machine, new), 0.05, 60) for _ in range(20)]
    assert [result.verdict for result in results] == [verdict] * 20
    assert bool(results[0].kernels) == (verdict == "slower")


@pytest.mark.parametrize(
    ("ratio", "verdict"),
    [
        (Ratio(1.08, 1.01, 1.15), "slower"),
        (Ratio(1.08, 0.99, 1.17), "inconclusive"),
        (Ratio(1.04, 1.02, 1.06), "inconclusive"),
        (Ratio(1.03, 1.02, 1.04), "same"),
        (Ratio(0.90, 0.85, 0.99), "faster"),
    ],
)
def test_slower_means_significant_and_over_the_threshold(ratio, verdict):
    assert judge(ratio, 0.05) == verdict


def test_the_interval_is_tukey_and_mclaughlins():
    """Of the logarithms 2 to 7 are kept, and the winsorized ones have a variance of 42.5 / 9."""
    ratio = paired_ratio(np.exp([-50, 1, 2, 3, 4, 5, 6, 7, 8, 90]), [1] * 10)
    margin = 4.032143 * np.sqrt(42.5 / 9) / (0.6 * np.sqrt(10))  # Student's t, 5 degrees, 99%
    logs = np.log([ratio.low, ratio.value, ratio.high])
    assert logs == pytest.approx([4.5 - margin, 4.5, 4.5 + margin], abs=1e-5)


def test_the_interval_covers_the_truth_as_often_as_it_says():
    random = np.random.default_rng(0)
    ratios = [paired_ratio(*random.lognormal(0, 0.1, (2, 12)), confidence=0.9) for _ in range(300)]
    assert 0.85 <= np.mean([ratio.low <= 1 <= ratio.high for ratio in ratios]) <= 0.95


@pytest.mark.parametrize(("seconds", "rounds"), [(0, 6), (1e9, 2000)])
def test_doubt_ends_even_with_times_of_zero(seconds, rounds):
    result = alternate(lambda: 0.0, lambda: 0.0, lambda ratio: False, seconds)
    assert (len(result.first), result.ratio.value) == (rounds, 1)


def test_kernels_are_matched_by_their_nodes():
    old = [("bsr", ["a", "relu"], 1), ("bsr", ["b"], 1), ("softmax", ["s"], 5), ("bsr", ["c"], 1)]
    new = [("dense", ["a"], 4), ("map", ["relu"], 1), ("dense", ["b"], 4), ("dense", ["c"], 4)]
    moved = moved_kernels(old, [*new, ("softmax", ["s"], 5.1)])
    assert [(change.name, change.nodes, change.growth) for change in moved] == [
        ("bsr → dense", ["b", "c"], 6),
        ("bsr → dense + map", ["a", "relu"], 4),
    ]


def test_a_slowdown_names_the_kernel_and_gives_status_1(command):
    tenon.compile(perceptron((64, 8, 8)), threads=1).save("old.so")
    tenon.compile(perceptron((64, 8, 65536)), threads=1).save("new.so")
    result = command("compare", "old.so", "new.so", "--json")
    assert (result.status, result.json["verdict"]) == (1, "slower")
    assert "MatMul3" in result.json["kernels"][0]["nodes"]
    assert command("compare", "new.so", "old.so").status == 0


def test_doubt_fails_only_when_asked(command, monkeypatch):
    tenon.compile(perceptron()).save("m.so")
    monkeypatch.setattr(sides, "judge", lambda ratio, threshold: "inconclusive")
    line = ["compare", "m.so", "m.so", "--max-seconds", 0]
    assert command(*line).status == 0
    assert command(*line, "--fail-on", "inconclusive").status == 1
