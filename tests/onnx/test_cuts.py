"""Cutting a graph at its back and at its front, around a node that is refused."""

import ast
import re

import numpy as np

import tenon
from tests.models import Graph
from tests.onnx.harness import floats, refusal, same


def around_a_stranger():
    """`skip` goes past the unsupported node, and `early` never meets it."""
    graph = Graph()
    x = graph.input("x", ("n",))
    before, skip = graph.Relu(x, outputs=["before"]), graph.Neg(x, outputs=["skip"])
    strange = graph.Stranger(before, domain="elsewhere", outputs=["strange"])
    y = graph.Mul(graph.Add(strange, skip), graph.Sqrt(4.0), outputs=["y"])
    return graph.model(y, graph.Abs(x, outputs=["early"]))


def suggested(keyword, message):
    return ast.literal_eval(re.search(keyword + r"=(\[.*?\])", message)[1])


def test_the_suggested_cuts_name_every_tensor_that_crosses_them():
    model = around_a_stranger()
    message = refusal(model)
    outputs, start = suggested("outputs", message), suggested("start_at", message)
    assert (outputs, start) == (["before", "skip", "early"], ["skip", "strange"])
    front = tenon.compile(model, outputs=outputs).run([floats(1, -2)])
    assert "the rank of input 'strange' is unknown" in refusal(model, start_at=start)
    back = tenon.compile(model, start_at=start, shapes={"strange": [tenon.Dim()]}, outputs=["y"])
    same(back.run({"skip": front["skip"], "strange": front["before"]})["y"], [0, 4])


def test_a_front_cut_infers_its_inputs_and_verifies():
    graph = Graph()
    ids = graph.ArgMax(graph.input("x", ("n", 5)), axis=1, outputs=["ids"])
    model = graph.model(graph.Gather(graph.weight(5, 3), ids))
    module = tenon.compile(model, start_at=["ids"])
    assert [(it.name, it.shape, it.dtype) for it in module.inputs] == [("ids", ("n", 1), np.int64)]
    assert tenon.verify(model, module).passed
    assert "the model has no tensor 'idz'" in refusal(model, start_at=["idz"])
