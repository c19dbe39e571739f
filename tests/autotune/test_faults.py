"""Candidates that misbehave, measurements that mislead, and tuners that are killed."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tenon.tuning.session import Search, run_search
from tests.autotune.faulty_runner import simulated_time
from tests.autotune.subjects import is_alive, matmul, read, trials_in, wait_until
from tests.models import Graph

WINNING = dict.fromkeys(["rest", "again", "shortlist", "model"], 0.5)


def compiled_schedule(records):
    return tenon.compile(matmul(), records=records).kernels[0].schedule


def test_a_faulty_candidate_is_recorded_as_such_and_never_wins(records, spoil):
    pids = spoil(**WINNING | {"trials": ["crash", "wrong", "hang", "zero", "cut"]})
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
    "setback",
    [
        *({"shortlist": fate} for fate in (1.2, "noisy", "wrong")),
        *({"model": fate} for fate in (1.2, "wrong", "crash")),
        # The first comparison picks the plan, and the next two have to confirm it.
        *({"model": [0.5, fate]} for fate in (1.2, 0.999, "noisy", "wrong")),
        {"model": [0.5, 0.5, 1.01]},
    ],
    ids=str,
)
def test_a_fast_trial_must_win_at_every_later_stage(records, spoil, setback):
    spoil(**WINNING | setback)
    result = tenon.tune(matmul(), records, trials=1)
    assert compiled_schedule(records) == result.tasks[0].default_schedule
    assert result.speedup == 1


@pytest.mark.parametrize("again", [0.6, 1.0, "noisy", "wrong"])
def test_tuning_that_is_cut_short_keeps_only_what_has_won_twice(records, spoil, again):
    def interrupt(trial):
        raise KeyboardInterrupt

    spoil(rest=0.5, again=again)
    with pytest.raises(KeyboardInterrupt):
        tenon.tune(matmul(), records, seconds=600, callback=interrupt)
    [trial] = read(records)
    assert (compiled_schedule(records) == trial["schedule"]) == (again == 0.6)
    if again == 0.6:
        assert trial["seconds"] / trial["default_seconds"] == pytest.approx(0.6)


def test_an_unconfirmed_plan_leaves_the_earlier_choice(records, spoil):
    spoil(**WINNING)
    first = tenon.tune(matmul(), records, trials=1).tasks[0].schedule
    spoil(rest=0.2, again=0.2, shortlist="first wins", model=[0.5, 1.0, 0.5])
    assert tenon.tune(matmul(), records, trials=1).speedup == pytest.approx(2)
    assert len(records.with_name("comparisons").read_text().split()) == 3
    assert compiled_schedule(records) == first


def test_a_search_recovers_from_a_poor_start(records, spoil):
    """The times are a function of the schedule, which the search has to learn."""
    spoil(**dict.fromkeys([*WINNING, "profile"], "simulated"))

    def time_of(schedule):
        return simulated_time(schedule, start=records.with_name("start").read_text())

    def is_not_optimal(trial):
        return time_of(trial.schedule) > 1

    search = Search(records, trials=60, callback=is_not_optimal, start="poor", prior=None)
    result = run_search(matmul(), search, {"threads": 1})
    assert result.speedup == pytest.approx(time_of(result.tasks[0].default_schedule))
    assert result.speedup > 3.9
    assert time_of(tenon.compile(matmul(), records=records, threads=1).kernels[0].schedule) == 1


def test_a_runner_that_is_ended_from_outside_is_started_again(records, spoil):
    """As it is by a Ctrl-C in the instant before it leaves the terminal's process group."""
    pids = spoil(trials=["interrupt", "interrupt"], rest=2)
    result = tenon.tune(matmul(), records, trials=1)
    assert (result.history[0].status, len(pids.read_text().split())) == ("ok", 3)

    spoil(rest="interrupt")
    with pytest.raises(tenon.TenonError, match="keeps ending the runner with signal 2"):
        tenon.tune(matmul(), records, trials=1)
    assert {line["status"] for line in read(records)} == {"ok"}


def test_what_a_driver_prints_does_no_harm(records, spoil, capfd):
    spoil(chatters=True)
    result = tenon.tune(matmul(), records, trials=2)
    assert (result.trials, result.failures, result.checked) == (2, 0, True)
    assert capfd.readouterr() == ("", "")


def test_the_inputs_are_blamed_only_if_the_model_refuses_them(records, spoil):
    graph = Graph()
    rows = graph.Gather(graph.weight(5, 8), graph.input("ids", (4,), np.int64))
    model = graph.model(graph.MatMul(rows, graph.weight(8, 8)))
    with pytest.raises(tenon.InputError, match=r"fails to run: .*give real ones"):
        tenon.tune(model, records, trials=1, inputs={"ids": np.full(4, 99)})

    spoil(profile="crash")
    with pytest.raises(tenon.TenonError, match=r"fails to run: signal 11 \([^)]*\)$") as raised:
        tenon.tune(model, records, trials=1)
    assert not isinstance(raised.value, tenon.InputError)


def test_another_machine_neither_resumes_nor_replaces_these_records(records, spoil):
    spoil(**WINNING)
    own = tenon.tune(matmul(), records, trials=1, strategy="random").tasks[0].schedule
    spoil(rest=2, hardware="Other CPU")
    other = tenon.tune(matmul(), records, trials=1, strategy="random")
    assert other.history[0].schedule == own != other.tasks[0].schedule
    assert read(records)[-1]["hardware"] == {"name": "Other CPU"}
    assert compiled_schedule(records) == own


def test_a_choice_that_no_longer_helps_the_model_is_withdrawn(records, spoil):
    spoil(**WINNING)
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
