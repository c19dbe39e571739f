"""The peers' environment, and their builds of models, which are slow to make and so are cached."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import zoo
from benchmarks.environments import CACHE, Unavailable, python_with
from tenon.files import write_text
from tenon.tensors.arrays import by_name
from tenon.track.machine import this_machine

PACKAGES = [
    "openvino",
    "iree-base-compiler",
    "iree-base-runtime",
    "apache-tvm[meta-schedule,popen-pool]==0.27.*",
    "apache-tvm-ffi<0.1.15",  # with 0.1.16, TVM 0.27 crashes when it saves a workload
    "onnx",
    "onnxruntime",
]
PEERS = ["openvino", "iree", "tvm"]
TVM_SECONDS = 180


@dataclass(frozen=True)
class Build:
    path: Path
    facts: dict[str, Any]


def python() -> Path:
    return python_with("peers", PACKAGES)


def _folder(kind: str, model: Path, *settings: object) -> Path:
    """Another file, CPU, setting or release of a peer gives another folder."""
    releases = [
        found.name
        for package in ("apache_tvm", "iree_base_compiler")
        for found in python().parents[1].glob(f"lib/*/site-packages/{package}-*.dist-info")
    ]
    status = model.stat()
    key = repr([status.st_size, status.st_mtime_ns, this_machine().cpu, releases, settings])
    return CACHE / "builds" / kind / f"{model.stem}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def complaint(log: str) -> str:
    """The compiler's first error, or else its last words."""
    error = re.search(r"\w*[Ee]rror: .*", log)
    return error[0] if error else log.strip().rpartition("\n")[2]


def cached(folder: Path, output: Path, command: list[str]) -> Build:
    """Runs a command that writes `output` and prints facts, once. A refusal is remembered too."""
    record, log = folder / "facts.json", folder / "log"
    if not record.exists():
        print(f"Building {output}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        start = time.monotonic()
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        log.write_text(result.stderr)
        if result.returncode < 0:
            raise Unavailable(f"its compiler ended by signal {-result.returncode}; see {log}")
        if result.returncode:
            facts = {"failure": complaint(result.stderr)[:300]}
        else:
            facts = json.loads(result.stdout.splitlines()[-1])
        write_text(record, json.dumps(facts | {"compile_seconds": time.monotonic() - start}))
    facts = json.loads(record.read_text())
    if "failure" in facts:
        raise Unavailable(f"{facts['failure']}\nSee {log}, and delete its folder to try again.")
    return Build(output, facts)


def build(peer: str, model: Path, inputs: Path, threads: int, tvm_seconds: float) -> Build:
    """What the peer loads to run the model: for some, the ONNX file."""
    if peer not in ("iree", "tvm"):
        return Build(model, {})
    command = [str(python()), "-m", f"benchmarks.peers.{peer}_compiler", str(model), str(inputs)]
    shapes = sorted((name, array.shape) for name, array in by_name(inputs, []).items())
    if peer == "iree":
        flags = Path(__file__).with_name("iree_flags.txt").read_text()
        folder = _folder(peer, model, shapes, flags)
        output = folder / "model.vmfb"
        return cached(folder, output, [*command, str(output)])
    cores = max(2, threads)  # one build serves one thread and two
    folder = _folder(peer, model, shapes, cores, float(tvm_seconds))
    database = _folder("tvm-databases", zoo.unpruned(model), shapes, cores)
    output = folder / "model.so"
    settings = [f"--cores={cores}", f"--seconds={tvm_seconds}"]
    return cached(folder, output, [*command, str(output), str(database), *settings])
