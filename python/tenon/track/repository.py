"""The user's git repository. Nothing here changes its working tree, its index or its refs."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tenon.errors import InputError
from tenon.files import path_as_text
from tenon.reports.text import printable
from tenon.track.git import git
from tenon.track.submodules import fill_submodules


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


@dataclass(frozen=True)
class Worktree:
    folder: Path
    empty_submodules: dict[Path, str]  # each with the reason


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
        return Commit(name, path_as_text(subject), int(time), depth, dirty)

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
        """The commits that may be the first bad one. The best to test next comes first."""
        lines = self._git("rev-list", "--bisect-all", bad.id, *(f"^{c.id}" for c in good), "--")
        return [line.split()[0] for line in lines.splitlines()]

    @contextmanager
    def worktree(self, commit: Commit) -> Iterator[Worktree]:
        with tempfile.TemporaryDirectory(prefix="tenon-track-") as scratch:
            folder = Path(scratch, commit.short)
            try:
                self._git("worktree", "add", "--detach", str(folder), commit.id)
                git_dir = Path(self._git("rev-parse", "--absolute-git-dir"))
                yield Worktree(folder, fill_submodules(folder, git_dir, self.root))
            finally:
                with suppress(InputError):
                    self._git("worktree", "remove", "--force", "--force", str(folder))

    def _git(self, *arguments: str) -> str:
        return git(self.root, *arguments)
