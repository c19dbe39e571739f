"""Choices that shape the graph: how records give them, and how the tuner finds them."""

import pytest

import tenon
from tests.autotune.subjects import read, write
from tests.models import Graph, check
from tests.passes.test_tiling import convolve

OPTIONS = {"threads": 1}


def bottleneck(batch=1):
    graph = Graph()
    y = convolve(graph, graph.input("x", (batch, 8, 48, 48)), 8, 64)
    y = convolve(graph, y, 64, 64, 3, group=64, pads=[1] * 4)
    return graph.model(convolve(graph, y, 64, 8))


def gated():
    """Two products of one input, a long epilogue, and a long chain of maps."""
    graph = Graph()
    x = graph.input("x", (64, 64))
    y = graph.Mul(*(graph.MatMul(x, graph.weight(64, 64, scale=0.1)) for _ in range(2)))
    y = graph.MatMul(y, graph.weight(64, 64, scale=0.1))
    for _ in range(7):
        y = graph.Tanh(graph.Add(y, graph.weight(64, 64)))
    return graph.model(y)


MODELS = {"rows": bottleneck, "batch": lambda: bottleneck(6), "fusion": gated}


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """For each model, the tuner's first trials of the graph's choices."""

    def tune(model):
        path = tmp_path_factory.mktemp("graph") / "records.jsonl"
        tenon.tune(model, path, seconds=600, callback=lambda trial: False, **OPTIONS)
        return [line for line in read(path) if is_choice(line) and line["stage"] == "search"]

    return {name: tune(make()) for name, make in MODELS.items()}


def is_choice(line):
    return " value=" in line["schedule"]


def decided(trial, **changes):
    return trial | {"stage": "model", "seconds": 1e-4, "default_seconds": 3e-4} | changes


def keys_of(module):
    return [kernel.key for kernel in module.kernels]


def test_every_kind_of_choice_is_tried_and_no_value_twice(trials):
    lines = [line for each in trials.values() for line in each]
    names = {line["schedule"].split()[0] for line in lines}
    assert names >= {"tile_rows", "split_batch", "merge_matmuls", "fuse_epilogue", "fuse_maps"}
    assert {line["status"] for line in lines} == {"ok"}
    for each in trials.values():
        assert len({(line["key"], line["schedule"]) for line in each}) == len(each)


@pytest.mark.parametrize("name", ["rows", "batch"])
def test_each_recorded_value_gives_another_graph_and_the_same_result(trials, name, records):
    graphs = [keys_of(tenon.compile(MODELS[name](), **OPTIONS))]
    for trial in trials[name]:
        module = check(MODELS[name](), records=write(records, [decided(trial)]), **OPTIONS)
        assert module.record_use.foreign_workloads == 0
        assert keys_of(module) not in graphs
        graphs.append(keys_of(module))


def test_only_a_legal_value_that_a_check_chose_applies(trials, records):
    trial = trials["rows"][0]
    default = keys_of(tenon.compile(bottleneck(), **OPTIONS))
    for lines in (
        [trial | {"seconds": 1e-9}],
        [decided(trial, schedule="tile_rows value=-3")],
        [decided(trial, schedule="tile_rows")],
        [decided(trial, target=trial["target"] | {"arch": "other"})],
        [decided(trial, time=1), decided(trial, status="replaced", time=2)],
        [decided(trial, threads=8), trial],
    ):
        module = tenon.compile(bottleneck(), records=write(records, lines), **OPTIONS)
        assert keys_of(module) == default


def test_kernels_are_tuned_in_the_graph_that_the_records_give(trials, records):
    trial = trials["rows"][0]
    result = tenon.tune(bottleneck(), write(records, [decided(trial)]), trials=1, **OPTIONS)
    assert [(it.key, f"tile_rows value={it.value}") for it in result.choices] == [
        (trial["key"], trial["schedule"])
    ]
    assert result.default_seconds - result.seconds > 1.99e-4
    assert result.choices[0].name in str(result)
    module = check(bottleneck(), records=records, require_tuned=True, **OPTIONS)
    assert {task.key for task in result.tasks} == {it.key for it in module.kernels if it.tuned}


def test_a_site_with_a_pinned_node_is_left_alone(records):
    pins = {"Conv2": "window"}
    tenon.tune(bottleneck(), records, seconds=600, callback=lambda _: False, schedules=pins)
    assert not any(map(is_choice, read(records)))
