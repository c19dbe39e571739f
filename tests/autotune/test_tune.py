"""Tuning from end to end, with the real runner."""

import re
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import tenon
from tenon import _compiler
from tenon.tuning import display
from tenon.tuning.session import PRIOR, Search, run_search
from tests.autotune.subjects import convnet, matmul, mixed, read, scan, trials_in, write
from tests.models import Graph, check, perceptron


def test_kernels_that_do_the_same_work_are_one_task():
    tasks = tenon.extract_tasks(perceptron((16, 16, 16, 8)), threads=1)
    assert [(task.name, task.kind, task.count) for task in tasks] == [
        ("matmul_4x16x16", "matmul", 2),
        ("matmul_4x16x8", "matmul", 1),
    ]
    assert tasks[0].flops == 2 * 4 * 16 * 16


@pytest.mark.parametrize("make", [convnet, mixed])
def test_tuning_and_then_compiling_applies_every_record(make, records):
    result = tenon.tune(make(), records, trials=10, threads=2)
    assert (result.trials, result.failures, result.checked) == (10, 0, True)
    module = check(make(), records=records, require_tuned=True, threads=2)
    use = module.record_use
    assert (use.applied, use.remarks, use.foreign_workloads) == (use.kernels, [], 0)
    assert sum(kernel.tuned for kernel in module.kernels) == use.kernels > 2
    tuned = {kernel.schedule for kernel in module.kernels if kernel.tuned}
    assert tuned == {task.schedule for task in result.tasks}


@pytest.mark.parametrize("make", [convnet, mixed, scan])
def test_random_schedules_in_any_layout_compute_the_same(make, records, full):
    for task in tenon.extract_tasks(make(), threads=2):
        trials = 100 if full else 3
        result = tenon.tune(
            make(), records, trials=trials, tasks=task, strategy="random", threads=2
        )
        assert {trial.key for trial in result.history} == {task.key}
        assert [trial for trial in result.history if trial.status != "ok"] == []


def test_a_second_call_resumes_and_repeats_no_trial(records):
    for _ in range(2):
        assert tenon.tune(matmul(), records, trials=4, threads=1).trials == 4
    assert len(set(trials_in(records))) == len(trials_in(records)) == 8


def test_an_algorithm_that_is_turned_off_is_never_tried(records):
    def algorithms_tried(**options):
        [task] = [t for t in tenon.extract_tasks(convnet(), **options) if t.kind == "conv"]
        search = Search(records, trials=6, tasks=[task], strategy="random", checks=False)
        return {
            trial.schedule.split()[0] for trial in run_search(convnet(), search, options).history
        }

    assert algorithms_tried(algorithms={"winograd": False, "strassen": False}) == {"direct"}
    assert {line["disabled_algorithms"] for line in read(records)} == {"winograd"}
    assert algorithms_tried() == {"direct", "winograd"}


def test_a_seed_fixes_a_random_search(tmp_path):
    def schedules(name, seed):
        result = tenon.tune(matmul(), tmp_path / name, trials=2, strategy="random", seed=seed)
        return [trial.schedule for trial in result.history]

    assert schedules("a", 1) == schedules("b", 1) != schedules("c", 2)


def test_a_small_space_is_used_up_before_the_time_is(records):
    graph = Graph()
    model = graph.model(graph.Relu(graph.input("x", (8,))))
    tenon.tune(model, records, trials=1, threads=1)
    first = read(records)[0]
    counts = {1, *(scale << shift for scale in (2, 3) for shift in range(10))}
    every = [f"map tiles={tiles} unroll={unroll}" for tiles in counts for unroll in (1, 2, 4, 8)]
    slow = first | {"seconds": 2 * first["default_seconds"]}
    write(records, [slow | {"schedule": schedule} for schedule in every])
    assert tenon.tune(model, records, seconds=600, threads=1).trials == 0


def test_a_model_without_kernels_tunes_at_once(records):
    graph = Graph()
    model = graph.model(graph.Identity(graph.input("x", (0, 3))))
    result = tenon.tune(model, records, seconds=600)
    assert (str(result), result.speedup) == ("There is no kernel to tune.", 1)
    assert tenon.compile(model, records=records, require_tuned=True).kernels == []


def test_no_time_means_no_trial_and_says_so(records):
    result = tenon.tune(matmul(), records, seconds=0)
    assert (result.trials, result.checked) == (0, False)
    assert "have not been checked on the whole model" in str(result)


def test_trials_go_where_the_time_is(records):
    graph = Graph()
    large = graph.MatMul(graph.input("x", (96, 256)), graph.weight(256, 256))
    small = graph.MatMul(graph.input("y", (4, 8)), graph.weight(8, 8))
    result = tenon.tune(graph.model(large, small), records, trials=6, threads=1)
    assert [(task.name, task.trials) for task in result.tasks] == [
        ("matmul_96x256x256", 6),
        ("matmul_4x8x8", 0),
    ]


def test_every_variant_is_tuned_unless_inputs_pick_one(records):
    model, dims = perceptron((8, 8), batch="n"), {"n": [2, 5]}
    picked = tenon.tune(model, records, trials=0, dims=dims, inputs={"x": np.ones((5, 8), "f")})
    assert [task.name for task in picked.tasks] == ["matmul_5x8x8"]
    assert len(tenon.tune(model, records, trials=2, dims=dims).tasks) == 2
    assert tenon.compile(model, dims=dims, records=records).record_use.applied == 2


def test_the_callback_sees_recorded_trials_and_can_end_the_search(records):
    def callback(trial):
        assert trials_in(records)[-1] == (trial.key, trial.schedule)
        return trial.number < 3

    result = tenon.tune(matmul(), records, seconds=600, callback=callback)
    assert (result.trials, result.checked) == (3, True)


