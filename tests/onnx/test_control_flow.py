"""Branches, loops, sequences and recurrent layers."""

import numpy as np
import onnx
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, counting, floats, integers, refusal, same


def parsed(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


def test_a_branch_that_is_not_taken_fails_no_check(target):
    model = parsed("""main (float[3] x, int64 i) => (y) <int64 three = {3}> {
        fits = Less(i, three)
        y = If(fits) <then_branch = a () => (t) { t = Gather(x, i) },
                      else_branch = b () => (e) { e = ReduceSum<keepdims = 0>(x) }>
    }""")
    module = tenon.compile(model, target=target)
    same(module(floats(1, 2, 4), integers(1))[0], 2)
    same(module(floats(1, 2, 4), integers(9))[0], 7)
    with pytest.raises(tenon.TenonError, match="out of range"):
        module(floats(1, 2, 4), integers(-9))


def test_branches_of_different_shapes_need_a_known_condition():
    model = parsed("""main (float[2] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (t) { t = Concat<axis = 0>(x, x) },
                   else_branch = b () => (e) { e = Neg(x) }>
    }""")
    assert "constants={'c': ...}" in refusal(model)
    model.graph.node[0].attribute[1].g.node[0].op_type = "NoSuchOperator"
    same(tenon.compile(model, constants={"c": np.True_})(floats(1, 2))[0], [1, 2, 1, 2])


DOUBLING = """main (float x) => (y) <int64 most = {%d}, bool go = {1}, float top = {100}> {
    y = Loop(most, go, x) <body = step (i, c, v) => (again, twice) {
        twice = Add(v, v)
        again = Less(twice, top)
    }>
}"""


def test_a_loop_ends_when_the_data_says(target):
    module = tenon.compile(parsed(DOUBLING % 5), target=target)
    same(module(floats(30))[0], 120)
    same(module(floats(1))[0], 32)


def test_a_loop_without_a_bound_is_refused():
    assert "depends on the model's input 'x'" in refusal(parsed(DOUBLING % (2**63 - 1)))


@pytest.mark.parametrize("steps", [0, 3])
def test_a_loop_stacks_its_scan_outputs(target, steps):
    model = parsed("""main (float[2] x, int64 n) => (y, all) {
        y, all = Loop(n, , x) <body = step (i, c, v) => (c, twice, v) { twice = Add(v, v) }>
    }""")
    y, stacked = tenon.compile(model, target=target, constants={"n": integers(steps)})(floats(1, 3))
    same(y, floats(1, 3) * 2**steps)
    same(stacked, floats([[1, 3], [2, 6], [4, 12]])[:steps])


def test_a_scan_runs_backwards_along_any_axis(target):
    model = parsed("""main (float[2] start, float[2, 3] x) => (y, all) {
        y, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1],
            scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
            body = step (sum, column) => (next, next) { next = Add(sum, column) }>
    }""")
    y, sums = tenon.compile(model, target=target)(floats(0, 0), counting(2, 3))
    same(y, [3, 12])
    same(sums, [[3, 3, 2], [12, 9, 5]])


def test_sequences_live_inside_a_model(target):
    graph = Fed()
    rows = graph.SplitToSequence(graph.feed(counting(3, 2)), keepdims=0)
    turned = graph.SequenceInsert(graph.SequenceErase(rows), graph.SequenceAt(rows, -1), 0)
    outputs = graph.ConcatFromSequence(turned, axis=0), graph.SequenceLength(turned)
    y, length = graph.run(*outputs, target=target)
    same(y, [4, 5, 0, 1, 2, 3])
    same(length, 3)
    assert "is a sequence; only tensors are supported" in refusal(graph.model(turned))


@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {"activations": ["Relu", "LeakyRelu"], "activation_alpha": [0.3]}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {"clip": 0.7}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
)
def test_bidirectional_layers_with_lengths(target, operator, gates, attributes):
    graph, hidden = Fed(), 5
    weights = [graph.weight(2, gates * hidden, size, scale=0.4) for size in (7, hidden)]
    operands = [graph.noise(4, 3, 7), *weights, graph.weight(2, 2 * gates * hidden)]
    operands += [graph.feed(integers(4, 1, 3, dtype="i4")), graph.noise(2, 3, hidden)]
    if operator == "LSTM":
        operands += [graph.noise(2, 3, hidden), graph.weight(2, 3 * hidden)]
    attributes = {"direction": "bidirectional", "hidden_size": hidden, **attributes}
    outputs = graph.node(operator, *operands, outputs=2 + (operator == "LSTM"), **attributes)
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs)
    for name, actual in zip(outputs, graph.run(*outputs, target=target), strict=True):
        close(actual, expected[name])
