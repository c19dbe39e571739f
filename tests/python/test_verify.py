import math

import numpy as np
import onnx
import pytest

import tenon
from tenon.tensors.differences import difference
from tenon.verification import locating
from tests.models import Graph, perceptron


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1, np.nan, np.inf], [1, np.nan, np.inf], 0),
        ([1.5, -4], [1, -4], 0.5),
        ([np.nan], [1.0], math.inf),
        ([1.0], [np.nan], math.inf),
        ([np.inf], [-np.inf], math.inf),
        ([[1.0]], [1.0], math.inf),
        ([2**62], [2**62 + 1], 1),
        ([True], [False], 1),
        ([], [], 0),
    ],
)
def test_the_largest_error(actual, expected, error):
    assert difference("y", np.array(actual), np.array(expected)).error == error


def test_a_module_of_other_weights_differs_and_no_node_is_blamed():
    result = tenon.verify(perceptron(seed=1), tenon.compile(perceptron(seed=2)))
    assert not result
    assert result.first_difference is None
    assert "DIFFERS" in str(result)
    assert "comes from another model" in str(result)


def test_tolerances_and_a_reference():
    model = perceptron()
    module = tenon.compile(model)
    y = module.run(module.sample_inputs())["y"]
    off = {"reference": {"y": y + 0.01 * np.abs(y).max()}, "locate": False}
    assert not tenon.verify(model, module, **off)
    assert tenon.verify(model, module, rtol=0.02, **off)
    assert tenon.verify(model, module, atol=0.02 * np.abs(y).max(), **off)
    with pytest.raises(tenon.InputError, match="the reference holds 'z', but the outputs are 'y'"):
        tenon.verify(model, module, reference={"z": y})


def test_every_variant_is_checked():
    result = tenon.verify(perceptron(batch="n"), dims={"n": [1, 3]})
    assert [(check.dims, check.passed) for check in result.outputs] == [
        ({"n": 1}, True),
        ({"n": 3}, True),
    ]


def chain(second):
    graph = Graph()
    value = graph.Neg(graph.input("x", (8,)))
    value = graph.node(second, value, name="second")
    return graph.model(graph.Exp(graph.Add(value, 1.0), outputs=["y"]))


@pytest.mark.parametrize("only_when_fused", [False, True])
def test_the_first_node_that_differs_is_named(monkeypatch, only_when_fused):
    def faulty_compile(model, **options):
        hidden = only_when_fused and len(options["outputs"]) > 2
        return tenon.compile(model if hidden else chain("Abs"), **options)

    monkeypatch.setattr(locating, "compile", faulty_compile)
    result = tenon.verify(chain("Relu"), tenon.compile(chain("Abs")))
    assert (result.first_difference.node, result.first_difference.operator) == ("second", "Relu")
    assert "The first node that differs is 'second' (Relu)" in str(result)


def test_a_module_of_another_model_is_refused():
    graph = Graph()
    other = graph.model(graph.Relu(graph.input("x", (4, 16))))
    with pytest.raises(tenon.InputError, match="not compiled from this model, which has no 'y'"):
        tenon.verify(other, tenon.compile(perceptron()))
    with pytest.raises(tenon.InputError, match="whose input 'x' cannot be 4x16"):
        tenon.verify(perceptron(batch=5), tenon.compile(perceptron()))


def test_an_input_that_was_fixed_must_be_given():
    graph = Graph()
    model = graph.model(graph.Add(graph.input("x", (2,)), graph.input("fixed", (2,))))
    fixed = {"fixed": np.ones(2, np.float32)}
    module = tenon.compile(model, constants=fixed)
    with pytest.raises(tenon.InputError, match="the model needs 'fixed' too"):
        tenon.verify(model, module)
    assert tenon.verify(model, module, inputs=fixed)


def test_external_data_is_read_through_links(tmp_path):
    onnx.save(perceptron(), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "weights").rename(tmp_path / "blob")
    (tmp_path / "weights").symlink_to("blob")
    assert tenon.verify(tmp_path / "m.onnx")


@pytest.mark.parametrize("declared", [("n", "m"), (None, "m"), (-1, 3), None])
@pytest.mark.parametrize("by_name", [True, False])
def test_open_sizes_come_from_the_inputs(declared, by_name):
    graph, x = Graph(), np.arange(15, dtype=np.float32).reshape(5, 3)
    model = graph.model(graph.Neg(graph.input("x", declared), outputs=["y"]))
    assert tenon.verify(model, inputs={"x": x} if by_name else [x], reference={"y": -x})


def test_a_size_from_one_input_holds_for_the_seeded_ones():
    graph = Graph()
    a, b = graph.input("a", ("n", 4)), graph.input("b", ("n", "k"))
    model = graph.model(graph.Concat(graph.MatMul(a, graph.weight(4, 4)), b, axis=1))
    inputs = {"a": np.ones((7, 4), np.float32)}
    (check,) = tenon.verify(model, inputs=inputs, dims={"k": 2}).outputs
    assert (check.passed, check.dims) == (True, {"n": 7, "k": 2})
    assert tenon.prune(model, inputs=inputs).outputs[0].scale > 0
    with pytest.raises(tenon.InputError, match=r"input 'a' has shape \(7, 4\)"):
        tenon.verify(model, inputs=inputs, dims={"k": 2, "n": 3})


def test_only_what_is_computed_in_half_floats_has_their_tolerance():
    graph = Graph()
    x, weight = graph.input("x", (4, 64)), graph.random.standard_normal((64, 8)).astype(np.float16)
    halves = graph.Tanh(graph.MatMul(graph.Cast(x, to=onnx.TensorProto.FLOAT16), weight))
    coarse = graph.Cast(halves, to=onnx.TensorProto.FLOAT)
    fine = graph.MatMul(x, graph.Cast(weight, to=onnx.TensorProto.FLOAT))
    result = tenon.verify(graph.model(coarse, fine))
    assert result.passed
    assert [it.allowed / it.scale for it in result.outputs] == pytest.approx([1e-2, 1e-4])


def test_inputs_by_position_are_those_of_a_front_cut():
    graph = Graph()
    inner = graph.Transpose(graph.input("x", ("n", 4)))
    model, inputs = graph.model(graph.Neg(inner)), [np.ones((4, 7), np.float32)]
    assert tenon.verify(model, start_at=[inner], inputs=inputs).passed


def test_of_many_outputs_only_the_worst_are_printed():
    graph = Graph()
    x = graph.input("x", [2])
    model = graph.model(*(graph.Add(x, float(at), outputs=[f"y{at}"]) for at in range(30)))
    inputs = {"x": np.zeros(2, np.float32)}
    reference = {f"y{at}": inputs["x"] + at for at in range(29)} | {"y29": inputs["x"] + 1}
    lines = str(tenon.verify(model, inputs=inputs, reference=reference)).splitlines()
    assert lines[1].startswith("y29") and "DIFFERS" in lines[1]
    assert lines[21:23] == ["These are the worst 20 of 30 checks.", "The outputs differ."]
