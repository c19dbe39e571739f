"""Tuning on a real Dask scheduler, with workers that are processes of their own."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from distributed import Client

import tenon
from tenon.tuning import cluster, launch, worker
from tests.autotune.subjects import matmul, trials_in, wait_until

LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

WITHOUT_TENON = """
import sys
sys.modules["tenon"] = None
from distributed.cli.dask_scheduler import main
main()
"""

FREEZE = """
import os, signal
from tenon.tuning import launch
with launch._machine_lock():
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Of a scheduler that cannot import Tenon, since it need not."""
    file = tmp_path_factory.mktemp("scheduler") / "scheduler.json"
    command = [sys.executable, "-c", WITHOUT_TENON, *LOCAL, "--port", "0", "--scheduler-file", file]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            wait_until(lambda: file.exists() and file.read_text().endswith("}"), 120)
            with Client(json.loads(file.read_text())["address"], set_as_default=False) as client:
                yield client
        finally:
            scheduler.kill()


@pytest.fixture
def workers(client, tmp_path):
    """Two of them, by process. They share a lock with each other, and with no one else."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += [*LOCAL, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    processes = [
        subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) for _ in range(2)
    ]
    try:
        client.wait_for_workers(2, timeout=120)
        yield client.run(os.getpid)
    finally:
        for process in processes:
            process.kill()
            process.wait()
        wait_until(lambda: not client.nthreads())


def test_a_frozen_or_occupied_worker_holds_nothing_up(client, workers, records, monkeypatch):
    monkeypatch.setattr(worker, "SILENCE", 2)
    client.run(launch.describe_machine)
    submit, frozen = Client.submit, []

    def tune():
        result = tenon.tune(matmul(), records, trials=2, scheduler=client, threads=1)
        assert (result.trials, result.failures, result.checked) == (2, 0, True)

    def freeze_while_measuring(self, *arguments, **keywords):
        """The first job is replaced by one that takes the machine's lock and stops its worker."""
        if frozen:
            return submit(self, *arguments, **keywords)
        frozen.extend(keywords["workers"])
        return submit(self, exec, FREEZE, {}, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "submit", freeze_while_measuring)
        tune()
    tune()  # It is now frozen from the start.

    os.kill(workers[frozen[0]], signal.SIGCONT)
    busy = []

    def occupy_first(self, *arguments, **keywords):
        if not busy:
            busy.append(submit(self, time.sleep, 600, priority=1, **keywords))
        return submit(self, *arguments, **keywords)

    monkeypatch.setattr(Client, "submit", occupy_first)
    tune()
    assert not busy[0].done()


def test_workers_measure_and_are_lost(client, workers, records, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 3)
    address, submit, submitted = client.scheduler.address, Client.submit, []

    other = "aarch64" if os.uname().machine == "x86_64" else "x86-64-v3"
    with pytest.raises(tenon.InputError, match=r"no worker can measure this target: tcp.* is "):
        tenon.tune(matmul(), records, trials=1, scheduler=address, target=other)
    with pytest.raises(tenon.InputError, match="of the 1000 cores needed"):
        tenon.tune(matmul(), records, trials=1, scheduler=address, threads=1000)

    def submit_and_kill(self, *arguments, **keywords):
        [worker] = keywords["workers"]
        assert all(future.done() or name not in workers for name, future in submitted), (
            "the workers share a machine, so they must take turns"
        )
        if len(submitted) == 3 or len(trials_in(records)) == 8:
            os.kill(workers.pop(worker), signal.SIGKILL)
        submitted.append((worker, submit(self, *arguments, **keywords)))
        return submitted[-1][1]

    monkeypatch.setattr(Client, "submit", submit_and_kill)
    result = tenon.tune(matmul(), records, trials=6, scheduler=client, threads=1)
    assert (result.trials, result.failures, result.checked) == (6, 0, True)
    assert len({name for name, _ in submitted}) == 2
    assert tenon.compile(matmul(), records=records, threads=1).kernels[0].tuned
    loaded = client.run(
        lambda: {"tenon._runtime", "tenon._compiler"} & set(__import__("sys").modules)
    )
    assert list(loaded.values()) == [{"tenon._runtime"}]

    with pytest.raises(tenon.TenonError, match="no suitable worker for 3 s"):
        tenon.tune(matmul(), records, trials=6, scheduler=client, threads=1)
    assert len(set(trials_in(records))) == 8
