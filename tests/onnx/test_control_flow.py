"""Branches, loops, sequences and recurrent layers."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.models import Graph
from tests.onnx.harness import Fed, close, counting, floats, integers, parsed, refusal, same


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


def test_branches_may_differ_in_shape(target):
    model = parsed("""main (float[2] x, bool c) => (y, z) {
        y, z = If(c) <then_branch = a () => (t, x) { t = Concat<axis = 0>(x, x) },
                      else_branch = b () => (e, k) <float[1] k = {7}> { e = Neg(x) }>
    }""")
    module = tenon.compile(model, target=target)
    for condition, y, z in (True, [1, 2, 1, 2], [1, 2]), (False, [-1, -2], [7]):
        for actual, expected in zip(module(floats(1, 2), np.array(condition)), (y, z), strict=True):
            same(actual, expected)


def test_an_unsupported_operator_is_refused_unless_its_branch_is_known_dead():
    model = parsed("""main (float[2] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (t) { t = Neg(x) },
                   else_branch = b () => (e) { e = NoSuchOperator(x) }>
    }""")
    assert "NoSuchOperator" in refusal(model)
    same(tenon.compile(model, constants={"c": np.True_})(floats(1, 2))[0], [-1, -2])


@pytest.mark.parametrize("length", ["4", "n"])
def test_a_branch_that_does_not_fit_fails_only_if_it_is_taken(target, length):
    model = parsed(f"""main (float[{length}] x, bool c) => (y) <int64[1] three = {{3}}> {{
        y = If(c) <then_branch = a () => (t) {{ t = Reshape(x, three) }},
                   else_branch = b () => (e) {{ e = Neg(x) }}>
    }}""")
    module = tenon.compile(model, target=target)
    same(module(counting(4), np.array(False))[0], -counting(4))
    with pytest.raises(tenon.TenonError, match=r"shape \[4\] cannot be reshaped to \[3\]"):
        module(counting(4), np.array(True))


SQUEEZE = """main (float[2, n] x) => (y) <int64[1] one = {1}> {
    last = Shape<start = 1>(x)
    is_one = Equal(last, one)
    y = If(is_one) <then_branch = a () => (t) { t = %s },
                    else_branch = b () => (e) { e = Identity(x) }>
}"""


def test_sizes_decide_a_branch(target):
    module = tenon.compile(parsed(SQUEEZE % "Neg(x)"), target=target)
    same(module(counting(2, 1))[0], -counting(2, 1))
    same(module(counting(2, 3))[0], counting(2, 3))


def test_of_branches_that_differ_in_rank_the_first_is_compiled():
    module = tenon.compile(parsed(SQUEEZE % "Squeeze(x, one)"))
    same(module(counting(2, 1))[0], [0, 1])
    with pytest.raises(tenon.TenonError, match=r"the module was compiled for \(2, 1\)"):
        module(counting(2, 3))
    same(
        tenon.compile(parsed(SQUEEZE % "Squeeze(x, one)"), dims={"n": 3})(counting(2, 3))[0][1],
        [3, 4, 5],
    )


def test_an_axis_whose_extent_comes_from_data_is_squeezed():
    model = parsed("""main (float[n] x, int64[2] shape) => (y) <int64[1] one = {1}> {
        rows = Reshape(x, shape)
        last = Shape<start = 1>(rows)
        is_one = Equal(last, one)
        y = If(is_one) <then_branch = a () => (t) { t = Squeeze(rows, one) },
                        else_branch = b () => (e) { e = Identity(rows) }>
    }""")
    module = tenon.compile(model)
    same(module(counting(4), integers(-1, 1))[0], counting(4))
    with pytest.raises(tenon.TenonError, match="the ranks of that differ"):
        module(counting(4), integers(2, 2))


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


def test_a_loop_needs_no_bound(target):
    same(tenon.compile(parsed(DOUBLING % (2**63 - 1)), target=target)(floats(2**-20))[0], 128)


@pytest.mark.parametrize("length", ["6", "n"])
def test_a_loop_without_a_first_condition_ignores_that_of_its_body(length):
    model = parsed(f"""main (float[{length}] x) => (y) <int64 two = {{2}}> {{
        trips = Size(x)
        y = Loop(trips, ) <body = step (i, c) => (again, each) {{
            each = Gather(x, i)
            again = Less(i, two)
        }}>
    }}""")
    same(tenon.compile(model)(counting(6))[0], counting(6))


def test_a_counter_that_is_declared_as_a_vector_is_one():
    model = parsed("""main (float[3, 2] x, int64 n) => (y) {
        y = Loop(n, ) <body = step (int64[1] i, bool[1] c) => (c, row) { row = Gather(x, i) }>
    }""")
    same(tenon.compile(model)(counting(3, 2), integers(2))[0], counting(2, 1, 2))


STACKING = """main (float[2] x, int64 n) => (y, all) {
    y, all = Loop(n, , x) <body = step (i, c, v) => (c, twice, v) { twice = Add(v, v) }>
}"""


@pytest.mark.parametrize("fixed", [None, 0, 3, 20])
def test_a_loop_stacks_its_scan_outputs(target, fixed):
    constants = {} if fixed is None else {"n": integers(fixed)}
    module = tenon.compile(parsed(STACKING), target=target, constants=constants)
    for steps in (20, 0, -4, 1) if fixed is None else (fixed,):
        y, stacked = module(floats(1, 3), *([] if constants else [integers(steps)]))
        same(y, floats(1, 3) * 2 ** max(steps, 0))
        same(stacked, np.outer(2.0 ** np.arange(steps), [1, 3]))


def test_a_carried_value_grows_until_the_data_says(target):
    model = parsed("""main (int64[1] x, int64[10] next) => (path, trips) <bool go = {1}> {
        path, last, trips = Loop(, go, x, x) <body = step (i, c, p, at) => (again, longer, to, i) {
            to = Gather(next, at)
            longer = Concat<axis = 0>(p, to)
            again = Cast<to = 9>(to)
        }>
    }""")
    module = tenon.compile(model, target=target)
    for start in (9, 1):
        path, trips = module(integers([start]), np.arange(-1, 9))
        same(path, np.arange(start, -1, -1))
        same(trips, np.arange(start))


def test_loops_and_branches_nest_and_share_a_weight(target):
    model = parsed("""main (float[1, 9] x, int64 n) => (y) <int64 two = {2}, bool go = {1}> {
        z = Loop(n, go, x) <body = outer (i, c, u) => (c, summed) {
            summed = Loop(i, go, u) <body = inner (j, d, v) => (d, next) {
                odd = Mod(j, two)
                is_odd = Cast<to = 9>(odd)
                next = If(is_odd) <then_branch = a () => (t) { t = MatMul(v, w) },
                                   else_branch = b () => (e) { e = Add(v, x) }>
            }>
        }>
        y = MatMul(z, w)
    }""")
    graph = Fed()
    graph.weight(9, 9, scale=0.3, name="w")
    model.graph.initializer.extend(graph.initializers)
    feeds = {"x": counting(1, 9), "n": integers(5)}
    actual = tenon.compile(model, target=target).run(feeds)["y"]
    close(actual, run_reference(model, feeds, ["y"])["y"])


def test_short_loops_within_one_another_are_not_all_unrolled():
    body = "w = Add(v, x)"
    for _ in range(7):
        body = f"w = Loop(n, , v) <body = b (i, c, v) => (c, w) {{ {body} }}>"
    model = parsed(f"main (float v, float x) => (w) <int64 n = {{6}}> {{ {body} }}")
    same(tenon.compile(model)(floats(0), floats(1))[0], 6**7)


APPENDING = """main (float[n, 2] x, int64[n] times) => (y, count) <int64[1] one = {1}> {
    n = Size(times)
    length = Shape(times)
    ones = ConstantOfShape<value = int64[1] {1}>(length)
    rows = SplitToSequence(%s)
    none = SequenceEmpty()
    all = Loop(n, , none) <body = step (i, c, before) => (c, after) {
        row = SequenceAt(rows, i)
        each = Gather(times, i)
        listed = Reshape(each, one)
        shape = Concat<axis = 0>(listed, one)
        repeated = Expand(row, shape)
        after = SequenceInsert(before, %s)
    }>
    y = ConcatFromSequence<axis = 0>(all)
    count = SequenceLength(all)
}"""


@pytest.mark.parametrize(("split", "item"), [("x", "row"), ("x, ones", "repeated")])
def test_a_loop_appends_to_a_sequence(target, split, item):
    module = tenon.compile(parsed(APPENDING % (split, item)), target=target)
    times = integers(2, 0, 3)
    y, count = module(counting(3, 2), times)
    same(y, counting(3, 2).repeat(times if item == "repeated" else 1, axis=0))
    same(count, 3)


def test_items_of_different_lengths_are_read_back(target):
    model = parsed("""main (float[n] x, int64 at) => (y) <int64[1] zero = {0}, int64[1] one = {1}> {
        trips = Size(x)
        first = SequenceConstruct(x)
        all = Loop(trips, , first) <body = step (i, c, before) => (c, after) {
            end = Add(i, one)
            prefix = Slice(x, zero, end)
            after = SequenceInsert(before, prefix)
        }>
        y = SequenceAt(all, at)
    }""")
    module = tenon.compile(model, target=target)
    for position, length in enumerate((3, 1, 2, 3)):
        same(module(counting(3), integers(position))[0], counting(length))


def test_the_last_piece_of_an_open_axis_may_be_shorter(target):
    model = parsed("""main (float[2, n] x) => (y, last) <int64 size = {4}, int64 end = {-1}> {
        pieces = SplitToSequence<axis = 1>(x, size)
        last = SequenceAt(pieces, end)
        trips = SequenceLength(pieces)
        none = SequenceEmpty()
        all = Loop(trips, , none) <body = step (i, c, before) => (c, after) {
            piece = SequenceAt(pieces, i)
            negated = Neg(piece)
            after = SequenceInsert(before, negated)
        }>
        y = ConcatFromSequence<axis = 1>(all)
    }""")
    module = tenon.compile(model, target=target)
    for length, rest in (1, 1), (6, 2), (8, 4), (11, 3):
        y, last = module(counting(2, length))
        same(y, -counting(2, length))
        same(last, counting(2, length)[:, -rest:])


def test_the_first_trip_may_give_a_carried_value_its_rank(target):
    model = parsed("""main (float[2] x, int64 n) => (sum, all) <float zero = {0}> {
        sum, all = Loop(n, , zero) <body = step (i, c, v) => (c, next, i) { next = Add(v, x) }>
    }""")
    module = tenon.compile(model, target=target)
    for steps in (1, 4):
        total, counters = module(floats(1, 3), integers(steps))
        same(total, [steps, 3 * steps])
        same(counters, np.arange(steps))
    with pytest.raises(tenon.TenonError, match="it makes no trip"):
        module(floats(1, 3), integers(0))


def test_a_loop_whose_every_trip_changes_a_rank_is_unrolled():
    model = parsed("""main (float[2] x, int64 n) => (y) {
        y = Loop(n, , x) <body = step (i, c, v) => (c, u) <int64[1] first = {0}> {
            u = Unsqueeze(v, first)
        }>
    }""")
    assert tenon.compile(model, constants={"n": integers(9)})(floats(1, 2))[0].ndim == 10
    assert "a carried value changes its rank" in refusal(model)


@pytest.mark.parametrize("length", ["3", "n"])
def test_a_scan_runs_backwards_along_any_axis(target, length):
    model = parsed(f"""main (float[2] start, float[2, {length}] x) => (y, all) {{
        y, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1],
            scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
            body = step (sum, column) => (next, next) {{ next = Add(sum, column) }}>
    }}""")
    y, sums = tenon.compile(model, target=target)(floats(0, 0), counting(2, 3))
    same(y, [3, 12])
    same(sums, [[3, 3, 2], [12, 9, 5]])


@pytest.mark.parametrize("size", [None, 1])
def test_sequences_live_inside_a_model(target, size):
    graph = Fed()
    rows = graph.SplitToSequence(graph.feed(counting(3, 2)), size, keepdims=0)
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
@pytest.mark.parametrize("steps", [4, 11])
def test_bidirectional_layers_with_lengths(target, operator, gates, attributes, steps):
    graph, hidden = Fed(), 5
    weights = [graph.weight(2, gates * hidden, size, scale=0.4) for size in (7, hidden)]
    operands = [graph.noise(steps, 3, 7), *weights, graph.weight(2, 2 * gates * hidden)]
    operands += [graph.feed(integers(steps, 1, 3, dtype="i4")), graph.noise(2, 3, hidden)]
    if operator == "LSTM":
        operands += [graph.noise(2, 3, hidden), graph.weight(2, 3 * hidden)]
    attributes = {"direction": "bidirectional", "hidden_size": hidden, **attributes}
    outputs = graph.node(operator, *operands, outputs=2 + (operator == "LSTM"), **attributes)
    expected = run_reference(graph.model(*outputs), graph.feeds, outputs)
    for name, actual in zip(outputs, graph.run(*outputs, target=target), strict=True):
        close(actual, expected[name])


def test_one_small_module_runs_an_lstm_of_any_length(target):
    graph, hidden = Graph(), 19
    weights = [graph.weight(1, 4 * hidden, size, scale=0.3) for size in (7, hidden)]
    x = graph.input("x", ("time", "batch", 7))
    outputs = graph.LSTM(x, *weights, hidden_size=hidden, outputs=3)
    model = graph.model(*outputs)
    module = tenon.compile(model, target=target)
    assert len(module.variants[0].kernels) <= 10
    for shape in (300, 1, 7), (1, 5, 7):
        feeds = {"x": graph.random.standard_normal(shape).astype(np.float32)}
        actual = module.run(feeds)
        for name, expected in run_reference(model, feeds, outputs).items():
            close(actual[name], expected)
    y, state, _ = module(np.zeros((0, 2, 7), np.float32))
    assert y.shape == (0, 1, 2, hidden)
    same(state, np.zeros((1, 2, hidden)))
