"""Reading records, and choosing among them."""

import json
import platform
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import tenon
from tenon.tuning.session import Search, run_search
from tests.autotune.subjects import convnet, matmul, read, trials_in, write


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "tuning.jsonl"
    tenon.tune(matmul(), path, trials=1, threads=1)
    return {name: value for name, value in read(path)[0].items() if name != "noise"}


@pytest.fixture(scope="module")
def default():
    return tenon.extract_tasks(matmul(), threads=1)[0].default_schedule


@pytest.fixture
def line(measured, default):
    """Makes the record of a schedule that has `rows` rows, and takes `ratio` of the default."""

    def make(rows, ratio, **fields):
        schedule = re.sub(r"\brows=\d+", f"rows={rows}", re.sub(r"unroll=\d+", "unroll=1", default))
        return measured | {"schedule": schedule, "seconds": ratio, "default_seconds": 1} | fields

    return make


def compiled(records, **options):
    return tenon.compile(matmul(), records=records, **{"threads": 1} | options)


def schedule_from(records, lines, **options):
    return compiled(write(records, lines), **options).kernels[0].schedule


def test_a_record_applies_in_a_new_process_with_tensors_renamed(records, line, tmp_path):
    write(records, [line(1, 0.5)])
    onnx.save(matmul("other/"), tmp_path / "m.onnx")
    flags = ["--records", records, "--threads", "1", "--require-tuned"]
    command = [sys.executable, "-m", "tenon", "compile", "m.onnx", *flags]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert tenon.load(tmp_path / "m.so").kernels[0].schedule == line(1, 0.5)["schedule"]


def test_the_choice_among_records(records, line, default):
    def chosen(*lines):
        forwards = schedule_from(records, lines)
        assert forwards == schedule_from(records, lines[::-1])
        return "default" if forwards == default else int(re.search(r"\brows=(\d)", forwards)[1])

    assert chosen(line(1, 0.8), line(2, 0.7)) == 2
    assert chosen(line(1, 0.99)) == "default"
    assert chosen(line(1, 0.8, noise=0.3)) == "default"
    assert chosen(line(1, 0.5, changes_layout=True)) == "default"
    assert chosen(line(1, 0.8), line(2, 0.7), line(2, 0.9, stage="final")) == 1
    assert chosen(line(1, 0.8), line(2, 0.9, stage="final", time=1e10)) == 2
    assert chosen(line(1, 0.8), line(2, 0.7), line(2, 0, status="wrong")) == 1
    assert chosen(line(1, 0.8, stage="model"), line(2, 0.7)) == 1
    withdrawn = [
        line(2, 0.7, stage="model"),
        line(2, 0, stage="model", status="replaced", time=1e10),
    ]
    assert chosen(line(1, 0.8, stage="model"), *withdrawn) == 1
    assert chosen(line(1, 0.8), line(2, 0.1, threads=2), line(2, 0.1, generator=0)) == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"threads": 4}, "tuned for 4 threads, not 1"),
        ({"generator": 0}, "an older generator"),
        ({"hardware": {"name": "Other CPU"}}, "tuned on Other CPU, not on "),
        ({"disabled_algorithms": "strassen"}, "tuned without strassen"),
    ],
)
def test_a_record_from_other_conditions_is_used_and_reported(records, line, change, reason, caplog):
    module = compiled(write(records, [line(1, 0.5, **change)]), require_tuned=True)
    assert module.kernels[0].schedule == line(1, 0.5)["schedule"]
    [remark] = module.record_use.remarks
    assert (remark.applied, reason in remark.reason, reason in caplog.text) == (True, True, True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"target": {"features": "sve"}}, "tuned for another instruction set (with sve)"),
        ({"target": {"arch": "riscv64"}}, "tuned for another target (riscv64, not "),
        ({"target": {"device": "opencl:gpu"}}, "tuned for another target (opencl:gpu, not "),
        ({"schedule": "tiled rows=99", "generator": 0}, "not legal here: 'tiled rows=99' needs"),
        ({"status": "crashed"}, "every recorded trial failed"),
        ({"key": "matmul_1x1x1.0"}, "no record has this workload"),
    ],
)
def test_a_record_that_does_not_apply_is_explained(records, line, default, change, reason):
    record = line(1, 0.5)
    write(records, [record | change | {"target": record["target"] | change.get("target", {})}])
    module = compiled(records)
    assert (module.kernels[0].tuned, module.kernels[0].schedule) == (False, default)
    assert str(module.record_use).startswith("0 of 1 tunable kernel used a record.")
    assert reason in str(module.record_use)
    assert module.record_use.foreign_workloads == ("key" in change)
    with pytest.raises(tenon.InputError, match=f"(?s)is required.*{re.escape(reason)}"):
        compiled(records, require_tuned=True)


