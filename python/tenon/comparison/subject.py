"""A module under measurement, in this process or in one of its own.

The tracker runs this file with the Tenon of other commits. So it imports nothing but the public
interface, which those have too. Only for a module with state does it use more.
"""

import json
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tenon

# Short, so that a neighbour's bursts mostly hit both sides of a round or neither.
SAMPLE_SECONDS = 0.004
_PROFILE_SECONDS = 0.05
_RELOADING_SHARE = 0.3  # of the time spent on sampling


def _with_dims(options: Mapping[str, Any]) -> dict[str, Any]:
    """In a suite file, and in JSON, a `tenon.Dim` is a table of its fields."""

    def convert(size: Any) -> Any:
        if isinstance(size, list):
            return list(map(convert, size))
        return tenon.Dim(**size) if isinstance(size, dict) else size

    return {
        key: {name: convert(value[name]) for name in value} if key in ("dims", "shapes") else value
        for key, value in options.items()
    }


class Subject:
    def open(
        self,
        module: str | bytes,
        threads: int | None,
        device: str | None,
        inputs: Any,
        context: int | None = None,
    ) -> None:
        """`module` is a path, or a module's bytes."""
        self._source, self._threads, self._device = module, threads, device
        self._module = tenon.load(module, threads, device)
        self._has_state = bool(getattr(self._module, "state", None)) or context is not None
        if self._has_state:
            self._arrays = self._module._sample(inputs, context=context)
        else:
            self._arrays = self._module.sample_inputs(inputs)
        self._bind()
        self._module.run(self._inputs, **self._keywords)
        self._bind()
        self._sampling = self._reloading = 0.0

    def sample(self) -> float:
        """Seconds a run: the fastest of a few, since a disturbance only ever adds time."""
        if self._reloading < _RELOADING_SHARE * self._sampling:
            self._reload()
        start = time.monotonic()
        timing = self._module.benchmark(
            SAMPLE_SECONDS, self._inputs, min_samples=1, **self._keywords
        )
        self._sampling += time.monotonic() - start
        return timing.minimum

    def _reload(self) -> None:
        """Where a module happens to lie in memory affects its speed, so load it afresh."""
        start = time.monotonic()
        source = self._source
        content = Path(source).read_bytes() if isinstance(source, str) else source
        self._module = tenon.load(content, self._threads, self._device)
        self._bind()
        self._reloading += time.monotonic() - start

    def _bind(self) -> None:
        """Makes new copies of the inputs, and a new state."""
        self._inputs = {name: array.copy() for name, array in self._arrays.items()}
        self._keywords: dict[str, Any] = {}
        if self._has_state:
            self._inputs, self._keywords["state"] = self._module._split(self._inputs)

    def profile(self) -> list[tuple[str, list[str], float]]:
        """The name, the nodes and the seconds of each row."""
        rows = self._module.profile(_PROFILE_SECONDS, self._inputs, **self._keywords).rows
        return [(row.name, list(row.nodes), row.seconds) for row in rows]

    def placement(self) -> tuple[str, int]:
        """The device's name, and how many threads a run keeps busy there."""
        rows = self._module.profile(_PROFILE_SECONDS, self._inputs, **self._keywords).rows
        is_parallel = any(row.kind == "wait" and row.seconds > 0 for row in rows)
        return self._module.device, self._module.threads if is_parallel else 1

    def compile(self, model: str, output: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Saves the module, and returns the figures that describe it."""
        start = time.monotonic()
        module = tenon.compile(model, **_with_dims(options))
        seconds = time.monotonic() - start
        module.save(output)
        kernels = [kernel for variant in module.variants for kernel in variant.kernels]
        threads = module.manifest["threads"]
        workspaces = [each.arena_bytes + threads * each.scratch_bytes for each in module.variants]
        return {
            "producer": module.manifest["producer"],
            "threads": threads,
            "compile_seconds": seconds,
            "figures": {
                "kernels": len(kernels),
                "sparse_kernels": sum(kernel.sparse for kernel in kernels),
                "tuned_kernels": sum(kernel.tuned for kernel in kernels),
                "module_bytes": os.path.getsize(output),
                "workspace_bytes": max(workspaces),
            },
        }


def serve(target: object) -> None:
    """Answers a `worker.Worker`: a line of JSON for each call of a method of `target`."""
    replies = open(os.dup(1), "w")  # noqa: SIM115  (lasts as long as the process)
    os.dup2(2, 1)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            reply = {"result": getattr(target, method)(*arguments)}
        except tenon.TenonError as error:
            reply = {"error": str(error)}
        wait_until_idle()
        print(json.dumps(reply), file=replies, flush=True)


def _running_threads() -> int:
    """Counts this one too. CPU time cannot tell, since the kernel updates it only at ticks."""
    count = 0
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has ended
            count += (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    return count


def wait_until_idle(pause: float = 0.001) -> None:
    """Thread pools spin for a while after a run, which would slow whoever is timed next."""
    for _ in range(1000):
        time.sleep(pause)
        if _running_threads() <= 1:
            return


if __name__ == "__main__":
    serve(Subject())
