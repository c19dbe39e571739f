"""The user's git repository. Nothing here changes its working tree, its index or its refs."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tenon.errors import InputError, TenonError
from tenon.reports.text import printable

# A hook that calls Tenon has these set, and they would point a worktree's git at the user's files.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    time: int  # of committing, in seconds since 1970
    depth: int  # how many commits lead up to it, which orders those of the same second
    dirty: bool = False  # whether the working tree had changes on top of it

    @property
    def short(self) -> str:
        return self.id[:7] + "+" * self.dirty

    def __str__(self) -> str:
        return f"{self.short} {printable(self.subject)}"


class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        try:
            self.root = Path(self._git("rev-parse", "--show-toplevel"))
        except InputError as error:
            raise InputError(f"the suite file must be in a git repository: {error}") from None

    def commit(self, revision: str, dirty: bool = False) -> Commit:
        try:
            name = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except InputError:
            raise InputError(
                f"'{revision}' is not a commit of {self.root}; in a shallow clone, fetch it first"
            ) from None
        details = self._git("log", "-1", "--no-show-signature", "--format=%ct %s", name, "--")
        time, _, subject = details.partition(" ")
        depth = int(self._git("rev-list", "--count", name, "--"))
        return Commit(name, subject, int(time), depth, dirty)

    def commits(self, revision: str) -> list[Commit]:
        """One commit, or those of a range such as main~5..main, oldest first."""
        if ".." not in revision:
            return [self.commit(revision)]
        start, end = (self.commit(part or "HEAD").id for part in revision.split("..", 1))
        names = self._git("rev-list", "--reverse", "--first-parent", end, f"^{start}", "--").split()
        if not names:
            raise InputError(f"the range '{revision}' has no commits")
        return [self.commit(name) for name in names]

    def working_commit(self) -> Commit:
        changes = self._git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
        return self.commit("HEAD", dirty=bool(changes))

    def precedes(self, earlier: Commit, later: Commit) -> bool:
        return not self._git("rev-list", "-1", earlier.id, f"^{later.id}", "--")

    def suspects(self, good: Iterable[Commit], bad: Commit) -> list[str]:
        """The commits that may be the first bad one, those that halve them best first."""
        lines = self._git("rev-list", "--bisect-all", bad.id, *(f"^{c.id}" for c in good), "--")
        return [line.split()[0] for line in lines.splitlines()]

    @contextmanager
    def worktree(self, commit: Commit) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="tenon-track-") as scratch:
            folder = Path(scratch, commit.short)
            try:
                self._git("worktree", "add", "--detach", str(folder), commit.id)
                yield folder
            finally:
                with suppress(InputError):
                    self._git("worktree", "remove", "--force", "--force", str(folder))

    def _git(self, *arguments: str) -> str:
        command = ["git", "-C", str(self.root), "-c", f"core.hooksPath={os.devnull}", *arguments]
        try:
            result = subprocess.run(command, capture_output=True, env=clean_environment())
        except FileNotFoundError:
            raise TenonError("tracking needs git, which is not installed") from None
        if result.returncode:
            raise InputError(result.stderr.decode(errors="replace").strip())
        return result.stdout.decode(errors="replace").strip()
