import os
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

from benchmarks.zoo import export_python

TUTORIALS = Path(__file__).parents[2] / "tutorials"
TRACKING = TUTORIALS / "05_track_regressions.sh"
PYTORCH = TUTORIALS / "04_from_pytorch.py"
EMBEDDINGS = TUTORIALS / "09_embed_sentences"
SPEECH = TUTORIALS / "10_speak"
CHAT = TUTORIALS / "13_chat"
TRANSCRIPTION = TUTORIALS / "14_transcribe.py"


@pytest.fixture
def follow(tmp_path):
    """Runs a tutorial as a user would, with `tenon` and `python` on the path."""
    launcher = tmp_path / "bin/tenon"
    launcher.parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m tenon "$@"\n')
    launcher.chmod(0o755)
    path = [str(launcher.parent), os.path.dirname(sys.executable), *os.get_exec_path()]
    environment = os.environ | {"PATH": os.pathsep.join(path), "TMPDIR": str(tmp_path)}

    def run(tutorial, *arguments, python=sys.executable):
        script = tutorial / "run.sh" if tutorial.is_dir() else tutorial
        command = [python if script.suffix == ".py" else "bash", script, *arguments]
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run


@pytest.mark.parametrize(
    "tutorial",
    sorted(
        set(TUTORIALS.glob("[0-9]*")) - {TRACKING, PYTORCH, EMBEDDINGS, SPEECH, CHAT, TRANSCRIPTION}
    ),
    ids=lambda p: p.stem,
)
def test_a_tutorial_passes_its_own_checks(follow, tutorial):
    assert follow(tutorial).stdout


@pytest.mark.full
def test_the_pytorch_tutorial(follow):
    # PyTorch is gigabytes, and the benchmarks keep an environment that has it.
    assert "float32[batch, 3, 32, 32]" in follow(PYTORCH, python=export_python()).stdout


@pytest.mark.full
def test_the_embeddings_tutorial(follow):
    assert "input_ids: int64[batch_size, sequence_length]" in follow(EMBEDDINGS).stdout


@pytest.mark.full
def test_the_speech_tutorial_writes_audible_sound(follow):
    with wave.open(follow(SPEECH).stdout.splitlines()[-1]) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        assert 1 < len(samples) / sound.getframerate() < 4
    assert 300 < samples.std() < 10_000


@pytest.mark.full
def test_the_chat_tutorial_remembers_the_first_question(follow):
    assert "Rome" in follow(CHAT, export_python()).stdout


@pytest.mark.full
def test_the_transcription_tutorial(follow, tmp_path):
    words = "Please keep your ticket until the end of the journey."
    subprocess.run(["espeak-ng", "-v", "en-us", "-w", tmp_path / "speech.wav", words], check=True)
    assert "until the end of the journey" in follow(TRANSCRIPTION, "speech.wav").stdout


def test_the_tracking_tutorial_finds_the_commit_that_lost_the_sparsity(follow, tmp_path):
    repository = tmp_path / "project"
    result = follow(TRACKING, repository)

    def git(*arguments):
        return subprocess.check_output(["git", "-C", repository, *arguments], text=True).strip()

    culprit = git("rev-parse", "HEAD~1")
    assert f"The first slow commit is {culprit} (Keep weights away from zero)" in result.stdout
    assert f"skipped commit {git('rev-parse', 'HEAD~3')[:7]}: the build command" in result.stderr
    summary = (repository / "summary.md").read_text()
    assert "the guard 'sparse is at least 2x faster than dense' fails" in summary
    assert "sparse_kernels 1 → 0" in summary
    assert f"x slower at {culprit[:7]}" in result.stdout
    assert 'class="mark"' in (repository / "tenon-report.html").read_text()
    assert git("status", "--porcelain") == ""
    assert len(git("worktree", "list").splitlines()) == 1
