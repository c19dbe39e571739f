"""Each tool on a module whose sizes are open."""

import json
import re

import numpy as np
import onnx
import pytest

import tenon
from tenon.commands import main
from tenon.track.suite import read_suite
from tests.models import Graph, perceptron


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    onnx.save(perceptron(batch="rows"), folder / "model.onnx")
    dims = {"rows": tenon.Dim(max=50, typical=20)}
    tenon.compile(folder / "model.onnx", dims=dims, threads=1).save(folder / "model.so")
    return str(folder / "model.onnx"), str(folder / "model.so")


def output_of(capsys, *words):
    assert main(list(words)) == 0
    return capsys.readouterr().out


def test_verify_tries_several_sizes(files):
    result = tenon.verify(*files)
    assert result.passed
    assert [check.dims for check in result.outputs] == [{"rows": n} for n in (20, 1, 4, 25)]


def test_verify_finds_a_fault_that_the_typical_size_hides():
    def total(*ends):
        graph = Graph()
        rows = graph.Slice(graph.input("x", ("rows", 4)), [0], list(ends), [0])
        return graph.model(graph.ReduceSum(rows, [0], outputs=["y"]))

    module = tenon.compile(total(20), dims={"rows": tenon.Dim(typical=20)})
    result = tenon.verify(total(1000), module, locate=False)
    assert [check.passed for check in result.outputs] == [True, True, True, False]


def test_verify_leaves_out_sizes_that_the_model_does_not_allow():
    graph = Graph()
    model = graph.model(graph.Reshape(graph.input("x", ("n",)), [-1, 4]))
    result = tenon.verify(model, dims={"n": tenon.Dim(typical=20)})
    assert result.passed
    assert [check.dims["n"] for check in result.outputs] == [20, 4]


def test_commands_take_a_size(files, capsys):
    model, module = files
    verified = json.loads(output_of(capsys, "verify", model, module, "--dim", "rows=7", "--json"))
    assert [check["dims"] for check in verified["outputs"]] == [{"rows": 7}]
    assert "a run" in output_of(capsys, "bench", module, "--dim", "rows=7", "--min-time", "0")
    assert "matmul" in output_of(capsys, "profile", module, "--dim", "rows=7", "--min-time", "0")
    for command in (["bench", module], ["compare", module, module]):
        assert main([*command, "--dim", "rows=51"]) == 2
        assert re.search("rows.*51|51.*rows", capsys.readouterr().err)


def test_inspect_shows_the_open_dimensions(files, capsys):
    text = output_of(capsys, "inspect", files[1])
    assert re.search(r"input +x +float32 +rows x 16", text)
    assert re.search(r"rows +0 +50 +20", text)


def test_compare_times_both_sides_on_one_size(files):
    small = tenon.compile(files[0], dims={"rows": tenon.Dim(max=19, typical=2)}, threads=1)
    with pytest.raises(tenon.InputError, match="20"):
        tenon.compare(files[1], small)


@pytest.mark.parametrize("order", [1, -1])
def test_compare_times_an_open_side_at_the_size_of_a_fixed_one(files, order, monkeypatch):
    shapes, benchmark = set(), tenon.Module.benchmark

    def spy(module, seconds, inputs, **keywords):
        shapes.add(inputs["x"].shape)
        return benchmark(module, seconds, inputs, **keywords)

    monkeypatch.setattr(tenon.Module, "benchmark", spy)
    sides = [tenon.compile(files[0], dims={"rows": 3}, threads=1), files[1]]
    tenon.compare(*sides[::order], max_seconds=0, threshold=100)
    assert shapes == {(3, 16)}


def test_a_suite_bounds_a_dimension(files, tmp_path):
    from tenon.comparison.subject import Subject

    path = tmp_path / "tenon.toml"
    path.write_text('[cases.a]\nmodel = "m.onnx"\ndims = { rows = { max = 9, typical = 4 } }\n')
    options = read_suite(path).cases["a"].options
    Subject().compile(files[0], str(tmp_path / "a.so"), json.loads(json.dumps(options)))
    (x,) = tenon.load(tmp_path / "a.so").sample_inputs().values()
    assert (x.shape, x.dtype) == ((4, 16), np.float32)
    path.write_text('[cases.a]\nmodel = "m.onnx"\ndims = { rows = { most = 9 } }\n')
    with pytest.raises(tenon.InputError, match="min, max and typical"):
        read_suite(path)
