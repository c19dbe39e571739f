"""Measures on the workers of a Dask distributed cluster."""

import json
import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

import tenon
from tenon.errors import InputError, TenonError
from tenon.tuning.launch import Exit, describe_machine, launch

_PATIENCE = 10.0  # seconds to wait for the scheduler, or for a worker when there is none
_GLANCE = 0.25  # seconds between looks at which workers are alive
_MOST_LOSSES = 3  # of workers, before the job that they all had is blamed


class Job(TypedDict):
    descriptors: list[int]
    timeout: float
    arch: str
    features: list[str]
    device: str
    threads: int


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    """`scheduler` is an address, or a client that stays the caller's."""
    try:
        import distributed
    except ImportError:
        raise TenonError(
            "tuning on a cluster needs Dask: pip install 'tenon-compiler[dask]'"
        ) from None
    if isinstance(scheduler, distributed.Client):
        client = scheduler
    elif isinstance(scheduler, str) and scheduler:
        try:
            client = distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach the scheduler at {scheduler}: {error}") from None
    else:
        raise InputError(
            f"scheduler must be an address like 'tcp://host:8786' or a Client, not {scheduler!r}"
        )
    cluster = Cluster(client)
    try:
        yield cluster
    finally:
        cluster.submit([])
        if client is not scheduler:
            client.close()


def _shortcoming(machine: dict[str, Any] | Exception, job: Job) -> str | None:
    """Why a worker cannot measure `job`."""
    if not isinstance(machine, dict):
        return f"cannot use Tenon's runtime ({machine})"
    hardware = machine["hardware"]
    if machine["version"] != tenon.__version__:
        return f"has Tenon {machine['version']}, not {tenon.__version__}"
    if job["device"] != "cpu":
        return None if hardware["opencl"] else "has no OpenCL device"
    if hardware["arch"] != job["arch"]:
        return f"is {hardware['arch']}, not {job['arch']}"
    if missing := [name for name in job["features"] if name not in hardware["features"]]:
        return f"lacks {', '.join(missing)}"
    if hardware["threads"] < job["threads"]:
        return f"has {hardware['threads']} of the {job['threads']} cores needed"
    return None


def _preference(machine: dict[str, Any], job: Job) -> bool:
    """Whether it has the very kind of OpenCL device that `job` was scheduled for."""
    kind = job["device"].partition(":")[2]
    return any(device[0] == kind for device in machine["hardware"]["opencl"])


class Cluster:
    """Gives each machine one job at a time, and the job of a lost worker to another."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._workers: dict[str, dict[str, Any] | Exception] = {}
        self._hardware: dict[tuple[str, ...], str] = {}  # the one kind that each target is timed on
        self._jobs: Sequence[Job] = []
        self._waiting: deque[int] = deque()
        self._running: dict[str, tuple[int, Any]] = {}  # by worker: the job and its future
        self._losses: dict[int, int] = {}
        self._machines = 1
        self._next_glance = 0.0
        self._last_served = time.monotonic()

    def machines(self) -> int:
        return self._machines

    def submit(self, jobs: Sequence[Job]) -> None:
        """Takes the place of whatever is left of the previous jobs."""
        self._running.clear()
        self._jobs, self._waiting, self._losses = jobs, deque(range(len(jobs))), {}
        self._last_served = time.monotonic()

    def wait(self) -> list[tuple[int, int | None, bytes, bytes]]:
        """Returns soon, with the number and the exit of each job that has ended."""
        from distributed import wait

        try:
            if time.monotonic() >= self._next_glance:
                self._glance()
            self._start_jobs()
            if futures := [future for _, future in self._running.values()]:
                with self._client.as_current(), suppress(TimeoutError, CancelledError):
                    wait(futures, timeout=0.05, return_when="FIRST_COMPLETED")
            else:
                time.sleep(0.05)
            return self._collect()
        except (OSError, RuntimeError) as error:
            raise TenonError(
                f"lost the scheduler ({error}); the finished trials are in the records"
            ) from None

    def _glance(self) -> None:
        alive = self._client.nthreads()
        self._workers = {name: self._workers[name] for name in alive if name in self._workers}
        if newcomers := [name for name in alive if name not in self._workers]:
            self._workers |= self._client.run(
                describe_machine, workers=newcomers, on_error="return"
            )
        self._next_glance = time.monotonic() + _GLANCE

    def _suitable(self, job: Job) -> dict[str, str]:
        """The workers for `job`, each with its machine. The commonest hardware is kept for good."""
        able = {
            name: machine
            for name, machine in self._workers.items()
            if isinstance(machine, dict) and not _shortcoming(machine, job)
        }
        if not able:
            return {}
        kinds = {name: json.dumps(machine["hardware"]) for name, machine in able.items()}
        counts = list(kinds.values())
        best = max(able, key=lambda name: (_preference(able[name], job), counts.count(kinds[name])))
        chosen = self._hardware.setdefault((job["device"], *job["features"]), kinds[best])
        return {name: machine["id"] for name, machine in able.items() if kinds[name] == chosen}

    def _start_jobs(self) -> None:
        while self._waiting:
            job = self._jobs[self._waiting[0]]
            workers = self._suitable(job)
            if not workers:
                return self._await_workers(job)
            self._last_served = time.monotonic()
            self._machines = len(set(workers.values()))
            busy = {workers.get(name) for name in self._running}
            free = next((name for name, machine in workers.items() if machine not in busy), None)
            if free is None:
                return None
            files = [Path(f"/proc/self/fd/{number}").read_bytes() for number in job["descriptors"]]
            with warnings.catch_warnings():
                # Each module is sent once, so scattering it first would save nothing.
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(
                    launch, tuple(files), job["timeout"], workers=[free], pure=False
                )
            self._running[free] = (self._waiting.popleft(), future)
        return None

    def _await_workers(self, job: Job) -> None:
        """One may be starting, or restarting. Those that could never serve are refused at once."""
        if self._hardware or not self._workers:
            if time.monotonic() - self._last_served > _PATIENCE:
                raise TenonError(
                    f"the cluster has had no suitable worker for {_PATIENCE:g} s; "
                    "the finished trials are in the records"
                )
            return
        reasons = [f"{name} {_shortcoming(found, job)}" for name, found in self._workers.items()]
        raise InputError(f"no worker can measure this target: {'; '.join(reasons)}")

    def _collect(self) -> list[tuple[int, int | None, bytes, bytes]]:
        ended: list[tuple[int, int | None, bytes, bytes]] = []
        for worker, (number, future) in list(self._running.items()):
            if worker in self._workers and not future.done():
                continue
            del self._running[worker]
            try:
                result: Exit = future.result(timeout=_PATIENCE if future.done() else 0)
                ended.append((number, *result))
            except (Exception, CancelledError) as error:
                future.cancel()
                self._next_glance = 0
                self._losses[number] = self._losses.get(number, 0) + 1
                if self._losses[number] < _MOST_LOSSES:
                    self._waiting.appendleft(number)
                else:
                    reason = f"its worker failed {_MOST_LOSSES} times: {error!r}"
                    ended.append((number, 1, b"", reason.encode()))
        return ended
