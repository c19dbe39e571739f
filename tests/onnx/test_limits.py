"""Models that are damaged, or past a limit, are refused with the cause."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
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
        case("has 1 outputs, but sizes for 2", "Split", IMAGE, [1, 3], axis=2),
        case("9, 9, ...] passes the limit", "Reshape", IMAGE, [9] * 1000),
        case("an index is 2, outside [-2, 1]", "Gather", counting(2), 2),
        case("[1, 2, 4, 4] and [2, 2, 3, 3] cannot be multiplied", "MatMul", IMAGE, WEIGHT),
        case("'strides' is [0, 1], but must be 2 numbers", "Conv", IMAGE, WEIGHT, strides=[0, 1]),
        case("in 2 groups does not fit", "Conv", IMAGE, WEIGHT, group=2),
        case("spans 9 does not fit in 4", "MaxPool", IMAGE, kernel_shape=[9, 1]),
        case("must be one of: constant, reflect", "Pad", counting(2), [1, 1], mode="mirror"),
        case("but are float32 and int64", "Pad", counting(2), integers(1, 1), integers(7)),
        case("has 2 terms for 1 inputs", "Einsum", counting(2), equation="i,j->ij"),
        case("rank 17 passes the limit of 16", "Reshape", floats(1), [1] * 17),
        case("passes the limit of 17179869184 elements", "Expand", floats(1), [2**40, 2**40]),
        case("pass the limit of 17179869184", "Range", 0.0, 1e30, 1.0),
        case("but the limit is 16777216", "Resize", floats([1]), None, [1e12]),
        case(
            "'rotary_embedding_dim' is -9223372036854775808, but must be from 1",
            *("RotaryEmbedding", IMAGE, counting(1, 4, 2), counting(1, 4, 2)),
            rotary_embedding_dim=-(2**63),
            opset=23,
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


def test_a_shape_that_takes_too_much_memory_to_compute_is_refused():
    graph = Fed()
    size = graph.ReduceMin(graph.Range(1, 2**30, 1))
    model = graph.model(graph.Reshape(graph.feed(floats(1)), size))
    assert "more memory than the limit on constant folding" in refusal(model)


def test_a_long_run_of_views_is_refused():
    graph = Graph()
    value = graph.input("x", [2000])
    for _ in range(1025):
        value = graph.Slice(value, [1], [2000])
    assert "'Slice1024' (Slice): it passes the limit of 1024 reshapes" in refusal(
        graph.model(value)
    )


def repeating(*nodes):
    """Calls a function of `nodes`, which make w from v, 90,000 times."""
    model = calling(2, 300, last="body")
    model.functions.append(helper.make_function("", "body", ["v"], ["w"], nodes, []))
    return model


def sparse_weights(count, size):
    graph = Graph()
    model = graph.model(graph.Sum(*(f"w{number}" for number in range(count))))
    for number in range(count):
        values, at = numpy_helper.from_array(floats([1]), f"w{number}"), integers([0])
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(at), [size])
        model.graph.sparse_initializer.append(sparse)
    return model


def long_product():
    graph = Fed()
    numbers = graph.Range(0.0, 2.0**16, 1.0)
    table = graph.Mul(
        graph.Unsqueeze(numbers, [0]), graph.Unsqueeze(graph.Range(0.0, 64.0, 1.0), [1])
    )
    wide = graph.MatMul(
        graph.Expand(graph.Unsqueeze(graph.Range(0.0, 64.0, 1.0), [0]), [64, 64]), table
    )
    size = graph.Cast(graph.ReduceMin(graph.MatMul(wide, graph.Transpose(wide)), keepdims=0), to=7)
    return graph.model(graph.Reshape(graph.feed(floats([1])), graph.Unsqueeze(size, [0])))


BOMBS = {
    "250000 nodes": lambda: calling(4, 1000),
    "8388608 primitive operations": lambda: repeating(helper.make_node("Sum", ["v"] * 200, ["w"])),
    "tables take more memory": lambda: repeating(
        helper.make_node("Constant", [], ["w"], value_ints=range(100_000))
    ),
    "sparse tensors pass the limit": lambda: sparse_weights(100, 2**26),
    "more work than the limit": long_product,
}


@pytest.mark.full
@pytest.mark.parametrize("words", BOMBS)
def test_a_small_file_is_refused_within_a_cap_on_memory_and_time(words, tmp_path):
    onnx.save(BOMBS[words](), tmp_path / "model.onnx")
    caps = ["prlimit", f"--data={2 << 30}", "--cpu=60"]
    line = [*caps, sys.executable, "-m", "tenon", "compile", "model.onnx"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


@pytest.mark.full
def test_folding_stops_before_the_module_is_bloated():
    graph = Graph()
    x, numbers = graph.input("x", [2**22]), graph.Range(0.0, 2.0**22, 1.0)
    sums = [graph.Mul(x, graph.Add(numbers, float(offset))) for offset in range(1, 200)]
    module = tenon.compile(graph.model(graph.Sum(*sums)), disabled_passes=["choose-schedules"])
    assert len(module._bytes()) < 1.1 * 2**30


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


def test_the_table_of_limits_is_current():
    command = [ROOT / "build/bin/tenon-describe-operators", "limits"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| Rank | 16 |" in table
    assert table in (ROOT / "docs/formats.md").read_text()
