"""Runs a formula, `build(te, *inputs)`, through Tenon and through NumPy."""

import functools

import numpy as np

import tenon
from tenon import te
from tests.te.eager import Eager, Tensor


def floats(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal(shape).astype(np.float32) for shape in shapes]


def min_plus(te, a, b, name="y"):
    k = te.reduce_axis(a.shape[1])
    return te.compute((a.shape[0], b.shape[1]), lambda i, j: te.min(a[i, k] + b[k, j], k), name)


def program_of(build, arrays, shapes=None):
    """In `shapes`, a name is an open dimension."""
    dim = functools.cache(te.dim)
    inputs = [
        te.placeholder([dim(it) if isinstance(it, str) else it for it in shape], array.dtype)
        for array, shape in zip(arrays, shapes or [each.shape for each in arrays], strict=True)
    ]
    return te.function(inputs, [build(te, *inputs)])


def assert_agrees(module, build, arrays):
    expected = build(Eager(), *map(Tensor, arrays)).array
    actual = module.run(arrays)[0]
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=3e-5 * scale)


def checked(build, arrays, **options):
    """The module, once it has given what NumPy does."""
    module = tenon.compile(program_of(build, arrays), **options)
    assert_agrees(module, build, arrays)
    return module


def kinds(module):
    """Of the kernels that are no maps."""
    return [kernel.kind for kernel in module.kernels if kernel.kind != "map"]
