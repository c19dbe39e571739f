"""The tuner's view of one Dask worker. Nothing here waits long for it, since it may be frozen."""

import asyncio
import pickle
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import tenon
from tenon.tuning.launch import describe_machine, is_running, launch

SILENCE = 4.0  # seconds without a sign of progress, after which a worker counts as stalled
_PROBE_INTERVAL = 1.0  # seconds; most jobs are over before they are first asked about
_SLOWEST_LINK = 1e6  # bytes a second, at which a job's files are given time to arrive


class Job(TypedDict):
    descriptors: list[int]
    timeout: float
    arch: str
    features: list[str]
    device: str
    threads: int


@dataclass
class _Launch:
    """Unpickling this calls `launch`.

    The scheduler unpickles every task, so a task that named `launch` would need Tenon there too.
    """

    files: list[bytes]
    timeout: float

    def __reduce__(self) -> tuple[Any, ...]:
        return launch, (self.files, self.timeout)


class Worker:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self.address = client, address
        self.description: dict[str, Any] = {}  # from `describe_machine`, once it has answered
        self.failure: BaseException | None = None  # why it cannot be used at all
        self.task: Any = None  # Dask's future of the job that it has
        self.job_number: int | None = None  # None if that job's result is no longer wanted
        self.last_answer = time.monotonic()
        self._progress_due = self.last_answer + SILENCE
        self._question: Future[Any] | None = self._ask(describe_machine)

    @property
    def is_joining(self) -> bool:
        return not self.description and self.failure is None

    @property
    def is_stalled(self) -> bool:
        """Whether it is frozen, or too busy with others' work to start ours. It may recover."""
        has_work = self.is_joining or self.task is not None
        return has_work and time.monotonic() > self._progress_due

    def shortcoming(self, job: Job) -> str | None:
        """Why it cannot measure `job`."""
        if self.failure is not None:
            return f"cannot use Tenon's runtime ({self.failure})"
        if not self.description:
            return "does not answer"
        hardware = self.description["hardware"]
        if self.description["version"] != tenon.__version__:
            return f"has Tenon {self.description['version']}, not {tenon.__version__}"
        if job["device"] != "cpu":
            return None if hardware["opencl"] else "has no OpenCL device"
        if hardware["arch"] != job["arch"]:
            return f"is {hardware['arch']}, not {job['arch']}"
        if missing := [name for name in job["features"] if name not in hardware["features"]]:
            return f"lacks {', '.join(missing)}"
        if hardware["threads"] < job["threads"]:
            return f"has {hardware['threads']} of the {job['threads']} cores needed"
        return None

    def start(self, number: int, job: Job) -> None:
        files = [Path(f"/proc/self/fd/{each}").read_bytes() for each in job["descriptors"]]
        call = pickle.dumps(_Launch(files, job["timeout"]))
        with warnings.catch_warnings():
            # Each module is sent once, so scattering it first would save nothing.
            warnings.filterwarnings("ignore", "Sending large graph")
            self.task = self._client.submit(pickle.loads, call, workers=[self.address], pure=False)
        self.job_number = number
        self.last_answer = time.monotonic()
        self._progress_due = self.last_answer + SILENCE + len(call) / _SLOWEST_LINK

    def poll(self) -> None:
        """Takes its answer if there is one, and now and then asks whether its job is running."""
        if self._question is not None and self._question.done():
            question, self._question = self._question, None
            self._take_answer(question.exception() or question.result().get(self.address))
        if self._question is not None or time.monotonic() < self.last_answer + _PROBE_INTERVAL:
            return
        if self.is_joining:
            self._question = self._ask(describe_machine)
        elif self.task is not None:
            self._question = self._ask(is_running, self.task.key)

    def rejoin(self) -> None:
        """Sets it aside until it has described itself again."""
        self.close()
        self.description, self._question = {}, None

    def close(self) -> None:
        if self._question is not None:
            self._question.cancel()
        self.task = None

    def _ask(self, function: Callable[..., object], *arguments: object) -> Future[Any]:
        """Calls `function` outside the worker's queue of tasks."""
        call = self._client.run(
            function, *arguments, workers=[self.address], on_error="return", asynchronous=True
        )
        return asyncio.run_coroutine_threadsafe(call, self._client.loop.asyncio_loop)

    def _take_answer(self, answer: Any) -> None:
        if isinstance(answer, ConnectionError | TimeoutError) or type(answer) is OSError:
            return  # The question did not arrive.
        self.last_answer = time.monotonic()
        if not self.is_joining:
            if answer is True:
                self._progress_due = self.last_answer + SILENCE
        elif isinstance(answer, BaseException):
            self.failure = answer
        else:
            self.description = answer or {}