def test_the_records_of_this_hardware_come_first(records, line):
    def used(*lines):
        module = compiled(write(records, lines))
        return module.kernels[0].schedule, len(module.record_use.remarks)

    own = line(1, 0.9, stage="model")
    unnamed = line(2, 0.5, stage="model", hardware=None)
    other = line(3, 0.1, stage="model", hardware={"name": "Other CPU"})
    assert used(other, unnamed, own) == used(own, unnamed, other) == (own["schedule"], 0)
    assert used(other, unnamed) == (unnamed["schedule"], 0)
    assert used(other, own | {"threads": 2}) == (own["schedule"], 1)


def test_opencl_records_name_the_device_and_its_driver(records, command):
    tenon.tune(matmul(), records, trials=0, target="opencl")
    [own] = read(records)
    devices = command("devices", "--json").json["opencl"]
    [device, *_] = (each for each in devices if each["name"] == own["hardware"]["name"])
    assert device["driver"] in own["hardware"]["driver"]

    def remarks(*lines):
        module = tenon.compile(matmul(), target="opencl", records=write(records, lines))
        return [remark.reason for remark in module.record_use.remarks]

    other_gpu = own | {"hardware": {"name": "Other GPU", "driver": "Other 1.0"}}
    old_driver = own | {"hardware": own["hardware"] | {"driver": "Old 0.1"}}
    assert remarks(other_gpu, old_driver, own) == []
    assert "with Old 0.1, not on" in remarks(other_gpu, old_driver)[0]
    assert remarks(other_gpu)[0].startswith("tuned on Other GPU with Other 1.0, not on ")


@pytest.mark.skipif(platform.machine() == "aarch64", reason="this machine could run the target")
def test_for_another_machine_the_hardware_tuned_on_last_is_taken(records, measured):
    target = "aarch64"
    [task] = tenon.extract_tasks(matmul(), target=target, threads=1)
    record = measured | {"schedule": task.default_schedule, "stage": "model"}
    record |= {"target": {"arch": target, "device": "cpu", "features": "fp-armv8,neon"}}
    old, new = (record | {"hardware": {"name": f"Board {n}"}, "time": n} for n in (1, 2))
    assert compiled(write(records, [old]), target=target).record_use.remarks == []
    [remark] = compiled(write(records, [new, old]), target=target).record_use.remarks
    assert remark.reason == "tuned on Board 2, one of several in the records"


def test_a_record_of_an_algorithm_that_is_off_is_passed_over(records):
    [task] = [task for task in tenon.extract_tasks(convnet()) if task.kind == "conv"]
    search = Search(records, trials=6, tasks=[task], strategy="random", checks=False)
    run_search(convnet(), search, {})
    trials = {line["schedule"].split()[0]: line | {"noise": None} for line in read(records)}
    chosen = trials["winograd"] | {"stage": "model"}
    runner_up = trials["direct"] | {"seconds": 1, "default_seconds": 2, "changes_layout": False}

    def use_of(lines, **options):
        module = tenon.compile(convnet(), records=write(records, lines), **options)
        return [k.schedule for k in module.kernels if k.tuned], str(module.record_use)

    assert use_of([chosen, runner_up])[0] == [chosen["schedule"]]
    for lines, expected in [([chosen, runner_up], [runner_up["schedule"]]), ([chosen], [])]:
        schedules, report = use_of(lines, algorithms={"winograd": False})
        assert schedules == expected
        assert "the recorded algorithm 'winograd' is turned off" in report
    declined = chosen | {"schedule": "tiled rows=1"}
    assert "'tiled' does not apply to this kernel" in use_of([declined])[1]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the records are of x86 code")
