import numpy as np
import pytest
from onnx import helper

import tenon
import tenon.backend
from tests.models import Graph
from tests.onnx.harness import counting, floats, integers, parsed, same


@pytest.fixture
def compiled(monkeypatch):
    """The constants of each compilation that succeeded."""
    calls = []

    def record(model, **options):
        module = tenon.compile(model, **options)
        calls.append(sorted(options["constants"]))
        return module

    monkeypatch.setattr(tenon.backend, "compile", record)
    return calls


def reshaping():
    graph = Graph()
    x, shape = graph.input("x", ["n"]), graph.input("shape", [2], np.int64)
    return graph.model(graph.Neg(graph.Reshape(x, shape), outputs=["y"]))


def test_a_shape_from_data_needs_one_module(compiled):
    prepared = tenon.backend.prepare(reshaping())
    same(prepared.run([counting(6), integers(2, 3)])[0], -counting(2, 3))
    same(prepared.run({"x": counting(6), "shape": integers(3, 2)})["y"], -counting(3, 2))
    assert compiled == [[]]


def test_only_what_decides_a_rank_is_fixed(compiled):
    model = parsed("""main (float[n] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (t) { t = Neg(x) },
                   else_branch = b () => (e) { e = ReduceSum<keepdims = 0>(x) }>
    }""")
    prepared = tenon.backend.prepare(model)
    same(prepared.run([counting(3), np.True_])[0], -counting(3))
    same(prepared.run([-counting(3), np.True_])[0], counting(3))
    assert compiled == [["c"]]
    same(prepared.run([counting(3), np.False_])[0], 3)
    same(prepared.run([counting(4), np.False_])[0], 6)
    assert compiled == [["c"]] * 3


def test_run_node_and_run_model():
    node = helper.make_node("Clip", ["x", "", "top"], ["y"])
    same(tenon.backend.run_node(node, [floats(1, 5), floats(2)])[0], [1, 2])
    same(tenon.backend.run_model(reshaping(), [floats(1, 2), integers(2, 1)])[0], [[-1], [-2]])


def test_bad_calls():
    assert tenon.backend.supports_device("CPU") and not tenon.backend.supports_device("CUDA")
    with pytest.raises(tenon.InputError, match="device 'CUDA' is not supported"):
        tenon.backend.prepare(reshaping(), "CUDA")
    with pytest.raises(tenon.InputError, match="takes 2 inputs, not 1"):
        tenon.backend.prepare(reshaping()).run(floats(1, 2))
    with pytest.raises(tenon.InputError, match="input 'shape' is missing"):
        tenon.backend.prepare(reshaping()).run({"x": floats(1, 2)})
