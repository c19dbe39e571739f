"""Calls the methods of an object that another process serves with `subject.serve`."""

import json
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from tenon.errors import TenonError


class Worker:
    """`error` makes the exception for a worker that does not start, refuses a call, or dies."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        error: Callable[[str], Exception] = TenonError,
    ) -> None:
        self._error = error
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed on exit)
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment, text=True
            )
        except OSError as cause:
            self._log.close()
            raise self._error(f"cannot start '{command[0]}': {cause.strerror}") from None

    def call(self, method: str, *arguments: Any) -> Any:
        """Returns once the worker has answered and is idle."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([method, arguments]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise self._error(self._describe_exit())
        reply = json.loads(line)
        if "error" in reply:
            raise self._error(reply["error"])
        return reply["result"]

    def _describe_exit(self) -> str:
        status = self._process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        return "\n".join([f"the process ended ({cause})", *lines[-8:]])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._process.kill()
        with suppress(BrokenPipeError), self._log, self._process:
            pass