def test_tuning_resumes_from_the_records_of_the_first_release(records):
    """They name no hardware, have older features, and lack the knobs that were added since."""
    samples, options = Path(__file__).parents[1] / "samples", {"target": "x86-64-v2", "threads": 1}
    released = read(samples / "records-1.jsonl")
    result = tenon.tune(samples / "model.onnx", write(records, released), trials=4, **options)
    assert (result.trials, result.failures) == (4, 0)
    assert read(records)[: len(released)] == released
    module = tenon.compile(samples / "model.onnx", records=records, **options)
    assert (module.kernels[0].schedule, module.record_use.remarks) == (result.tasks[0].schedule, [])


FORMS = {
    "crlf": "{slow}\r\n{fast}\r\n",
    "a byte order mark": "\ufeff{fast}\n{slow}\n",
    "blank lines": "\n  \n{slow}\n\n{fast}\n\t\n",
    "no last newline": "{slow}\n{fast}",
    "a cut last line": "{fast}\n{cut}",
    "a cut first word": '{fast}\n{{"for',
    "zeros from a power cut": "{fast}\n\0\0\0\0",
    "joined after a mark": "{slow}\n\ufeff{fast}\n",
    "joined without a newline": "{fast}{slow}",
    "joined after a cut": "{cut}{fast}\n",
    "joined before a cut": "{fast}{cut}",
    "joined around zeros": "{slow}\0\0\0{fast}\n",
    "two cuts at the end": "{fast}{cut}{cut}",
    "carriage returns alone": "{slow}\r{fast}\r",
    "a later format": '{{"format": 2}}\n{fast}\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_untidy_files_are_read(records, line, form):
    slow, fast, cut = (json.dumps(line(*case)) for case in [(1, 0.8), (2, 0.7), (1, 0.1)])
    records.write_bytes(FORMS[form].format(slow=slow, fast=fast, cut=cut[:-30]).encode())
    module = compiled(records)
    assert module.kernels[0].schedule == line(2, 0.7)["schedule"]
    assert ("1 line from a newer Tenon" in str(module.record_use)) == (form == "a later format")


def test_a_long_line_or_a_deep_field_does_not_fill_the_stack(records):
    deep = '{"format":2,"a":' + "[" * 200_000 + "]" * 200_000 + ',"b":0}\n'
    records.write_text(deep + '{"format":2}' * 50_000)
    assert "50001 lines from a newer Tenon" in str(compiled(records).record_use)


@pytest.mark.parametrize("tail", ["", '\n{"format":1,"key":"matm'])
def test_appending_mends_the_last_line(records, line, tail):
    records.write_text(json.dumps(line(1, 2)) + tail)
    tenon.tune(matmul(), records, trials=1, threads=1)
    assert len(trials_in(records)) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("<<<<<<< HEAD", "it is not valid JSON"),
        ('{"format":1,"key":"matm', "it is not valid JSON"),
        ("[1]", "it is not a JSON object"),
        ("{}", "its field 'format' must be a whole number"),
        ({"seconds": 0}, "its field 'seconds' must be a number above 0"),
        ({"seconds": "1"}, "its field 'seconds' must be a number above 0"),
        ({"features": [1e30]}, "its field 'features' must be a list of 32-bit numbers"),
        ({"status": "fine"}, "its field 'status' must be one of ok, "),
        ({"schedule": "rows=1"}, "its field 'schedule' must be like"),
        ({"hardware": {"name": 1}}, "its field 'name' must be text"),
        ({"target": "native"}, "its field 'target' must be an object"),
    ],
)
def test_another_bad_line_is_named_by_number(records, line, bad, message):
    good = json.dumps(line(1, 0.5))
    text = f"{good}\n\n{bad if isinstance(bad, str) else json.dumps(line(1, 0.5) | bad)}\n{good}\n"
    records.write_text(text)
    for use in (compiled, lambda path: tenon.tune(matmul(), path, trials=1)):
        with pytest.raises(tenon.InputError, match=re.escape(f"{records}:3: ") + f".*{message}"):
            use(records)
    assert records.read_text() == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"notes", "1: line 1 is not a tuning record"),
        (b'{"name": "other", "list": [1,', "not valid JSON"),
        (b'{"format":1,"seconds":0,5}', "not valid JSON"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_another_kind_of_file_is_left_alone(records, content, message):
    records.write_bytes(content)
    with pytest.raises(tenon.InputError, match=message):
        tenon.tune(matmul(), records, trials=1)
    assert records.read_bytes() == content


def test_missing_records_are_an_error(records):
    with pytest.raises(tenon.InputError, match=r"cannot open the records .*No such file"):
        compiled(records)
