"""The recipe for a cluster that requires TLS, as docs/tuning.md gives it."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import onnx
import pytest
from distributed import Client, Security

import tenon
from tests.autotune.subjects import matmul, trials_in, wait_until

pytestmark = pytest.mark.full
LOCAL = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"


def certify(folder, name, authority=None):
    line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    line += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if authority:
        line += f" -CA {authority}.pem -CAkey {authority}.key"
    subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)


def security(folder, name):
    return Security(
        tls_ca_file=str(folder / "ca.pem"),
        tls_client_cert=str(folder / f"{name}.pem"),
        tls_client_key=str(folder / f"{name}.key"),
        require_encryption=True,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certify(folder, "ca")
    certify(folder, "stranger")
    for name in ("scheduler", "worker", "me"):
        certify(folder, name, authority="ca")
    onnx.save(matmul(), folder / "model.onnx")
    return folder


@pytest.fixture(scope="module")
def address(folder):
    with ExitStack() as stack:

        def start(role, flags):
            keys = f"--tls-ca-file ca.pem --tls-cert {role}.pem --tls-key {role}.key"
            line = [sys.executable, "-m", "dask", *f"{role} {flags} {keys} {LOCAL}".split()]
            stack.callback(stack.enter_context(subprocess.Popen(line, cwd=folder)).kill)

        start("scheduler", "--protocol tls --port 0 --scheduler-file scheduler.json")
        file = folder / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        start("worker", f"{address} --no-nanny --local-directory .")
        with Client(address, security=security(folder, "me")) as client:
            client.wait_for_workers(1, timeout=120)
        yield address


def tune_as(name, folder, address, records):
    files = {"CA_FILE": "ca.pem", "CLIENT__CERT": f"{name}.pem", "CLIENT__KEY": f"{name}.key"}
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{key}": files[key] for key in files if name}
    line = [sys.executable, "-m", "tenon", "tune", "model.onnx", "--records", records]
    line += ["--trials", "2", "--threads", "1", "--scheduler", address]
    return subprocess.run(
        line, cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )


def test_a_client_with_a_certificate_tunes(folder, address, records):
    assert address.startswith("tls://127.0.0.1:")
    with Client(address, security=security(folder, "me")) as client:
        result = tenon.tune(matmul(), records, trials=2, threads=1, scheduler=client)
    assert (result.trials, result.failures) == (2, 0)


def test_the_command_takes_its_certificate_from_the_environment(folder, address, records):
    result = tune_as("me", folder, address, records)
    assert result.returncode == 0, result.stderr
    assert len(trials_in(records)) == 2


@pytest.mark.parametrize("name", ["stranger", None])
def test_without_the_authoritys_certificate_it_is_refused(folder, address, records, name):
    result = tune_as(name, folder, address, records)
    assert result.returncode == 2, result.stderr
    assert result.stderr.startswith(f"tenon: error: cannot reach the scheduler at {address}")
    assert not records.exists()
