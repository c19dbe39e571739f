"""The ES module that runs WebAssembly modules."""

import os
from pathlib import Path

from tenon.files import FilePath, write_text

_FOLDER = Path(__file__).parents[1] / "share/web"


def write_loader_beside(module: FilePath) -> list[str]:
    """Gives the paths that it wrote: none if `module` is a device or a pipe."""
    if not os.path.isfile(module):
        return []
    paths = [Path(module).with_name(name) for name in ("tenon.mjs", "tenon.d.mts")]
    for path in paths:
        write_text(path, (_FOLDER / path.name).read_text())
    return [str(path) for path in paths]
