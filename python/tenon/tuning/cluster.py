"""Measures on the workers of a Dask distributed cluster."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from tenon.errors import InputError, TenonError
from tenon.process import import_lazily
from tenon.tuning.launch import Exit
from tenon.tuning.worker import SILENCE, Job, Worker

_PATIENCE = 10.0  # seconds to wait for the scheduler, or for a worker when there is none
_REFRESH_INTERVAL = 0.25  # seconds between looks at the scheduler's list of workers
_MOST_LOSSES = 3  # of workers, before the job that they all had is blamed

Ended = tuple[int, int | None, bytes, bytes]
"""A job's number, and its exit."""


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    """`scheduler` is an address, or a client that stays the caller's."""
    try:
        distributed = import_lazily("distributed")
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
        cluster.close()
        if client is not scheduler:
            client.close()


class Cluster:
    """Gives each machine one job at a time, and the job of a lost or stalled worker to another."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._workers: dict[str, Worker] = {}
        self._hardware: dict[tuple[str, ...], str] = {}  # the one kind that each target is timed on
        self._unfinished: dict[int, Job] = {}
        self._losses: Counter[int] = Counter()
        self._machines = 1
        self._next_refresh = 0.0
        self._last_served = time.monotonic()  # when there last was a worker to wait for

    def machines(self) -> int:
        return self._machines

    def submit(self, jobs: Sequence[Job]) -> None:
        """Takes the place of whatever is left of the previous jobs."""
        for worker in self._workers.values():
            worker.job_number = None
        self._unfinished, self._losses = dict(enumerate(jobs)), Counter()
        self._last_served = time.monotonic()

    def wait(self) -> Ended | None:
        """Returns soon, with a job if one has ended."""
        try:
            self._refresh()
            self._start_jobs()
            self._sleep()
            return self._collect()
        except (OSError, RuntimeError) as error:
            raise TenonError(
                f"lost the scheduler ({error}); the finished trials are in the records"
            ) from None

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _refresh(self) -> None:
        if time.monotonic() >= self._next_refresh:
            alive = self._client.nthreads()
            for address in self._workers.keys() - alive:
                lost = self._workers.pop(address)
                self._count_loss(lost)
                lost.close()
            for address in alive.keys() - self._workers:
                self._workers[address] = Worker(self._client, address)
            self._next_refresh = time.monotonic() + _REFRESH_INTERVAL
        for worker in self._workers.values():
            worker.poll()

    def _count_loss(self, worker: Worker) -> None:
        if worker.job_number is not None:
            self._losses[worker.job_number] += 1

    def _start_jobs(self) -> None:
        # A stalled worker keeps its job, and the first to finish that job gives the result.
        busy = [each for each in self._workers.values() if each.task and not each.is_stalled]
        for number, job in self._unfinished.items():
            if any(worker.job_number == number for worker in busy):
                continue
            suitable = self._suitable(job)
            if not suitable:
                return self._await_workers(job)
            self._last_served = time.monotonic()
            self._machines = len(set(map(_machine_of, suitable)))
            occupied = set(map(_machine_of, busy))
            free = [worker for worker in suitable if _machine_of(worker) not in occupied]
            if not free:
                return None
            free[0].start(number, job)
            busy.append(free[0])
        self._last_served = time.monotonic()
        return None

    def _suitable(self, job: Job) -> list[Worker]:
        """The workers for `job`. The first job of a target settles the hardware for the rest."""
        workers = self._workers.values()
        able = [each for each in workers if not each.shortcoming(job) and not each.is_stalled]
        target = (job["device"], *job["features"])
        if target not in self._hardware:
            if not able or any(each.is_joining and not each.is_stalled for each in workers):
                return []
            self._hardware[target] = _choose_hardware(able, job)
        return [worker for worker in able if _hardware_of(worker) == self._hardware[target]]

    def _await_workers(self, job: Job) -> None:
        """Fails unless a worker may yet start, restart or recover."""
        workers = self._workers.values()
        reasons = "; ".join(
            f"{each.address} {each.shortcoming(job) or 'does not answer, or has other hardware'}"
            for each in workers
        )
        hopeful = [each for each in workers if each.is_joining or not each.shortcoming(job)]
        if workers and not hopeful and not self._hardware:
            raise InputError(f"no worker can measure this target: {reasons}")
        # One that answers, and has our job in its queue, will come to it.
        answers = [worker.last_answer for worker in hopeful if worker.task]
        if time.monotonic() - max([self._last_served, *answers]) > _PATIENCE:
            raise TenonError(
                f"the cluster has had no suitable worker for {_PATIENCE:g} s "
                f"({reasons or 'it has none at all'}); the finished trials are in the records"
            )

    def _sleep(self) -> None:
        """For a moment, or until a job ends."""
        from distributed import wait

        if tasks := [worker.task for worker in self._workers.values() if worker.task]:
            with self._client.as_current(), suppress(TimeoutError, CancelledError):
                wait(tasks, timeout=0.05, return_when="FIRST_COMPLETED")
        else:
            time.sleep(0.05)

    def _collect(self) -> Ended | None:
        for worker in self._workers.values():
            if not worker.task or not worker.task.done():
                continue
            number, result = worker.job_number, self._result_of(worker)
            if result is not None and number is not None and number in self._unfinished:
                del self._unfinished[number]
                return (number, *result)
        for number, losses in self._losses.items():
            if losses >= _MOST_LOSSES and number in self._unfinished:
                del self._unfinished[number]
                return number, 1, b"", f"its worker was lost {losses} times".encode()
        return None

    def _result_of(self, worker: Worker) -> Exit | None:
        """Frees a worker whose task is done. Without a result, its job will be started again."""
        from distributed import KilledWorker

        task, worker.task = worker.task, None
        try:
            result: Exit = task.result(timeout=SILENCE)
            return result
        except TimeoutError:
            worker.rejoin()  # It froze before it could hand over the result.
        except (KilledWorker, CancelledError):
            self._count_loss(worker)
            self._next_refresh = 0
        except Exception as error:
            worker.failure = error
        finally:
            worker.job_number = None
        return None


def _machine_of(worker: Worker) -> str:
    return str(worker.description["id"])


def _hardware_of(worker: Worker) -> str:
    return json.dumps(worker.description["hardware"])


def _choose_hardware(workers: Sequence[Worker], job: Job) -> str:
    """The commonest, but for OpenCL one with the very type of device that `job` is for."""
    counts = Counter(map(_hardware_of, workers))
    device_type = job["device"].partition(":")[2]

    def merit(worker: Worker) -> tuple[bool, int]:
        types = [device[0] for device in worker.description["hardware"]["opencl"]]
        return device_type in types, counts[_hardware_of(worker)]

    return _hardware_of(max(workers, key=merit))
