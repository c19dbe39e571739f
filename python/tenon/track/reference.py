"""The fixed workload that a recorded case is timed in turns with.

A busy machine slows both, so the ratio of their times can be compared from one day to another.
"""

import json
from dataclasses import dataclass
from typing import Self

from tenon import _runtime
from tenon.comparison.subject import SAMPLE_SECONDS

_WORKLOAD = "gemm1"  # python/native/runtime/Reference.cpp; other work needs another name
_LONGEST_RUN = 0.1  # seconds: many of the scheduler's time slices


@dataclass(frozen=True)
class Reference:
    threads: int
    launches: int  # in a run

    @classmethod
    def lasting(cls, seconds: float, threads: int) -> Self:
        """Runs as long as a case does, since short runs escape preemption and long ones do not."""
        launch = cls(threads, launches=1).sample()
        return cls(threads, max(1, round(min(seconds, _LONGEST_RUN) / max(launch, 1e-6))))

    @property
    def name(self) -> str:
        """Times under one name measure the same work."""
        return f"{_WORKLOAD}/{self.threads}"

    def sample(self) -> float:
        """Seconds a launch, in the fastest of a few runs."""
        return _runtime.time_reference(self.threads, self.launches, SAMPLE_SECONDS)


def references_for(device: str, threads: int, seconds: float) -> list[Reference]:
    """For a case that keeps `threads` busy for `seconds` a run. The one most like it is first.

    One thread is always among them, so that runs on different numbers have one in common. A GPU's
    time does not follow the CPU's load, so a case on one has none.
    """
    if device != "cpu":
        types = {each["name"]: each["type"] for each in json.loads(_runtime.devices())["opencl"]}
        if types.get(device) != "cpu":
            return []
        threads = _runtime.available_threads()
    return [Reference.lasting(seconds, count) for count in dict.fromkeys([threads, 1])]
