"""The runtime, without the compiler. Its errors are those of `tenon.errors`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon.future import Future

_Tensors: TypeAlias = Mapping[str, Any] | Sequence[Any] | NDArray[Any]

class Outputs(list[NDArray[Any]]):
    """A run's results in the model's order, which can also be indexed by name."""

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice, /) -> list[NDArray[Any]]: ...
    def keys(self) -> list[str]: ...
    def items(self) -> list[tuple[str, NDArray[Any]]]: ...

class DeviceArray:
    """An output that stayed on the device. Any module on that device takes it as an input."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def numpy(self) -> NDArray[Any]: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...

class Timer:
    """Times the runs that this thread makes or submits inside a `with` block."""

    @property
    def seconds(self) -> float: ...
    @property
    def device_seconds(self) -> float: ...
    def start(self) -> Timer: ...
    def stop(self) -> None: ...
    def __enter__(self) -> Timer: ...
    def __exit__(self, *details: object) -> None: ...

class Job:
    """A submitted run: the base of `tenon.future.Future`."""

    def done(self) -> bool: ...
    def result(self, timeout: float | None = None) -> Outputs:
        """Waits for the outputs, and raises the run's error if it had one."""

    def cancel(self) -> bool:
        """Ends the run before it begins, or at a loop's next iteration. False if it is over."""

    def cancelled(self) -> bool: ...
    def _abandon(self) -> None:
        """Cancels the run if it is one that may never end."""

    def _notify(self, callback: Callable[[], object]) -> None: ...

class State:
    """The base of `tenon.State`."""

    def __init__(self, source: Module | State) -> None:
        """A new state of a module, or a copy of another."""

    @property
    def length(self) -> int:
        """The extent of the axis that grows, or 0 if none does."""

    def reset(self) -> None:
        """Makes it as a new one, but keeps its memory, and the tensors that no run changes."""

    def _truncate(self, length: int) -> None: ...
    def _is_set(self, position: int) -> bool: ...
    def _read(self, position: int) -> NDArray[Any]: ...
    def _write(self, position: int, array: Any) -> None: ...

class Module:
    def __init__(
        self,
        source: str | int | bytes,
        threads: int = 0,
        device: str = "",
        lazy: bool = False,
        seed: int | None = None,
    ) -> None:
        """Loads a path, a descriptor (which is duplicated) or a module's bytes.

        `threads=0` means as many as it was compiled for, if the process may use that many. With
        `lazy`, only the manifest is read until the first run, which is also when a module for
        another target is refused.
        """

    def __call__(self, *inputs: Any, **named: Any) -> Outputs: ...
    def run(
        self,
        inputs: _Tensors,
        out: _Tensors | None = None,
        keep: Iterable[str] = (),
        *,
        seed: int | None = None,
        state: State | None = None,
    ) -> Outputs:
        """Runs on inputs by name or position. Outputs named in `keep` stay on the device.

        Runs with the same `seed` draw the same random numbers. A module with state needs `state`.
        """

    def run_async(
        self,
        inputs: _Tensors,
        out: _Tensors | None = None,
        keep: Iterable[str] = (),
        *,
        seed: int | None = None,
        state: State | None = None,
    ) -> Future:
        """Like `run`, but returns at once. Leave the arrays alone until the future is done."""

    def timer(self) -> Timer: ...
    @property
    def threads(self) -> int: ...
    @property
    def device(self) -> str:
        """The name of the device that runs it: "cpu", or an OpenCL device's own."""

    def _manifest(self) -> str: ...
    def _variants(self) -> list[int]:
        """Indexes the manifest's variants: for each size, the best one that this CPU can run."""

    def _write(self, descriptor: int, name: bytes) -> None:
        """Writes the module to an empty file, which errors call `name`."""

    def _bytes(self) -> bytes: ...
    def _check_weights(self) -> None: ...
    def _benchmark(
        self,
        inputs: _Tensors,
        min_time: float,
        max_time: float = 0,
        min_samples: int = 0,
        state: State | None = None,
    ) -> tuple[list[float], int]:
        """Returns samples of a run's seconds, and how many runs each is the mean of."""

    def _profile(self, inputs: _Tensors, min_time: float, state: State | None = None) -> str: ...

def measure(
    work: Callable[[], object], min_time: float, max_time: float = 0, min_samples: int = 0
) -> tuple[list[float], int]:
    """Times any callable with the routine behind `Module._benchmark`."""

def time_reference(threads: int, launches: int, min_time: float) -> float:
    """Times runs of the tracker's fixed workload. Returns the fastest one's seconds a launch."""

def from_dlpack(tensor: Any) -> NDArray[Any]:
    """`numpy.from_dlpack`, which here also takes bfloat16."""

def create_memory_file() -> int:
    """The descriptor of a new file in memory. Not every Python has `os.memfd_create`."""

def available_threads() -> int:
    """How many threads affinity and the cgroup's quota allow."""

def devices() -> str:
    """Lists the CPU and the OpenCL devices, as JSON."""
