"""Elementary functions and conversions over their whole range, compiled and folded."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from onnx import TensorProto

from tests.onnx.harness import Fed, same

UNARY = {
    **{name: getattr(np, name.lower()) for name in "Exp Expm1 Log Log1p Sqrt Tanh".split()},
    **{name: getattr(np, name.lower()) for name in "Sin Cos Tan Sinh Cosh".split()},
    **{name: getattr(np, "arc" + name[1:]) for name in "Asin Acos Atan Asinh Acosh Atanh".split()},
    "Erf": scipy.special.erf,
}


def sweep(dtype, seed=0, count=1000):
    """Normal numbers of every size, those near 1, and the special ones."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    wide = np.exp2(random.uniform(info.minexp + 2, info.maxexp - 1, count))
    near = np.exp2(random.uniform(-8, 8, count))
    special = [0, 0.5, 1, 2, 3, np.pi, np.pi / 2, 1 - info.epsneg, 1 + info.eps, info.max, np.inf]
    sizes = np.concatenate([wide, near, special, [np.nan]]).astype(dtype)
    return random.permutation(np.concatenate([sizes, -sizes]))


def compiled_and_folded(target, operator, *arrays, **attributes):
    graph = Fed(opset=29)
    fed = graph.node(operator, *map(graph.feed, arrays), **attributes)
    return graph.run(fed, graph.node(operator, *arrays, **attributes), target=target)


def check(actual, exact, ulps):
    info = np.finfo(actual.dtype)
    same(actual, exact.astype(actual.dtype), rtol=ulps * info.eps, atol=4 * info.tiny)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY)
def test_unary(target, name, dtype):
    x = sweep(dtype)
    for actual in compiled_and_folded(target, name, x):
        check(actual, UNARY[name](x.astype(np.float64)), ulps=8)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("dtype", "ulps"), [(np.float32, 1), (np.float64, 2000)])
def test_power(target, dtype, ulps):
    special = np.array([0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan], dtype)
    x = np.concatenate([sweep(dtype), np.repeat(special, special.size)])
    y = np.concatenate([sweep(dtype, seed=1), np.tile(special, special.size)])
    for actual in compiled_and_folded(target, "Pow", x, y):
        check(actual, x.astype(np.float64) ** y, ulps)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_remainder_of_floats_is_exact(target, dtype):
    x, y = sweep(dtype), sweep(dtype, seed=1)
    for actual in compiled_and_folded(target, "Mod", x, y, fmod=1):
        check(actual, np.fmod(x, y), ulps=0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("half", "kind"),
    [(np.float16, TensorProto.FLOAT16), (ml_dtypes.bfloat16, TensorProto.BFLOAT16)],
)
def test_every_half_float_widens_and_ties_round_to_even(target, half, kind):
    every = np.arange(2**16, dtype=np.uint16).view(half)
    wide = every.astype(np.float32)
    for actual in compiled_and_folded(target, "Cast", every, to=TensorProto.FLOAT):
        same(actual, wide, rtol=0)
    ties = (wide[:-1].astype(np.float64) / 2 + wide[1:] / 2).astype(np.float32)
    x = np.concatenate([wide, ties, np.nextafter(ties, 0), sweep(np.float32), [65520]], dtype="f")
    for actual in compiled_and_folded(target, "Cast", x, to=kind):
        same(actual.astype(np.float32), x.astype(half).astype(np.float32), rtol=0)


def test_gelu_keeps_its_digits_below_zero(target):
    x = np.linspace(-5, 8, 2001, dtype=np.float32)
    for actual in compiled_and_folded(target, "Gelu", x):
        same(actual, x * scipy.special.ndtr(x.astype(np.float64)), rtol=5e-5)
