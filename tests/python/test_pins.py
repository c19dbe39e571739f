"""Pinned schedules, and the listings that tell what can be pinned."""

import re
from pathlib import Path

import onnx
import pytest

import tenon
from tests.autotune.subjects import convnet, mixed, read, scan
from tests.models import Graph, check, perceptron

OPTIONS = {"threads": 1}


def layers():
    return perceptron((32, 32, 32, 16), batch=12)


def knobs_of(kernel):
    return dict(word.split("=") for word in kernel.schedule.split()[1:])


def test_a_pin_sets_its_knobs_in_its_node_alone():
    before = tenon.compile(layers(), **OPTIONS).kernels
    after = check(layers(), schedules={"MatMul3": "tiled rows=1"}, **OPTIONS).kernels
    assert [kernel.pinned for kernel in after] == [False, True, False]
    assert knobs_of(after[1]) == knobs_of(before[1]) | {"rows": "1"} != knobs_of(before[1])
    assert after[0].schedule == before[0].schedule


@pytest.mark.parametrize("field", ["name", "key"])
def test_a_kernel_is_pinned_with_those_that_do_the_same_work(field):
    name = getattr(tenon.compile(layers(), **OPTIONS).kernels[0], field)
    after = check(layers(), schedules={name: "tiled rows=2"}, **OPTIONS).kernels
    assert [kernel.pinned for kernel in after] == [True, True, False]


def test_every_algorithm_that_is_listed_can_be_pinned():
    module = tenon.compile(convnet(), **OPTIONS)
    algorithms = module.manifest["listings"][module.kernels[0].name]["algorithms"]
    assert {"direct", "winograd"} <= set(algorithms)
    for algorithm in algorithms:
        pinned = check(convnet(), schedules={"Conv0": algorithm}, **OPTIONS)
        assert algorithm in [kernel.schedule.split()[0] for kernel in pinned.kernels]


def test_a_copy_between_layouts_can_be_pinned():
    graph = Graph()
    model = graph.model(graph.Transpose(graph.input("x", (24, 40))))
    (kernel,) = check(model, schedules={"Transpose0": "plain"}).kernels
    assert (kernel.schedule, kernel.pinned) == ("plain", True)


def test_a_pin_holds_in_every_variant():
    pins = {"MatMul0": "tiled vectors=1 rows=1"}
    module = tenon.compile(perceptron(batch="n"), dims={"n": [2, 64]}, schedules=pins)
    assert [knobs_of(each.kernels[0])["vectors"] for each in module.variants] == ["1", "1"]


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"Matmul0": "tiled"}, "'Matmul0': it is neither a kernel nor a node .* are 'MatMul0'"),
        ({"matmul_12x32x32_9": "tiled"}, "neither a kernel nor a node"),
        ({"MatMul0": "winograd"}, "'winograd' cannot compute it; these can: .*tiled"),
        ({"MatMul0": "tiled rose=4"}, "unknown knob; the knobs are: .*rows"),
        ({"MatMul0": "tiled rows=99"}, r"needs rows from 1 to \d+"),
        ({"MatMul0": "tiled rows=four"}, "'rows=four' .* is not of the form name=integer"),
        ({"MatMul0": "tiled rows=2 rows=1"}, "gives the knob 'rows' twice"),
        ({"MatMul0": "rows=4"}, "does not start with an algorithm's name"),
        ({"MatMul0": 4}, "must be text"),
        ({"MatMul0": "tiled rows=1", "Relu2": "tiled rows=2"}, "shares a kernel with 'MatMul0'"),
        (["MatMul0"], "schedules must be a dict by name"),
    ],
)
@pytest.mark.parametrize("function", [tenon.compile, tenon.extract_tasks])
def test_a_bad_pin_says_what_would_do(function, pins, message):
    with pytest.raises(tenon.InputError, match=message):
        function(layers(), schedules=pins, **OPTIONS)


def test_a_pin_beats_a_record_and_the_tuner_leaves_it_alone(tmp_path):
    records, pins = tmp_path / "records.jsonl", {"MatMul6": "tiled rows=1"}
    result = tenon.tune(layers(), records, trials=2, schedules=pins, **OPTIONS)
    assert [task.name for task in result.tasks] == ["matmul_12x32x32"]
    assert {line["key"] for line in read(records)} == {result.tasks[0].key}
    pins["MatMul0"] = "tiled rows=1"
    module = check(layers(), records=records, schedules=pins, require_tuned=True, **OPTIONS)
    assert [kernel.origin for kernel in module.kernels] == ["pinned", "tuned", "pinned"]


def test_the_commands(command):
    onnx.save(layers(), "model.onnx")
    pin = "MatMul0 = tiled rows=3 vectors=2 unroll=1 partials=1"
    flags = ["--target", "x86-64-v3", "--threads", "1"]
    assert command("compile", "model.onnx", "--schedule", pin, *flags).status == 0
    profile = command("profile", "model.so", "--min-time", 0).out
    assert re.search(r" pinned +\d+ +MatMul0", profile)
    assert "pinned: tiled" in command("inspect", "model.so", "--schedules").out
    text = command("inspect", "model.so", "--kernel", "MatMul0").out
    assert re.search(r"^rows +3 +1 to \d+", text, re.MULTILINE)
    hot_loop = r"in range\(32\):  # carries 6 f32x8\n(.*\n)* +compute .*6 fma f32x8"
    assert re.search(hot_loop, text)
    assert (
        text.count("Kernel ") == 1 < command("inspect", "model.so", "--kernel").out.count("Kernel ")
    )
    assert "neither a kernel nor a node" in command("inspect", "model.so", "--kernel", "no").err
    assert command("compile", "model.onnx", "--schedule", "tiled rows=3").status == 2
    old = Path(__file__).parents[1] / "samples/module-2.so"
    assert "compile it again" in command("inspect", old, "--kernel").err


@pytest.mark.parametrize("target", ["native", "opencl:gpu"])
@pytest.mark.parametrize("make", [convnet, mixed, scan, lambda: perceptron(batch="n")])
def test_every_kernel_has_a_listing(make, target):
    module = tenon.compile(make(), target=target, threads=2)
    for kernel in module.kernels:
        listing = module.manifest["listings"][kernel.name]
        assert kernel.schedule.split()[0] in listing["algorithms"]
        assert listing["knobs"].keys() == knobs_of(kernel).keys()
        assert re.search(r"store .* to result0", listing["loops"])
