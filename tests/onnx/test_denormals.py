"""Denormal numbers count as zero, whether they are inputs, constants in a kernel, or folded."""

import numpy as np
import pytest

import tenon
from tests.onnx.harness import Fed, apply, same

UNARY = """Acos Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Gelu Log Mish Reciprocal Round
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh""".split()


def functions_of(graph, x, dtype):
    other = np.array([0.25], dtype)
    results = {name: graph.node(name, x) for name in UNARY}
    results["power of"] = graph.Pow(x, other)
    results["power to"] = graph.Pow(np.array([0], dtype), x)
    results["quotient"] = graph.Div(other, x)
    if dtype == np.float32:
        results["remainder of"] = graph.Mod(x, other, fmod=1)
        results["remainder by"] = graph.Mod(other, x, fmod=1)
    return results


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_take_a_denormal_input_as_zero(dtype):
    limits = np.finfo(dtype)
    denormals = np.resize([1, -1, 1000, -1000], 19).astype(dtype) * limits.smallest_subnormal
    graph, constant = Fed(), Fed()
    results = functions_of(graph, graph.feed(denormals), dtype)
    module = tenon.compile(graph.model(*results.values()))
    of_zeros, of_denormals = (module.run({"x0": x}) for x in (denormals * 0, denormals))
    folded = constant.run(*functions_of(constant, denormals, dtype).values())
    for name, expected, *actuals in zip(results, of_zeros, of_denormals, folded, strict=True):
        for actual in actuals:
            np.testing.assert_allclose(actual, expected, 1e-6, limits.tiny, err_msg=name)


@pytest.mark.parametrize(("dtype", "epsilon"), [(np.float32, 1e-40), (np.float64, 1e-310)])
def test_a_denormal_epsilon_is_zero(target, dtype, epsilon):
    graph = Fed()
    x, epsilon = graph.feed(np.array([0, 1, 0], dtype)), dtype(epsilon)
    bounded = graph.Max(x, epsilon), graph.Add(graph.Abs(x), epsilon), graph.Clip(x, epsilon)
    for y in graph.run(*map(graph.Log, bounded), target=target):
        same(y, [-np.inf, 0, -np.inf])


def test_a_denormal_epsilon_still_guards_a_normalisation(target):
    y = apply(target, "LayerNormalization", np.ones((2, 5), "f"), [1.0], epsilon=1e-40)
    same(y, np.zeros((2, 5)))
