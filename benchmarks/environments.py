"""Python environments for packages that only the benchmarks need, made on first use."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tenon"


class Unavailable(Exception):
    """A package, a model or a peer's build of it cannot be had."""


def python_with(name: str, packages: Sequence[str]) -> Path:
    """The environment's interpreter. To upgrade the packages, delete its folder."""
    environment = CACHE / name
    python, stamp = environment / "bin/python", environment / "installed"
    if not stamp.exists():
        print(f"Installing {', '.join(packages)} in {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *packages]).returncode:
            raise Unavailable(f"the packages for {environment} did not install")
        stamp.touch()
    return python
