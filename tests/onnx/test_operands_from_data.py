"""Operands that decide shapes, and are known only at run time: one module serves every value."""

import numpy as np
import pytest

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import close, counting, floats, integers, single

X = counting(2, 3, 4) - 7
END = 2**63 - 1


def lists(*operands):
    return [None if it is None else np.asarray(it) for it in operands]


# An operator, its attributes, and the operands of each run.
RUNS = [
    ("Reshape", {}, [(X, [4, 6, 1]), (X, [0, -1, 2]), (X, [-1, 0, 0])]),
    ("Expand", {}, [(X[:, :1], [1, 5, 4]), (X[:, :1], [2, 0, 1])]),
    ("Tile", {}, [(X, [2, 1, 3]), (X, [1, 0, 1])]),
    ("ConstantOfShape", {}, [([2, 3],), ([0, 1],)]),
    ("Range", {}, [(2, 11, 3), (5, -5, -4), (3, 3, 1), (END - 3, END, 2)]),
    ("Slice", {}, [(X, [1], [END]), (X, [-9], [-1]), (X, [5], [1])]),
    (
        "Slice",
        {},
        [(X, [1, -1], [3, -END], [1, 2], [1, -2]), (X, [0, 9], [1, 0], [-1, 0], [3, -1])],
    ),
    ("Pad", {}, [(X, [0, 1, -1, 2, 0, 3]), (X, [-1, 0, 0, 0, -3, 0])]),
    ("Pad", {}, [(X[None], [1, 0, 2, -1, 0, 1, -1, 3]), (X[None], [0, -1, 0, 0, 2, 0, 0, -2])]),
    ("Pad", {"mode": "reflect"}, [(X, [1, 2], None, [2]), (X, [2, 0], None, [-2])]),
    ("Split", {"axis": 2, "outputs": 2}, [(X, [1, 3]), (X, [4, 0])]),
    ("TopK", {"outputs": 2}, [(X, [2]), (X, [4]), (X, [1])]),
    ("OneHot", {}, [([0, 2, -1], 3, floats(0, 5)), ([0, 2, -1], 6, floats(0, 5))]),
    ("Resize", {"mode": "linear"}, [(X, None, None, [2, 5, 3]), (X, None, None, [2, 3, 9])]),
    ("Resize", {}, [(X, None, floats(1, 2, 0.5)), (X, None, floats(1.5, 1, 1))]),
    ("ReduceSum", {}, [(X, [0, -1]), (X, [1, 0])]),
    ("ReduceMax", {"keepdims": 0}, [(X, [1]), (X, [-1])]),
    ("CumSum", {}, [(X, 0), (X, -2)]),
    ("Unsqueeze", {}, [(X, [0, 2]), (X, [-1, 1])]),
    ("Squeeze", {}, [(X[:1, :, :1], [0]), (X[:1, :, :1], [-1])]),
]


@pytest.mark.parametrize(("operator", "attributes", "runs"), RUNS, ids=[it[0] for it in RUNS])
def test_one_module_serves_every_value(target, operator, attributes, runs):
    graph, outputs = single(operator, *lists(*runs[0]), **attributes)
    model = graph.model(*outputs)
    module = tenon.compile(model, target=target)
    for operands in runs:
        given = [it for it in lists(*operands) if it is not None]
        feeds = dict(zip(graph.feeds, given, strict=True))
        if operator == "Range":  # ONNX Runtime counts in floats
            expected = [integers(list(range(*operands)))]
        else:
            expected = run_reference(model, feeds, outputs).values()
        for actual, wanted in zip(module.run(feeds), expected, strict=True):
            close(actual, wanted)


@pytest.mark.parametrize(
    ("operator", "operands", "message"),
    [
        ("ConstantOfShape", ([2**40, 1],), "is 1099511627776, but must be from 0"),
        ("ConstantOfShape", ([2**31 - 1] * 3,), "too large"),
        ("Expand", (X, [2, -3, 4]), "is -3, but must be from 0"),
        ("Range", (0, END, 1), "the number of its elements"),
        ("Range", (0, 5, 0), "its step is 0"),
        ("Reshape", (X, [5, 4]), "cannot be reshaped"),
        ("Pad", (X, [0, 0, -3, 0, 0, -2]), "crops more than"),
        ("ReduceSum", (X, [3]), "an axis is out of range"),
        ("ReduceSum", (X, [1, -2]), "an axis is given twice"),
    ],
)
def test_an_absurd_value_is_a_clear_error(operator, operands, message):
    graph, outputs = single(operator, *lists(*operands))
    module = tenon.compile(graph.model(*outputs))
    with pytest.raises(tenon.InputError) as caught:
        module.run(graph.feeds)
    assert message in str(caught.value)


def test_what_is_known_of_a_shape_stays_known():
    graph, _ = single("Identity", X)
    length = graph.feed(integers([6]))
    y = graph.Reshape("x0", graph.Concat(length, [2, -1], axis=0))
    module = tenon.compile(graph.model(y))
    assert module.outputs[0].shape[1] == 2 and module.outputs[0].from_data
    close(module.run(graph.feeds)[0], X.reshape(6, 2, 2))
