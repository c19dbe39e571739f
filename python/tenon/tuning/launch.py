"""What runs on a worker of a cluster. It needs only the runtime."""

import fcntl
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import tenon
from tenon import _runtime

RUNNER = Path(_runtime.__file__).with_name("libexec") / "tenon-runner"

_RENEWAL = 0.5  # seconds between renewals of the machine's lock
_STALE = 3.0  # seconds without one, after which its holder is taken to be frozen

Exit = tuple[int | None, bytes, bytes]
"""The runner's status (None after its timeout), its reply and its standard error."""


def describe_machine() -> dict[str, Any]:
    """Workers with the same `hardware` time alike, and those with the same `id` share a machine."""
    devices = json.loads(_runtime.devices())
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = {line for line in lines if line.startswith(("cpu family", "model", "CPU part"))}
    return {
        "id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "version": tenon.__version__,
        "hardware": devices["cpu"]
        | {
            "model": sorted(models),
            "opencl": [(each["type"], each["name"], each["driver"]) for each in devices["opencl"]],
        },
    }


def is_running(key: str, dask_worker: Any) -> bool:
    """Whether this worker is executing the task `key`. Dask supplies `dask_worker`."""
    return key in dask_worker.active_keys


def launch(files: Sequence[bytes], timeout: float) -> Exit:
    """Starts the runner on `files`, once no other worker on this machine is measuring."""
    with ExitStack() as stack:
        renew_lock = stack.enter_context(_machine_lock())
        reply, *arguments = (
            stack.enter_context(tempfile.TemporaryFile()) for _ in range(1 + len(files))
        )
        for file, content in zip(arguments, files, strict=True):
            file.write(content)
            file.flush()
            renew_lock()
        descriptors = [file.fileno() for file in (reply, *arguments)]
        runner = stack.enter_context(
            subprocess.Popen(
                [RUNNER, *(f"/proc/self/fd/{number}" for number in descriptors)],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=descriptors,
                start_new_session=True,
            )
        )
        stack.callback(runner.kill)
        # The timeout counts waits, so time that this worker spends frozen is not the runner's.
        for _ in range(int(timeout / _RENEWAL) + 1):
            with suppress(subprocess.TimeoutExpired):
                _, errors = runner.communicate(timeout=_RENEWAL)
                return runner.returncode, reply.read(), errors
            renew_lock()
        return None, b"", b""


@contextmanager
def _machine_lock() -> Iterator[Callable[[], None]]:
    """Excludes this machine's other workers, for as long as the function that it gives is called.

    A frozen holder would keep its lock for ever, so a lock that is not renewed is deleted, and the
    next worker makes another.
    """
    path = Path(tempfile.gettempdir(), f"tenon-measuring-{os.getuid()}")
    while True:
        with open(os.open(path, os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)) as lock:
            if _try_to_lock(lock.fileno()):
                os.utime(lock.fileno())
                yield lambda: os.utime(lock.fileno())
                return
            if time.time() - os.fstat(lock.fileno()).st_mtime > _STALE:
                path.unlink(missing_ok=True)
        time.sleep(0.05)


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
