"""What runs on a worker of a cluster. It needs only the runtime."""

import fcntl
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import tenon
from tenon import _runtime

RUNNER = Path(_runtime.__file__).with_name("libexec") / "tenon-runner"

Exit = tuple[int | None, bytes, bytes]
"""The runner's status (None after its timeout), its standard output and its standard error."""


def describe_machine() -> dict[str, Any]:
    """Two workers with the same `hardware` time alike, and with the same `id` share it."""
    devices = json.loads(_runtime.devices())
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = {line for line in lines if line.startswith(("model name", "CPU part"))}
    return {
        "id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "version": tenon.__version__,
        "hardware": devices["cpu"]
        | {
            "model": sorted(line.partition(":")[2].strip() for line in models),
            "opencl": [(device["type"], device["name"]) for device in devices["opencl"]],
        },
    }


def launch(files: Sequence[bytes], timeout: float) -> Exit:
    """Starts the runner on `files`, once no other worker on this machine is measuring."""
    with ExitStack() as stack:
        lock = os.path.join(tempfile.gettempdir(), f"tenon-measuring-{os.getuid()}")
        descriptor = os.open(lock, os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX)

        descriptors = []
        for content in files:
            file = stack.enter_context(open(os.memfd_create("tenon-tuning"), "wb"))
            file.write(content)
            file.flush()
            descriptors.append(file.fileno())
        with suppress(subprocess.TimeoutExpired):
            ended = subprocess.run(
                [RUNNER, *(f"/proc/self/fd/{number}" for number in descriptors)],
                capture_output=True,
                pass_fds=descriptors,
                process_group=0,
                timeout=timeout,
            )
            return ended.returncode, ended.stdout, ended.stderr
        return None, b"", b""
