"""A full disk, a read-only one, Ctrl-C and a kill damage none of the files that commands replace.

tests/autotune/test_faults.py ends a tuner.
"""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests.models import perceptron
from tests.python.test_track import SUITE, commit, git

SAMPLES = Path(__file__).parents[1] / "samples"
WRITERS = [
    "compile net.onnx -o old.so",
    "compile net.onnx -o old.a --emit static --prefix old",
    "compile net.onnx -o old.wasm --target wasm32",
    "tune net.onnx --records old.jsonl --trials 1 --strategy random --report old.html",
    "track record --benchmark-json old.json",
    "track report -o old.html",
]
RUN_EACH = """
import json, sys
from tenon.commands import main
print(json.dumps([main(line.split()) for line in sys.argv[1:]]))
"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    for suffix in ("so", "a", "h", "wasm", "html", "json"):
        Path(f"old.{suffix}").write_text("old")
    # The next record starts to fit in the file's last block, and does not end there.
    Path("old.jsonl").write_text((SAMPLES / "records-1.jsonl").read_text().rjust(4090))
    Path("tenon-history").mkdir()
    shutil.copy(SAMPLES / "history-1.json", "tenon-history")
    onnx.save(perceptron(), "net.onnx")
    git("init", "--quiet")
    commit("First", suite=SUITE)
    return folder


@pytest.mark.parametrize(
    ("spoil", "cause", "status"),
    [
        ("{ cat /dev/zero >filler 2>&- || :; }", "No space left on device", 3),
        ("mount -o remount,ro,bind .", "Read-only file system", 2),
    ],
)
def test_a_disk_that_takes_nothing(project, tmp_path, spoil, cause, status):
    # The disk is in memory, and only these processes see it.
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    (tmp_path / "disk").mkdir()
    setup = "mount -t tmpfs -o size=1m none ../disk && cd ../disk"
    if subprocess.run([*mount, setup], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a disk")
    script = f'{setup} && cp -r ../project/. . && {spoil} && "$@" && cp -r . ../after'
    line = [*mount, script, "sh", sys.executable, "-c", RUN_EACH, *WRITERS]
    result = subprocess.run(line, capture_output=True, text=True)
    assert json.loads(result.stdout) == [status] * len(WRITERS), result.stderr
    assert [cause in line for line in result.stderr.splitlines()] == [True] * len(WRITERS)
    (tmp_path / "after/filler").unlink(missing_ok=True)
    assert contents(tmp_path / "after") == contents(project)


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_ended_compile(project, ending, status):
    program = f"""
import os, signal, sys, tenon.commands
from tenon.reports import progress
signal.signal(signal.SIGINT, signal.default_int_handler)
progress.silent = lambda stage, *_: stage == "generating" and os.kill(os.getpid(), {ending})
sys.exit(tenon.commands.main({WRITERS[1].split()}))
"""
    before = contents(project)
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == status
    assert contents(project) == before


def test_a_killed_tracker_does_not_hinder_the_next(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    commit("Get killed", suite=f'build = "eval $END"\n{SUITE}')
    before = contents(project)
    line = [sys.executable, "-m", "tenon", "track", "record", "HEAD"]
    monkeypatch.setenv("END", "kill -9 $PPID")
    assert subprocess.run(line).returncode == -9
    assert contents(project).items() >= before.items()
    monkeypatch.setenv("END", "true")
    assert subprocess.run(line, capture_output=True).returncode == 0
    assert len(list(Path("tenon-history").iterdir())) == 2