def test_the_callbacks_exception_comes_out(records):
    with pytest.raises(ZeroDivisionError):
        tenon.tune(matmul(), records, seconds=600, callback=lambda trial: 1 / 0)
    assert len(trials_in(records)) == 1


def first_predictions(records, **search):
    result = run_search(matmul(), Search(records, trials=1, **search), {"threads": 1})
    return result.history[0].predicted_seconds


def test_the_shipped_prior_is_for_todays_features(tmp_path):
    assert PRIOR.stat().st_size < 500_000
    with_prior = first_predictions(tmp_path / "a", strategy="random")
    assert with_prior != first_predictions(tmp_path / "b", strategy="random", prior=None)


def test_the_model_learns_from_the_records_of_other_workloads(tmp_path, records):
    """They say that a knob which the estimate ignores matters greatly, in one way or the other."""
    run_search(matmul(), Search(records, trials=12, strategy="random", seed=3), {"threads": 1})
    for fast in ("prefetch=0", "prefetch=1"):
        examples = [
            line
            | {"key": f"other.{copy}", "default_seconds": 1}
            | {"seconds": 2 ** (line["features"][1] / 100) * (1 if fast in line["schedule"] else 4)}
            for line in read(records)
            for copy in range(4)
            if line["stage"] == "search"
        ]
        warm = Search(write(tmp_path / fast, examples), trials=2, start="blind", prior=None)
        assert all(fast in trial.schedule for trial in run_search(matmul(), warm, {}).history)
        _compiler.write_prior(bytes(write(tmp_path / fast, examples)), bytes(tmp_path / "p.ubj"))
        cold = Search(tmp_path / f"{fast}.new", trials=2, start="blind", prior=tmp_path / "p.ubj")
        assert all(fast in trial.schedule for trial in run_search(matmul(), cold, {}).history)


def test_extreme_records_do_not_reach_xgboost(records):
    tenon.tune(matmul(), records, trials=1)
    first = read(records)[0]
    odd = [{"seconds": 1e308, "default_seconds": 1e-308}, {"features": [1, 2, 3]}]
    odd += [{"features": [first["features"][0], 2**31 - 1, *first["features"][2:]]}]
    write(records, [first, *(first | change for change in odd)])
    result = tenon.tune(matmul(), records, trials=2)
    assert all(np.isfinite(trial.predicted_seconds) for trial in result.history)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seconds": -1}, "seconds must be a finite number"),
        ({"trials": 1.5}, "trials must be a whole number"),
        ({"strategy": "best"}, 'strategy must be "xgboost" or "random", not \'best\''),
        ({"callback": 3}, "callback must be a function"),
        ({"tasks": ["conv.0"]}, "the model has no task 'conv.0'"),
        ({"tasks": [1]}, "tasks must come from extract_tasks"),
        ({"inputs": {"y": np.ones(2)}}, "no input 'y'; its inputs are: x"),
        ({"inputs": {"x": np.ones(2)}}, "'x' must be float32[12, 40], but is float64[2]"),
        ({"records": "/no/such/folder/r"}, "cannot open the records '/no/such/folder/r'"),
        ({"records": "/dev/null"}, "must be an ordinary file"),
        ({"records": None}, "tuning needs records"),
        ({"report": "/no/such/folder/r"}, "cannot write '/no/such/folder/r'"),
        ({"target": "wasm32"}, "WebAssembly cannot be tuned"),
        ({"scheduler": 5}, "scheduler must be an address"),
    ],
)
def test_bad_arguments(records, keywords, message):
    with pytest.raises(tenon.InputError, match=re.escape(message)):
        tenon.tune(matmul(), **{"records": records, "trials": 1} | keywords)


def test_another_machines_target_is_refused_and_nothing_is_recorded(records):
    other = (
        "aarch64" if "x86" in tenon.compile(matmul()).manifest["target"]["arch"] else "x86-64-v3"
    )
    with pytest.raises(tenon.InputError, match=f"cannot measure the target {other}.*--scheduler"):
        tenon.tune(matmul(), records, trials=1, target=other)
    assert read(records) == []


def test_the_commands(command, tmp_path):
    onnx.save(matmul(), tmp_path / "m.onnx")
    tuned = command(
        "tune", "m.onnx", "--records", "r", "--trials", 3, "--report", "r.html", "--json"
    )
    assert (tuned.status, tuned.err) == (0, "")
    assert (tuned.json["trials"], tuned.json["tasks"][0]["trials"]) == (3, 3)
    assert tuned.json["speedup"] == tuned.json["default_seconds"] / tuned.json["seconds"]

    page = (tmp_path / "r.html").read_text()
    charts = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert [chart.get("aria-label") for chart in charts] == [
        "Convergence",
        "Predicted against measured time",
    ]
    assert all(trial["schedule"] in page for trial in tuned.json["history"])

    compiled = command("compile", "m.onnx", "--records", "r", "--require-tuned")
    assert "1 of 1 tunable kernel used a record." in compiled.out
    assert command("compile", "m.onnx", "--records", "r", "--json").json["records"]["applied"] == 1
    assert "matmul_12x40x48" in command("tune", "m.onnx", "--records", "r", "--trials", 0).out
    for clash in (["tune", "--report", "r"], ["compile", "-o", "r"]):
        refused = command(*clash, "m.onnx", "--records", "r")
        assert (refused.status, "would replace" in refused.err) == (2, True)


def test_a_terminal_shows_progress_and_is_left_clean(records, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(display, "_INTERVAL", 0)
    tenon.tune(matmul(), records, trials=2)
    shown = capsys.readouterr().err
    assert re.search(r"50% \[#+-+\] \d+ s, 1 trial: searching\nmodel: .* untuned", shown)
    assert shown.endswith("\x1b[J")
