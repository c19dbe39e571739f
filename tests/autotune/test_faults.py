"""Candidates that misbehave, measurements that mislead, and tuners that are killed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import tenon
from tests.autotune.subjects import is_alive, matmul, read, trials_in, wait_until


def compiled_schedule(records):
    return tenon.compile(matmul(), records=records).kernels[0].schedule


def test_a_faulty_candidate_is_recorded_as_such_and_never_wins(records, spoil):
    pids = spoil(trials=["crash", "wrong", "hang", "zero", "cut", 0.5], finals=0.5, model=0.5)
    result = tenon.tune(matmul(), records, trials=6)
    statuses = ["crashed", "wrong", "hung", "untimed", "crashed", "ok"]
    assert [trial.status for trial in result.history] == statuses
    assert [line["status"] for line in read(records)[:6]] == statuses
    assert all("seconds" not in line for line in read(records)[:5])
    crashed, wrong, hung = (trial.message for trial in result.history[:3])
    assert "Segmentation fault" in crashed
    assert "1 of 576 outputs differ" in wrong
    assert "no answer" in hung
    assert compiled_schedule(records) == result.history[5].schedule
    assert [result.speedup, result.tasks[0].speedup] == pytest.approx([2, 2])
    assert not any(map(is_alive, pids.read_text().split()))


def test_a_task_whose_candidates_all_fail_keeps_its_default(records, spoil):
    spoil(rest="crash")
    result = tenon.tune(matmul(), records, seconds=600)
    assert result.failures == result.trials > 0
    assert "every candidate for matmul_12x40x48" in str(result)
    assert compiled_schedule(records) == result.tasks[0].default_schedule


@pytest.mark.parametrize(
    ("finals", "model"), [(1.2, 0.5), ("wrong", 0.5), (0.5, 1.2), (0.5, "wrong"), (0.5, "crash")]
)
def test_a_winner_must_also_win_its_final_and_in_the_model(records, spoil, finals, model):
    spoil(rest=0.5, finals=finals, model=model)
    result = tenon.tune(matmul(), records, trials=1)
    assert compiled_schedule(records) == result.tasks[0].default_schedule
    assert result.speedup == 1


def test_a_choice_that_no_longer_helps_the_model_is_withdrawn(records, spoil):
    spoil(rest=0.5, finals=0.5, model=0.5)
    task = tenon.tune(matmul(), records, trials=1).tasks[0]
    assert compiled_schedule(records) == task.schedule != task.default_schedule
    spoil(model=1.2)
    tenon.tune(matmul(), records, trials=0)
    assert compiled_schedule(records) == task.default_schedule


def test_a_missing_runner_is_named(records, monkeypatch):
    monkeypatch.setattr("tenon.tuning.launch.RUNNER", "/no/runner")
    with pytest.raises(tenon.TenonError, match="cannot start /no/runner"):
        tenon.tune(matmul(), records, trials=1)


def start_tuner(records, *flags):
    model = records.with_name("model.onnx")
    if not model.exists():
        onnx.save(matmul(), model)
    command = [sys.executable, "-m", "tenon", "tune", model, "--records", records, *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, process_group=0)


def stop_a_runner(tuner):
    """Returns the process of a trial in flight, which will now never end by itself."""
    for child in Path(f"/proc/{tuner.pid}/task/{tuner.pid}/children").read_text().split():
        try:
            # Once it has mapped a module, it has tied its life to the tuner's.
            if "tenon-tuning" in Path(f"/proc/{child}/maps").read_text():
                os.kill(int(child), signal.SIGSTOP)
                return child
        except (FileNotFoundError, ProcessLookupError):
            pass
    return None


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_ended_tuner_leaves_its_trials_and_no_process(records, ending, status):
    with start_tuner(records, "--seconds", "600") as tuner:
        try:
            wait_until(lambda: records.exists() and records.read_text().count("\n") >= 2)
            runner = wait_until(lambda: stop_a_runner(tuner))
            finished = trials_in(records)
        finally:
            os.killpg(tuner.pid, ending)
    assert tuner.returncode == status
    wait_until(lambda: not is_alive(runner))
    assert trials_in(records)[: len(finished)] == finished
    assert {line["status"] for line in read(records)} == {"ok"}
    assert tenon.compile(matmul(), records=records, require_tuned=True).kernels[0].tuned
    resumed = tenon.tune(matmul(), records, trials=2)
    assert {(trial.key, trial.schedule) for trial in resumed.history}.isdisjoint(finished)


def test_two_tuners_share_a_file(records):
    tuners = [start_tuner(records, "--trials", "5", "--seed", seed) for seed in "12"]
    assert [tuner.wait() for tuner in tuners] == [0, 0]
    assert len(trials_in(records)) == 10
    assert tenon.compile(matmul(), records=records).record_use.applied == 1
