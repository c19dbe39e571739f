"""The rule by which `verify` judges a model that rounds its activations."""

import numpy as np
import onnx
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.models import Graph
from tests.onnx.harness import parsed
from tests.quantized_models import quantized, residual_network


def rounding(scale=0.1):
    graph = Graph()
    integers = graph.QuantizeLinear(graph.input("x", (3,)), scale, np.int8(0))
    return graph.model(graph.DequantizeLinear(integers, scale, np.int8(0), outputs=["y"]))


@pytest.mark.parametrize(
    ("steps", "rtol", "passes"), [(1, None, True), (2, None, False), (1, 1e-3, False)]
)
def test_a_quantised_output_may_be_one_step_off(steps, rtol, passes):
    x = np.array([0.1, 0.7, -2], np.float32)
    reference = {"y": x + np.float32([0, 0.1 * steps, 0])}
    result = tenon.verify(rounding(), inputs={"x": x}, reference=reference, rtol=rtol, locate=False)
    assert result.passed == passes


def test_quantised_weights_alone_earn_no_allowance():
    graph = Graph()
    weight = graph.DequantizeLinear(np.array([100, -100], np.int8), 1.0)
    model = graph.model(graph.Add(graph.input("x", (2,)), weight, outputs=["y"]))
    x = np.zeros(2, np.float32)
    assert not tenon.verify(model, inputs={"x": x}, reference={"y": np.float32([100.02, -100])})


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_other_roundings_pass_and_another_weight_does_not(form):
    model = quantized(residual_network(), form)

    def compiled_with(is_changed, change):
        other = onnx.ModelProto.FromString(model.SerializeToString())
        for tensor in filter(is_changed, other.graph.initializer):
            array = np.asarray(change(onnx.numpy_helper.to_array(tensor)))
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
        return tenon.compile(other)

    rounded = compiled_with(
        lambda it: it.name.endswith("scale"), lambda it: it * np.float32(1.0001)
    )
    assert tenon.verify(model, rounded)
    assert not tenon.verify(model, rounded, rtol=1e-4, locate=False)
    mirrored = compiled_with(lambda it: it.dims == [16, 16, 3, 3], lambda it: it[..., ::-1].copy())
    assert not tenon.verify(model, mirrored, locate=False)


def test_the_reference_does_not_saturate():
    graph = Graph()
    x, weight = np.full((4, 64), 255, np.uint8), np.full((64, 16), -128, np.int8)
    y = graph.MatMulInteger(graph.input("x", x.shape, x.dtype), weight)
    assert (run_reference(graph.model(y), {"x": x}, [y])[y] == 64 * 255 * -128).all()


def test_one_unsteady_element_excuses_no_error_in_all_the_others():
    x = np.zeros(1000, np.float32)
    x[0] = 0.5  # a tie, which rounds down, and up once the scale is a little smaller
    graph = Graph()
    integers = graph.QuantizeLinear(graph.input("x", x.shape), 1.0, np.int8(0))
    model = graph.model(graph.Relu(graph.DequantizeLinear(integers, 1.0), outputs=["y"]))
    assert tenon.verify(model, inputs={"x": x}, reference={"y": np.ceil(x)})
    assert not tenon.verify(model, inputs={"x": x}, reference={"y": x * 0 + 0.5}, locate=False)


def test_the_reference_does_not_saturate_on_a_weight_that_branches_share():
    """As in a merged decoder."""
    model = parsed("""merged (bool c, uint8[1, 64] x) => (int32[1, 16] y) {
        y = If(c) <then_branch = a () => (int32[1, 16] p) { p = MatMulInteger(x, w) },
                   else_branch = b () => (int32[1, 16] q) { q = MatMulInteger(x, w) }> }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((64, 16), 127, "i1"), "w"))
    feeds = {"c": np.array(True), "x": np.full((1, 64), 255, "u1")}
    assert (run_reference(model, feeds, ["y"])["y"] == 64 * 255 * 127).all()
