from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon.reports.progress import Progress
from tenon.tuning.cluster import Cluster

class ModelSource:
    def __init__(self, path: bytes, content: bytes) -> None: ...

class ConstantInput:
    def __init__(self, dtype: str, shape: Sequence[int], content: bytes, /) -> None: ...

class Dim:
    def __init__(self, least: int | None, most: int | None, typical: int | None, /) -> None: ...

class CompileOptions:
    shapes: Mapping[str, Sequence[Dim]]
    dims: Sequence[Mapping[str, int]]
    ranges: Sequence[Mapping[str, Dim]]
    constants: Mapping[str, ConstantInput]
    outputs: Sequence[str]
    ties_caches: bool
    ties: Mapping[str, str]
    last_position: Sequence[str]
    targets: Sequence[str]
    cpu: str
    device: str
    description: str
    stores_halves: bool
    threads: int
    find_sparsity: bool
    blocks: Mapping[str, tuple[int, int]]
    schedules: Mapping[str, str]
    require_tuned: bool
    disabled_passes: Sequence[str]
    disabled_algorithms: Sequence[str]
    int8_activations: bool | None
    dump: bytes
    def define_operator(self, name: str, build: Callable[[bytes], bytes]) -> None: ...

def compile(
    model: ModelSource,
    options: CompileOptions,
    records: bytes,
    descriptor: int,
    progress: Progress | None,
    /,
) -> dict[str, Any] | None: ...
def extract_tasks(model: ModelSource, options: CompileOptions, /) -> list[dict[str, Any]]: ...
def tune(
    model: ModelSource,
    options: CompileOptions,
    settings: dict[str, Any],
    runner: bytes | Cluster,
    on_heartbeat: Callable[[str], None],
    on_trial: Callable[[dict[str, Any], float, float], bool],
    /,
) -> dict[str, Any]: ...
def stop_other_threads() -> None:
    """Raises SystemExit in other threads' calls, now and later, and waits for them to end."""

def write_prior(records: bytes, path: bytes, /) -> int: ...
def compile_archive(
    model: ModelSource,
    options: CompileOptions,
    records: bytes,
    prefix: str,
    descriptor: int,
    progress: Progress | None,
    /,
) -> tuple[str, dict[str, Any] | None]:
    """Gives the manifest, and the use of the records."""
