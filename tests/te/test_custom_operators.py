import numpy as np
import onnx
import pytest

import tenon
from tenon import te
from tests.te.programs import floats, kinds

HEADER = '<ir_version: 10, opset_import: ["" : 21, "my.domain" : 1]>'
MODEL = onnx.parser.parse_model(
    HEADER
    + """g (float[n, 6] x, float[5, 6] centres) => (float[n, 5] y) {
        twice = Add(x, x)
        d = my.domain.Distance <power = 1, note = "text"> (twice, centres, "")
        y = Sqrt(d)
    }"""
)


def distance(a, b, weights=None, power=2, note=""):
    k = te.reduce_axis(a.shape[1])
    return te.compute(
        (a.shape[0], b.shape[0]), lambda i, j: te.sum(abs(a[i, k] - b[j, k]) ** power, axis=k)
    )


OPERATORS = {"my.domain.Distance": distance}


def test_a_definition_gets_the_shapes_and_attributes_of_its_node():
    calls = []

    def build(*inputs, **attributes):
        calls.append(([it and repr(it.shape) for it in inputs], attributes))
        return [distance(*inputs, **attributes)]

    module = tenon.compile(MODEL, operators={"my.domain.Distance": build})
    assert calls == [(["(te.dim('n'), 6)", "(5, 6)", None], {"power": 1, "note": "text"})]
    assert [kernel.kind for kernel in module.kernels] == ["map", "compute"]
    x, centres = floats((7, 6), (5, 6))
    expected = np.sqrt(abs(2 * x[:, None] - centres).sum(-1))
    np.testing.assert_allclose(module.run([x, centres])["y"], expected, rtol=1e-5)


def test_the_other_tools_take_operators():
    assert "compute" in [task.kind for task in tenon.extract_tasks(MODEL, operators=OPERATORS)]
    assert tenon.verify(MODEL, operators=OPERATORS)


def test_in_a_loop():
    model = onnx.parser.parse_model(
        HEADER
        + """g (float[4, 4] x, int64 trips) => (float[4, 4] y) {
            y = Loop <body = b (int64 i, bool c, float[4, 4] v) => (bool d, float[4, 4] w) {
                d = Identity(c)
                w = my.domain.Distance <power = 1> (v, x)
            }> (trips, "", x)
        }"""
    )
    module = tenon.compile(model, operators=OPERATORS)
    expected = x = floats((4, 4))[0]
    for _ in range(3):
        expected = abs(expected[:, None] - x).sum(-1)
    np.testing.assert_allclose(module.run([x, np.array(3)])["y"], expected, rtol=1e-5)
    assert kinds(module) == ["compute"]


def test_what_a_definition_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        tenon.compile(MODEL, operators={"my.domain.Distance": lambda *_, **__: 1 / 0})


@pytest.mark.parametrize(
    "operators, problem",
    [
        ({"my.domain.Distance": 3}, "must be a function"),
        ({"my.domain.Distance": lambda *_, **__: None}, "must give te's tensors"),
        ({"my.domain.Other": distance}, "my.domain.Distance, in node"),
    ],
)
def test_a_bad_definition_is_refused(operators, problem):
    with pytest.raises(tenon.InputError, match=problem):
        tenon.compile(MODEL, operators=operators)
