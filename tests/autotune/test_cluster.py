"""Tuning on a real Dask scheduler, with workers that are processes of their own."""

import os
import signal
import subprocess
import sys

import pytest
from distributed import Client, LocalCluster

import tenon
from tenon.tuning import cluster
from tests.autotune.subjects import matmul, trials_in


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, scheduler_port=0, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def workers(client, tmp_path):
    """Two of them, by process."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    command += ["--no-nanny", "--nthreads", "2", "--local-directory", tmp_path]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        client.wait_for_workers(2, timeout=120)
        yield client.run(os.getpid)
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
