"""The fixed workload that a recorded case is timed in turns with.

A busy machine slows both, so the ratio of their times can be compared from one day to another.
"""

import json
import time

from tenon import _runtime
from tenon.comparison.subject import SAMPLE_SECONDS

_WORKLOAD = "gemm1"  # python/native/runtime/Reference.cpp; other work needs another name
_LONGEST_RUN = 0.1  # seconds: many of the scheduler's time slices
_PAUSE = 0.001  # the case starts each sample from sleep too, which the scheduler rewards


class Reference:
    def __init__(self, threads: int) -> None:
        self.name = f"{_WORKLOAD}/{threads}"  # times under one name measure the same work
        self._threads = threads
        self._fastest = _runtime.time_reference(threads, 1, SAMPLE_SECONDS)

    def sample(self, run_seconds: float) -> float:
        """Seconds a launch, in the fastest of a few runs that each have `run_seconds` of work.

        They must be as long as the case's, since short runs escape preemption and long ones do not.
        """
        launches = max(1, round(min(run_seconds, _LONGEST_RUN) / max(self._fastest, 1e-6)))
        time.sleep(_PAUSE)
        seconds = _runtime.time_reference(self._threads, launches, SAMPLE_SECONDS)
        self._fastest = min(self._fastest, seconds)
        return seconds


def references_for(device: str, threads: int) -> list[Reference]:
    """For a case that keeps `threads` busy. The one most like it is first.

    One thread is always among them, so that runs on different numbers have one in common. A GPU's
    time does not follow the CPU's load, so a case on one has none.
    """
    if device != "cpu":
        types = {each["name"]: each["type"] for each in json.loads(_runtime.devices())["opencl"]}
        if types.get(device) != "cpu":
            return []
        threads = _runtime.available_threads()
    return [Reference(count) for count in dict.fromkeys([threads, 1])]
