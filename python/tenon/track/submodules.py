"""Fills the submodules of a temporary worktree from the user's own clones of them.

Each becomes a repository of its own, so that nothing is written to the user's.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tenon.errors import InputError
from tenon.track.git import git

_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    commit: str


def fill_submodules(tree: Path, git_dir: Path, checkout: Path) -> dict[Path, str]:
    """`git_dir` and `checkout` are the user's, of the repository that `tree` is a commit of.

    Returns the folders that stay empty, each with the reason. The suite may not need them.
    """
    empty = {}
    for submodule in _submodules(tree):
        folder = tree / submodule.path
        clones = (git_dir / "modules" / submodule.name, checkout / submodule.path / ".git")
        clone = next((place for place in clones if (place / "HEAD").is_file()), None)
        if clone is None:
            empty[folder] = "is not cloned; run `git submodule update --init --recursive`"
            continue
        try:
            _check_out(folder, clone, submodule.commit)
        except InputError as error:
            shutil.rmtree(folder)
            folder.mkdir()
            empty[folder] = f"cannot be checked out at {submodule.commit[:7]}: {error}"
            continue
        empty |= fill_submodules(folder, clone, checkout / submodule.path)
    return empty


def _submodules(tree: Path) -> Iterator[Submodule]:
    if not (tree / ".gitmodules").is_file():
        return
    for key, path in _settings(tree, tree / ".gitmodules").items():
        if not (key.startswith("submodule.") and key.endswith(".path") and path):
            continue
        entry = git(tree, "ls-tree", "HEAD", "--", path).split()
        if entry and entry[0] == _SUBMODULE_MODE:
            yield Submodule(key.removeprefix("submodule.").removesuffix(".path"), path, entry[2])


def _check_out(folder: Path, clone: Path, commit: str) -> None:
    """What the user's clone lacks, the commit or a file in Git LFS, comes from its origin."""
    git(folder, "init", "--quiet")
    git(folder, "config", "lfs.storage", clone / "lfs")
    origin = _settings(folder, clone / "config").get("remote.origin.url", clone)
    git(folder, "remote", "add", "--", "origin", origin)
    fetch = ("fetch", "--quiet", "--depth=1", "--no-recurse-submodules")
    try:
        git(folder, "-c", "protocol.file.allow=always", *fetch, clone, commit)
    except InputError:
        git(folder, *fetch, "origin", commit)
    git(folder, "checkout", "--quiet", "--no-recurse-submodules", "--detach", commit)


def _settings(folder: Path, file: Path) -> dict[str, str]:
    listed = git(folder, "config", "--null", "--list", "--file", file)
    return {key: value for key, _, value in (item.partition("\n") for item in listed.split("\0"))}
