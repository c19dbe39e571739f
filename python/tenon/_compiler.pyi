from collections.abc import Mapping, Sequence

from tenon.progress import Progress

class ModelSource:
    def __init__(self, path: bytes, content: bytes) -> None: ...

class ConstantInput:
    def __init__(self, dtype: str, shape: Sequence[int], content: bytes, /) -> None: ...

class CompileOptions:
    def __init__(
        self,
        *,
        shapes: Mapping[str, Sequence[int]],
        dims: Sequence[Mapping[str, int]],
        constants: Mapping[str, ConstantInput],
        outputs: Sequence[str],
        targets: Sequence[str],
        cpu: str,
        device: str,
        threads: int,
        find_sparsity: bool,
        blocks: Mapping[str, tuple[int, int]],
        require_tuned: bool,
        disabled_passes: Sequence[str],
        dump: bytes,
    ) -> None: ...

def compile(
    model: ModelSource, options: CompileOptions, descriptor: int, progress: Progress | None, /
) -> None: ...
def compile_archive(
    model: ModelSource,
    options: CompileOptions,
    prefix: str,
    descriptor: int,
    progress: Progress | None,
    /,
) -> str:
    """Gives the manifest."""
