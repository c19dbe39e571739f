"""The tracker on real repositories. Only the tutorial's test depends on times."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests.models import perceptron

SUITE = """
fail_on = ["figures"]
[cases.net]
model = "net.onnx"
timed = false
"""


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def commit(message, layers=None, suite=None):
    if layers:
        onnx.save(perceptron([8] * (layers + 1)), "net.onnx")
    if suite:
        Path("tenon.toml").write_text(suite)
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message", message)
    return git("rev-parse", "HEAD")


@pytest.fixture
def first(command):
    git("init", "--quiet")
    Path(".gitignore").write_text("tenon-history\n")
    return commit("First", layers=1, suite=SUITE)


def test_record_stores_a_file_a_run_and_exports(command, first):
    commit("Time it", suite=SUITE.replace("timed = false", "threads = 1"))
    command("track", "record", first)
    result = command("track", "record", "--benchmark-json", "out.json", "--json")
    assert len(list(Path("tenon-history").iterdir())) == 2
    stored = json.loads(Path(result.json["runs"][0]["file"]).read_text())
    assert (stored["format"], stored["commit"]["subject"]) == (1, "Time it")
    net = stored["cases"]["net"]
    assert net["figures"]["kernels"] == 1
    assert net["reference"] == "gemm1/1"
    assert len(net["reference_samples"]["gemm1/1"]) == len(net["samples"]) >= 5
    exported = json.loads(Path("out.json").read_text())["benchmarks"]
    assert [entry["real_time"] for entry in exported] == [1e9 * each for each in net["samples"]]
    assert {(entry["name"], entry["time_unit"]) for entry in exported} == {("net", "ns")}


def test_a_broken_limit_fails_the_record(command, first):
    Path("tenon.toml").write_text(SUITE + "limits = { sparse_kernels = 1, kernels = 1 }")
    result = command("track", "record", "--json")
    (run,) = result.json["runs"]
    assert (result.status, run["commit"]["dirty"]) == (1, True)
    assert run["failures"] == ["net: sparse_kernels is 0, and must be at least 1"]


def test_compare_gates_on_figures_and_leaves_the_working_tree_alone(command, first):
    shutil.copy("net.onnx", "new.onnx")
    new_case = '[cases."a|<b>"]\nmodel = "new.onnx"\n'
    commit("Deepen *it*", layers=2, suite=SUITE + new_case)
    Path("net.onnx").write_text("work in progress")
    result = command("track", "compare", first, "HEAD", "--markdown", "summary.md")
    assert result.status == 1
    summary = Path("summary.md").read_text()
    assert "kernels 1 → 2" in summary
    assert r"Deepen \*it\*" in summary
    assert r"| a\|\<b\> |  |  |  | new |" in summary
    assert Path("net.onnx").read_text() == "work in progress"
    assert git("status", "--porcelain").split() == ["M", "net.onnx", "??", "summary.md"]
    assert len(git("worktree", "list").splitlines()) == 1


def test_each_side_runs_on_its_own_tenon(command, first):
    """The second commit's runtime takes a second a run, on the very same module."""
    Path("python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$(dirname "$0")/run.py" "$2"\n')
    Path("python").chmod(0o755)
    runner = f"""
import runpy, sys
sys.path.insert(0, {str(Path(sys.modules["tenon"].__file__).parents[1])!r})
import tenon.timing
tenon.Module.benchmark = lambda *arguments, **named: tenon.timing.Timing([SECONDS], 1)
runpy.run_path(sys.argv[1], run_name="__main__")
"""
    Path("run.py").write_text(runner.replace("SECONDS", "0.5"))
    base = commit("Pin", suite='python = "python"\n[cases.net]\nmodel = "net.onnx"')
    Path("run.py").write_text(runner.replace("SECONDS", "1.0"))
    commit("Upgrade")
    result = command("track", "compare", base, "--json")
    assert result.status == 1
    assert result.json["cases"]["net"]["timing"]["ratio"] == pytest.approx(2)


@pytest.fixture
def submodule(first, tmp_path_factory, monkeypatch):
    """The model is in a submodule of a submodule. The last commit gives it a second layer."""
    project, outer, inner = Path.cwd(), *map(tmp_path_factory.mktemp, ["outer", "inner"])

    def point(folder, path, source):
        monkeypatch.chdir(folder)
        git("init", "--quiet")
        allow = ["-c", "protocol.file.allow=always", "submodule", "--quiet"]
        if not Path(path).exists():
            git(*allow, "add", "--name", "a name.path", source, path)
        git(*allow, "update", "--remote", path)
        commit("Move the submodule")
        git(*allow, "update", "--init", "--recursive")

    Path("tenon.toml").write_text(SUITE.replace("net.onnx", "my models/inner/net.onnx"))
    for layers in (1, 2):
        monkeypatch.chdir(inner)
        git("init", "--quiet")
        commit("Export", layers=layers)
        point(outer, "inner", inner)
        point(project, "my models", outer)
    return outer, inner


def test_a_model_in_a_submodule_is_each_commits_own(command, submodule):
    for origin in submodule:
        shutil.rmtree(origin)
    files = [path for path in Path(".git/modules").rglob("*") if path.is_file()]
    before = [path.read_bytes() for path in files]
    result = command("track", "compare", "HEAD~1")
    assert (result.status, result.err) == (1, "")
    assert "kernels 1 → 2" in result.out
    assert [path.read_bytes() for path in files] == before
    assert git("status", "--porcelain") == ""
    assert len(git("worktree", "list").splitlines()) == 1


def test_a_submodule_that_is_not_cloned_is_named(command, submodule):
    git("clone", "--quiet", ".", "bare")
    result = command("track", "compare", "HEAD~1", "--suite", "bare/tenon.toml")
    assert result.status == 2
    assert "net.onnx' is in a submodule that is not cloned; run `git submodule" in result.err


def test_bisect_skips_commits_that_do_not_build(command, first):
    commit("Harmless")
    broken = commit("Break the build", suite=f'build = "exit 7"\n{SUITE}')
    culprit = commit("Mend it, and add a layer", layers=2, suite=SUITE)
    commit("Harmless too")
    found = command("track", "bisect", first, "HEAD", "--json").json
    assert found["commit"]["id"] == culprit
    assert [each["id"] for each in found["untested"]] == [broken]
    (skipped,) = [step for step in found["steps"] if step["verdict"] == "skipped"]
    assert "the build command failed with status 7" in skipped["reason"]


def test_a_cancelled_job_removes_its_worktrees(first):
    commit("Get cancelled", suite=f'build = "kill $PPID; exec sleep 60"\n{SUITE}')
    line = [sys.executable, "-m", "tenon", "track", "compare", first]
    result = subprocess.run(line, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "tenon: error: interrupted\n")
    assert len(git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare nowhere", "'nowhere' is not a commit"),
        ("compare HEAD~2 HEAD", "case 'net': "),
        ("bisect HEAD HEAD~1", "must come before the bad one"),
        ("bisect HEAD~2 HEAD~1", "there is nothing to look for"),
        ("record --case other", "the suite has no case 'other', only 'net'"),
        ("report", "there is no history"),
        ("report -o tenon.toml", "would replace the input 'tenon.toml'"),
        ("compare HEAD~2 HEAD~1 --markdown net.onnx", "would replace the input 'net.onnx'"),
        ("record --benchmark-json tenon.toml", "would replace the input 'tenon.toml'"),
    ],
)
def test_bad_input_gives_status_2(command, first, line, words):
    commit("Harmless")
    Path("net.onnx").write_text("damaged")
    commit("Damage the model")
    result = command("track", *line.split())
    assert result.status == 2
    assert words in result.err
    assert len(git("worktree", "list").splitlines()) == 1
