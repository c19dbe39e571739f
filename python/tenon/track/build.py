"""One commit's modules, compiled and run by that commit's own Tenon."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tenon.comparison import subject
from tenon.comparison.kernel_changes import Rows
from tenon.comparison.worker import Worker
from tenon.errors import InputError
from tenon.reports.progress import Progress
from tenon.track.git import clean_environment
from tenon.track.repository import Commit, Repository
from tenon.track.suite import Case, Suite, read_suite


class BuildError(InputError):
    """A commit's suite, build command, model or module does not work."""


@dataclass(frozen=True)
class Compiled:
    path: Path
    producer: str
    threads: int
    compile_seconds: float
    figures: dict[str, int]


@dataclass(frozen=True)
class RemoteSubject:
    worker: Worker

    def sample(self) -> float:
        return float(self.worker.call("sample"))

    def profile(self) -> Rows:
        return [(name, nodes, seconds) for name, nodes, seconds in self.worker.call("profile")]

    def placement(self) -> tuple[str, int]:
        device, threads = self.worker.call("placement")
        return device, threads


class Build:
    """`suite` says what is measured. The commit's own suite file, if any, says how it is built."""

    def __init__(
        self,
        commit: Commit,
        suite: Suite,
        path: Path,
        scratch: Path,
        empty_submodules: Mapping[Path, str],
    ) -> None:
        self.commit, self._empty_submodules = commit, empty_submodules
        self._suite, self._folder, self._scratch = suite, path.parent, scratch
        self._compiled: dict[str, Compiled] = {}
        try:
            self._own = read_suite(path) if path.exists() else suite
        except InputError as error:
            raise BuildError(f"commit {commit.short}: {error}") from None
        self._environment = _environment(own_python=self._own.python is not None)

    def defines(self, name: str) -> bool:
        """False for a case that came later than this commit."""
        listed = self._own is not self._suite and name in self._own.cases
        return listed or os.path.exists(self._file(self._case(name).model))

    def run_build_command(self) -> None:
        if self._own.build is None:
            return
        if not self._folder.is_dir():
            raise BuildError(f"commit {self.commit.short} has no folder for the suite")
        result = subprocess.run(
            self._own.build,
            shell=True,
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if result.returncode:
            ending = result.stdout.decode(errors="replace").splitlines()[-15:]
            problem = f"the build command failed with status {result.returncode}"
            raise BuildError("\n".join([f"commit {self.commit.short}: {problem}", *ending]))

    def compiled(self, name: str) -> Compiled:
        if name not in self._compiled:
            case = self._case(name)
            path = self._scratch / f"{len(self._compiled)}.so"
            options = case.options | ({"records": self._file(case.records)} if case.records else {})
            with self._worker(name) as worker:
                facts = worker.call("compile", self._file(case.model), str(path), options)
            self._compiled[name] = Compiled(path, **facts)
        return self._compiled[name]

    @contextmanager
    def subject(self, name: str) -> Iterator[RemoteSubject]:
        case, path = self._case(name), str(self.compiled(name).path)
        with self._worker(name) as worker:
            inputs = case.inputs and self._file(case.inputs)
            worker.call("open", path, None, case.device, inputs, case.context)
            yield RemoteSubject(worker)

    def _case(self, name: str) -> Case:
        return self._own.cases.get(name) or self._suite.cases[name]

    def _file(self, name: str) -> str:
        path = self._folder / os.path.expanduser(name)
        for folder, reason in self._empty_submodules.items():
            if Path(os.path.normpath(path)).is_relative_to(folder) and not path.exists():
                raise BuildError(
                    f"commit {self.commit.short}: '{name}' is in a submodule that {reason}"
                )
        return str(path)

    def _worker(self, name: str) -> Worker:
        def error(problem: str) -> BuildError:
            return BuildError(f"commit {self.commit.short}, case '{name}': {problem}")

        python = self._file(self._own.python) if self._own.python else sys.executable
        return Worker([python, "-P", subject.__file__], self._environment, error)


def _environment(own_python: bool) -> dict[str, str]:
    """Commands find this Python and this Tenon, unless the suite brings its own."""
    environment = clean_environment()
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    folders = environment.pop("PYTHONPATH", "").split(os.pathsep)
    if not own_python and any(folders):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
    return environment


@dataclass(frozen=True)
class Builder:
    suite: Suite
    repository: Repository
    progress: Progress

    @contextmanager
    def build(self, commit: Commit | None) -> Iterator[Build]:
        """Builds a commit in a temporary worktree, or with None, the working tree as it is."""
        path = self.suite.path.parent.resolve() / self.suite.path.name
        empty_submodules = {}
        with ExitStack() as stack:
            if commit is not None:
                worktree = stack.enter_context(self.repository.worktree(commit))
                path = worktree.folder / path.relative_to(self.repository.root)
                empty_submodules = worktree.empty_submodules
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-track-"))
            commit = commit or self.repository.working_commit()
            build = Build(commit, self.suite, path, Path(scratch), empty_submodules)
            self.progress(f"Building {commit.short}", 0, 1)
            build.run_build_command()
            yield build

    def each(self, stage: str, names: Iterable[str]) -> Iterator[str]:
        """The names, with progress."""
        names = list(names)
        for done, name in enumerate(names):
            self.progress(stage, done, len(names))
            yield name
