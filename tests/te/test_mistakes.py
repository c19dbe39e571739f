"""Indices are proved in range or checked, and every mistake names the user's line."""

import json
import re

import numpy as np
import pytest

import tenon
from tenon import te
from tests.te.programs import checked, floats

x, k = te.placeholder((8,), name="x"), te.reduce_axis(3)
positions = te.placeholder((8,), "int32", name="positions")


def at(element, problem):
    """Expects an error that names the line of the function `element`."""
    line = f"{re.escape(__file__)}:{element.__code__.co_firstlineno}: "
    return pytest.raises(tenon.InputError, match=f"{line}.*{problem}")


def compiled(element, **options):
    return tenon.compile(te.function([x, positions], [te.compute((8,), element)]), **options)


@pytest.mark.parametrize(
    "element, problem",
    [
        (lambda i: x[i + 1], "'x': index 0 is out of range: it goes from 1 to 8"),
        (lambda i: te.sum(x[i - k], k), "it goes from -2 to 7, and the extent is 8"),
        (lambda i: x[i, i], "takes 1 indices, not 2"),
        (lambda i: x[i / 2], "is float32"),
        (lambda i: x[i] if i > 0 else 0, "use te.where"),
        (lambda i: te.where(0 < i < 3, 1, 0), "& and |"),
        (lambda i: i + x, "index it"),
        (lambda i: te.sum(x[i], [i]), "te.reduce_axis"),
        (lambda i: x[i].astype("complex64"), "floats, integers or bool"),
        (lambda i: positions[i] + 2**40, "does not fit in int32"),
    ],
)
def test_a_mistake_in_a_body(element, problem):
    with at(element, problem):
        compiled(element)


@pytest.mark.parametrize(
    "attempt, problem",
    [
        (lambda: te.compute((8,), lambda i: x[k]), "reduction axis is used outside"),
        (lambda: te.compute((8, 2), lambda i: x[i]), "a function of 2 indices"),
        (lambda: te.placeholder((-1,)), "0 or more"),
        (lambda: te.function([], [te.compute(8, lambda i: x[i])]), "not among the inputs"),
        (lambda: te.function([], [te.compute(te.dim("n"), lambda i: i)]), "no input has"),
        (lambda: te.function([x], [te.compute(1, lambda i: i, "x")]), "are named 'x'"),
    ],
)
def test_a_mistake_in_a_program(attempt, problem):
    with at(attempt, problem):
        attempt()


def test_a_stage_that_is_inlined_keeps_its_bounds():
    shorter = te.compute((6,), lambda i: te.where(i > 0, x[i - 1], 0), name="shorter")

    def element(i):
        return shorter[i]

    with pytest.raises(tenon.InputError, match="'shorter': index 0 is out of range"):
        compiled(element)


@pytest.mark.parametrize(
    "element",
    [
        lambda i: x[positions[i]],
        lambda i: te.where(i > 0, x[i + 1], 0),
        lambda i: te.sum(te.where(i + k <= 8, x[i + k], 0), k),
        lambda i: x[i * i],
    ],
)
def test_an_index_with_no_proof_is_checked_as_it_runs(element):
    module = compiled(element)
    with at(element, "'x': index 0 is out of range"):
        module.run([*floats(8), np.arange(-1, 7, dtype=np.int32)])


@pytest.mark.parametrize(
    "element",
    [
        lambda i: te.where(i >= 2, x[i - 2], x[7 - i]),
        lambda i: te.where((i < 1) | (i > 6), 0, x[i - 1] + x[i + 1]),
        lambda i: te.where(i < 6, te.sum(x[i + k], k), 0),
        lambda i: te.where(i > 0, x[(i - 1) // 2], 0),
        lambda i: x[te.where(i < 2, 2 - i, i - 2)] + x[abs(i - 3)],
        lambda i: x[positions[i].astype("int64") % 8],
        lambda i: x[te.minimum(te.maximum(positions[i] + i, 0), 7)],
    ],
)
def test_an_index_with_a_proof_is_not(element, tmp_path):
    compiled(element, dump=tmp_path)
    imported = min(tmp_path.glob("*.mlir")).read_text()
    assert "tenon.compute" in imported and "tenon.check" not in imported


def test_a_check_holds_only_where_its_read_counts():
    def lookup(te, table, rows):
        j = te.reduce_axis(11)
        return te.compute(
            rows.shape, lambda i: te.where(rows[i] >= 0, te.sum(table[rows[i], j], j), -1)
        )

    checked(lookup, [*floats((4, 11)), np.array([3, -1, 0, -9, 2], np.int32)])


def test_open_sizes_are_checked_before_anything_runs():
    a, b = te.placeholder((te.dim("m"),), name="a"), te.placeholder((te.dim("n"),), name="b")

    def element(i):
        return a[i] + b[i]

    module = tenon.compile(te.function([a, b], [te.compute(a.shape, element)]))
    assert module.run(floats(3, 5))[0].shape == (3,)
    with pytest.raises(tenon.InputError, match=r"py:\d+: reading 'b': index 0 is out of range"):
        module.run(floats(5, 3))


@pytest.mark.parametrize(
    "damage",
    [
        lambda it: it["steps"][-1].update(operands=[99]),
        lambda it: it["steps"][-1].update(type=7),
        lambda it: it["steps"][-1].update(input=5),
        lambda it: it["steps"][-1].update(op="print"),
        lambda it: it.update(rank=3),
        lambda it: it.update(steps=[[[[[[]]]]]]),
    ],
)
def test_a_damaged_expression_is_refused(damage):
    program = te.function([x], [te.compute((8,), lambda i: x[i])])
    attribute = program.graph.node[0].attribute[0]
    expression = json.loads(attribute.s)
    damage(expression)
    attribute.s = json.dumps(expression).encode()
    with pytest.raises(tenon.InputError, match="its expression is malformed"):
        tenon.compile(program)
