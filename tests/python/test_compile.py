import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

import tenon
from tests.models import Graph, check, perceptron


def test_a_path_bytes_and_a_proto_give_the_same_module(tmp_path):
    model, path = perceptron(), tmp_path / "model.onnx"
    onnx.save(model, path)
    saved = set()
    for source in (model, model.SerializeToString(), path, str(path)):
        tenon.compile(source).save(tmp_path / "model.so")
        saved.add((tmp_path / "model.so").read_bytes())
    assert len(saved) == 1


def test_a_module_describes_itself():
    module = tenon.compile(perceptron(), threads=1)
    (x,), (y,) = module.inputs, module.outputs
    assert (x.name, x.shape, x.dtype) == ("x", (4, 16), np.float32)
    assert (y.name, y.shape, y.dtype) == ("y", (4, 8), np.float32)
    assert [(k.kind, k.sparse, k.tuned) for k in module.kernels] == [("matmul", False, False)] * 2
    assert repr(module) == "<tenon.Module (x: float32[4, 16]) -> (y: float32[4, 8])>"


@pytest.mark.parametrize(
    ("dims", "shapes"),
    [
        ({"a": [1, 2], "b": (3, 4)}, [(1, 3), (1, 4), (2, 3), (2, 4)]),
        ([{"a": 1, "b": 3}, {"a": 2, "b": [4, 4]}], [(1, 3), (2, 4)]),
        ({"a": np.int64(5), "b": range(1, 3)}, [(5, 1), (5, 2)]),
    ],
)
def test_sizes_are_crossed_or_listed(dims, shapes):
    graph = Graph()
    module = check(graph.model(graph.Relu(graph.input("x", ("a", "b")))), dims=dims)
    assert [variant.inputs[0].shape for variant in module.variants] == shapes
    assert module.sample_inputs([np.zeros(shapes[-1], np.float32)])["x"].shape == shapes[-1]


def test_constants_and_cuts_reach_the_compiler():
    graph = Graph()
    x, axes = graph.input("x", (None, 3)), graph.input("axes", (1,), np.int64)
    total = graph.ReduceSum(x, axes, outputs=["total"])
    constants = {"axes": np.array([1], ">i8")}
    module = check(
        graph.model(graph.Relu(total)), shapes={"x": (2, 3)}, constants=constants, outputs=[total]
    )
    assert [port.name for port in module.inputs + module.outputs] == ["x", "total"]


def test_seeded_inputs_are_valid_and_repeatable():
    graph = Graph()
    rows = graph.Gather(graph.weight(7, 4), graph.input("ids", (200,), np.int64))
    mask = graph.Cast(graph.input("attention_mask", (200, 1), np.int64), to=onnx.TensorProto.FLOAT)
    module = tenon.compile(graph.model(graph.Mul(rows, mask)))
    inputs = module.sample_inputs()
    assert set(inputs["ids"]) == set(range(7))
    assert inputs["attention_mask"].all()
    np.testing.assert_array_equal(inputs["ids"], module.sample_inputs()["ids"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be a whole number, 1 or more, not 0"),
        ({"threads": 1.5}, "threads must be a whole number"),
        ({"shapes": {"x": "4x16"}}, "the shape of 'x' must be sizes"),
        ({"shapes": {"x": (-1, 16)}}, "each size in the shape of 'x' must be a whole number"),
        ({"shapes": (4, 16)}, "shapes must be a dict by name"),
        ({"dims": {"n": []}}, "dimension 'n' has an empty list of sizes"),
        ({"dims": {"n": 2**70}}, "dimension 'n' must be below"),
        ({"sparse": True}, 'sparse must be "auto", "off" or blocks'),
        ({"sparse": {"w0": 16}}, "the block of 'w0' must be output by input features"),
        ({"outputs": [1]}, "outputs must be a name or a list of names"),
        ({"algorithms": {"fft": False}}, "'fft' is not an algorithm that can be turned off"),
        ({"algorithms": {"Winograd": True}}, "those are: strassen, winograd"),
        ({"algorithms": {"winograd": "no"}}, "algorithms['winograd'] must be True or False"),
        ({"algorithms": ["winograd"]}, "algorithms must be a dict by name"),
        ({"target": "pdp-11"}, "pdp-11"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(tenon.InputError, match=re.escape(message)):
        tenon.compile(perceptron(), **options)


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(TypeError, match="unexpected keyword 'shape'; try shapes"):
        tenon.compile(perceptron(), shape={})


def test_what_is_no_model_is_refused():
    with pytest.raises(tenon.InputError, match="not GraphProto"):
        tenon.compile(perceptron().graph)


@pytest.mark.parametrize("min_time", [-1, float("nan"), float("inf"), "1"])
def test_a_bad_time_is_refused(min_time):
    with pytest.raises(tenon.InputError, match="min_time must be a finite number"):
        tenon.compile(perceptron()).benchmark(min_time)


def test_compiling_needs_neither_onnx_runtime_nor_scipy(tmp_path):
    (tmp_path / "model.onnx").write_bytes(perceptron().SerializeToString())
    program = """
import sys
sys.modules.update(onnxruntime=None, scipy=None)
from tenon.commands import main
sys.exit(main(["compile", "model.onnx"]) or main(["inspect", "model.so"]))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_loading_and_running_need_no_compiler(tmp_path):
    tenon.compile(perceptron()).save(tmp_path / "model.so")
    program = """
import sys, tenon
tenon.load("model.so").benchmark(0)
assert not {"tenon._compiler", "onnx", "onnxruntime", "scipy"} & set(sys.modules)
assert "libLLVM" not in open("/proc/self/maps").read()
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
