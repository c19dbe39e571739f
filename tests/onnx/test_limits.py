"""Models that are damaged, or past a limit, are refused with the cause."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.models import Graph
from tests.onnx.harness import Fed, counting, floats, integers, refusal, single

ROOT = Path(__file__).resolve().parents[2]
IMAGE, WEIGHT = counting(1, 2, 4, 4), counting(2, 2, 3, 3)


def case(message, operator, *operands, **keywords):
    return pytest.param(message, operator, operands, keywords, id=f"{operator}: {message}")


@pytest.mark.parametrize(
    ("message", "operator", "operands", "keywords"),
    [
        case("input 1 is missing", "Add", IMAGE),
        case("shapes [2] and [3] do not broadcast", "Add", counting(2), counting(3)),
        case("one type, but are float32 and int64", "Add", counting(2), integers(1, 2)),
        case("must hold floats, but is int64", "Exp", integers(1, 2)),
        case("it cannot give output 1", "Relu", IMAGE, outputs=2),
        case("axis 4 is out of range for rank 4", "Softmax", IMAGE, axis=4),
        case("'axis' must be of kind INT, but is STRING", "Softmax", IMAGE, axis="last"),
        case("axis 0 is given twice", "Transpose", counting(2, 2), perm=[0, 0]),
        case("cannot be reshaped to [5, -1]", "Reshape", IMAGE, [5, -1]),
        case("do not add up to extent 4", "Split", IMAGE, [1, 2], axis=2, outputs=2),
        case("an index is 2, outside [-2, 1]", "Gather", counting(2), 2),
        case("[1, 2, 4, 4] and [2, 2, 3, 3] cannot be multiplied", "MatMul", IMAGE, WEIGHT),
        case("'strides' is [0, 1], but must be 2 numbers", "Conv", IMAGE, WEIGHT, strides=[0, 1]),
        case("in 2 groups does not fit", "Conv", IMAGE, WEIGHT, group=2),
        case("spans 9 does not fit in 4", "MaxPool", IMAGE, kernel_shape=[9, 1]),
        case("must be one of: constant, reflect", "Pad", counting(2), [1, 1], mode="mirror"),
        case("has 2 terms for 1 inputs", "Einsum", counting(2), equation="i,j->ij"),
        case("rank 17 passes the limit of 16", "Reshape", floats(1), [1] * 17),
        case("passes the limit of 17179869184 elements", "Expand", floats(1), [2**40, 2**40]),
        case("pass the limit of 17179869184", "Range", 0.0, 1e30, 1.0),
        case("but the limit is 16777216", "Resize", floats([1]), None, [1e12]),
        case(
            "5000 steps pass the limit of 4096", "RNN", counting(5000, 1, 1), [[[1.0]]], [[[1.0]]]
        ),
    ],
)
def test_a_bad_node(message, operator, operands, keywords):
    graph, outputs = single(operator, *operands, **keywords)
    text = refusal(graph.model(*outputs))
    assert text.startswith(f"node 'it' ({operator}): ") and message in text


@pytest.mark.parametrize(
    ("message", "nodes"),
    [
        ("has a cycle through tensor", [("y", "t"), ("t", "y")]),
        ("tensor 'y' is the output of two nodes", [("x", "y"), ("x", "y")]),
        ("no input, initializer or node gives the tensor 'lost'", [("lost", "y")]),
    ],
)
def test_bad_wiring(message, nodes):
    graph = Graph()
    graph.input("x", [1])
    for source, result in nodes:
        graph.Neg(source, outputs=[result])
    assert message in refusal(graph.model("y"))


def calling(depth, calls, last="Identity"):
    """Function f0 calls f1 `calls` times, and so on down to `last`."""
    graph = Graph()
    model = graph.model(graph.node("f0", graph.input("x", [1])))
    for level in range(depth):
        callee = f"f{level + 1}" if level + 1 < depth else last
        nodes = [helper.make_node(callee, [f"t{i}"], [f"t{i + 1}"]) for i in range(calls)]
        ports = ["t0"], [f"t{calls}"]
        model.functions.append(helper.make_function("", f"f{level}", *ports, nodes, []))
    return model


def test_recursion_is_refused():
    assert "nest deeper than the limit of 24" in refusal(calling(2, 1, last="f0"))


def test_inlining_without_end_is_refused():
    assert "passes the limit of 250000 nodes" in refusal(calling(4, 1000))


def test_a_loop_without_end_is_refused():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        main (float x) => (y) <bool go = {1}>
        { y = Loop("", go, x) <body = b (i, c, v) => (c, v) {}> }""")
    assert "passes the limit of 4096 steps" in refusal(model)


def test_a_shape_that_takes_too_much_memory_to_compute_is_refused():
    graph = Fed()
    size = graph.ReduceMin(graph.Range(1, 2**30, 1))
    model = graph.model(graph.Reshape(graph.feed(floats(1)), size))
    assert "more memory than the limit on constant folding" in refusal(model)


def test_a_weight_must_fill_its_shape():
    graph = Graph()
    model = graph.model(graph.constant(np.zeros(4, "f"), "w"))
    model.graph.initializer[0].dims[0] = 2**33
    assert "tensor 'w': it holds 16 bytes" in refusal(model)


def test_the_page_of_operators_is_current():
    tool = ROOT / "build/bin/tenon-describe-operators"
    generated = subprocess.run([tool], capture_output=True, text=True, check=True).stdout
    page = (ROOT / "docs/operators.md").read_text()
    assert page.endswith(generated), f"replace the end of docs/operators.md with what {tool} prints"
