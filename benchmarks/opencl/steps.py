"""Runs steps in another process, so that the report outlives a driver that crashes or hangs."""

import faulthandler
import multiprocessing
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from benchmarks.opencl.report import Report
from tenon.files import write_text

Value = TypeVar("Value")

PATIENCE = 1800  # seconds for one step, besides tuning, after which the driver is taken to hang


def _watched(work: Callable[[], Value], seconds: float) -> Value:
    faulthandler.dump_traceback_later(seconds, exit=True)
    return work()


class Steps:
    """Writes the report again after each step."""

    def __init__(self, report: Report, path: str) -> None:
        self._report, self._path = report, path
        self._pool = self._new_pool()
        write_text(path, str(report))

    @staticmethod
    def _new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def run(self, name: str, work: Callable[[], Value], results: dict[str, Value]) -> None:
        if sys.stderr.isatty():
            print(name, file=sys.stderr)
        seconds = PATIENCE + self._report.settings.tuning_seconds
        try:
            results[name] = self._pool.submit(_watched, work, seconds).result()
        except BrokenProcessPool:
            self._report.failures[name] = f"The process crashed, or hung for {seconds:.0f} s."
            self._pool = self._new_pool()
        except Exception as error:
            self._report.failures[name] = "".join(traceback.format_exception(error.__cause__))
        write_text(self._path, str(self._report))
