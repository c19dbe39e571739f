"""Runs git."""

import os
import subprocess
from pathlib import Path

from tenon.errors import InputError, TenonError

# A hook that calls Tenon has these set, and they would point a worktree's git at the user's files.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}


def git(folder: Path, *arguments: str | Path) -> str:
    """Its output, decoded as a path is. No hook runs, and a failure is an `InputError`."""
    command = ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        result = subprocess.run(command, capture_output=True, env=clean_environment())
    except FileNotFoundError:
        raise TenonError("tracking needs git, which is not installed") from None
    if result.returncode:
        raise InputError(result.stderr.decode(errors="replace").strip())
    return os.fsdecode(result.stdout).strip()
