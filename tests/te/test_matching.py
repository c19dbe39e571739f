"""What is a matmul, a convolution, a pool or a reduction reaches that kernel, and nothing else."""

import numpy as np
import pytest

from tests.te.programs import checked, floats, kinds


def linear(te, x, w, bias):
    k = te.reduce_axis(x.shape[1])
    y = te.compute((x.shape[0], w.shape[0]), lambda i, j: te.sum(x[i, k] * w[j, k], k) + bias[j])
    return te.compute(y.shape, lambda i, j: te.maximum(y[i, j], 0))


def batched(te, a, b):
    k, m = te.reduce_axis(5), te.reduce_axis(3)
    return te.compute((9, 2, 7), lambda j, n, i: te.sum(a[k, i, n, m] * b[n, m, j, k], [k, m]))


def sliced(te, a, b):
    k = te.reduce_axis((1, 6))
    return te.compute((4, 9), lambda i, j: te.sum(te.exp(a[2 * i + 1, 6 - k]) * b[k, j] * 0.5, k))


def padded(te, x, fill):
    n, c, h, w = x.shape

    def element(n, c, i, j):
        return te.where((i >= 1) & (i <= h) & (j >= 1) & (j <= w), x[n, c, i - 1, j - 1], fill)

    return te.compute((n, c, h + 2, w + 2), element)


def conv(te, x, w, fill=0):
    p = padded(te, x, fill)
    c, r, s = te.reduce_axis(4), te.reduce_axis(3), te.reduce_axis(3)
    return te.compute(
        (2, 6, 5, 7),
        lambda n, o, i, j: te.sum(p[n, c, 2 * i + r, j + 2 * s] * w[o, c, r, s], [c, r, s]),
    )


def grouped(te, x, w):
    c, r = te.reduce_axis(2), te.reduce_axis(3)
    return te.compute(
        (9, 6), lambda i, o: te.sum(w[r, c, o] * x[i + 2 - r, o // 3 * 2 + c], [c, r])
    )


def depthwise(te, x, w):
    r = te.reduce_axis((-1, 2))

    def element(c, i):
        return te.sum(te.where((i + r < 0) | (i + r > 10), 0, x[c, i + r] * w[c, r + 1]), r)

    return te.compute(x.shape, element)


def max_pool(te, x, fill=-np.inf):
    p, r, s = padded(te, x, fill), te.reduce_axis(3), te.reduce_axis(2)
    return te.compute((2, 4, 5, 9), lambda n, c, i, j: te.max(p[n, c, 2 * i + r, j + s], [r, s]))


def reduction(te, x):
    a, b = te.reduce_axis(2), te.reduce_axis(9)
    return te.compute((9, 4), lambda j, i: te.min(x[a, i, b, j], [a, b]))


def bilinear(te, x, w, z):
    i, j = te.reduce_axis(17), te.reduce_axis(19)
    return te.compute((6, 5), lambda n, o: te.sum(x[n, i] * w[o, i, j] * z[n, j], [i, j]))


def diagonal(te, a, b):
    k = te.reduce_axis(5)
    return te.compute((4, 9), lambda i, j: te.sum(a[i, k, k] * b[k, j], k))


def staged_distance(te, a, b):
    gaps = te.compute((5, 9, 7), lambda i, j, k: a[i, k] - b[j, k])
    sizes = te.compute(gaps.shape, lambda i, j, k: abs(gaps[i, j, k]))
    k = te.reduce_axis(7)
    sums = te.compute((5, 9), lambda i, j: te.sum(sizes[i, j, k], k))
    return te.compute(sums.shape, lambda i, j: te.tanh(sums[i, j] / 8))


IMAGE = (2, 4, 9, 9)
CASES = {
    "batched": (batched, [(5, 7, 2, 3), (2, 3, 9, 5)], ["matmul"]),
    "sliced": (sliced, [(8, 7), (6, 9)], ["matmul"]),
    "conv": (conv, [IMAGE, (6, 4, 3, 3)], ["conv"]),
    "padded with ones": (lambda *it: conv(*it, fill=1), [IMAGE, (6, 4, 3, 3)], ["compute"]),
    "grouped": (grouped, [(11, 4), (3, 2, 6)], ["conv"]),
    "depthwise": (depthwise, [(8, 11), (8, 3)], ["depthwise"]),
    "pool": (max_pool, [IMAGE], ["pool"]),
    "padded with zeros": (lambda *it: max_pool(*it, fill=0), [IMAGE], ["compute"]),
    "reduction": (reduction, [IMAGE], ["reduce", "reduce"]),
    "bilinear": (bilinear, [(6, 17), (5, 17, 19), (6, 19)], ["matmul", "compute"]),
    "diagonal": (diagonal, [(4, 5, 5), (5, 9)], ["compute"]),
}


@pytest.mark.parametrize("build, shapes, expected", CASES.values(), ids=CASES)
def test_a_formula_reaches_its_kernel(build, shapes, expected):
    assert kinds(checked(build, floats(*shapes))) == expected


def test_stages_fuse_into_one_kernel():
    assert len(checked(linear, floats((7, 19), (9, 19), (9,))).kernels) == 1
    assert len(checked(staged_distance, floats((5, 7), (9, 7))).kernels) == 1


def test_a_constant_is_found_sparse():
    x, w, bias = floats((32, 128), (128, 128), (128,))
    w *= np.repeat(np.random.default_rng(0).random((8, 128)) < 0.05, 16, axis=0)
    module = checked(lambda te, x: linear(te, x, te.constant(w), te.constant(bias)), [x])
    assert [kernel.schedule[:3] for kernel in module.kernels] == ["bsr"]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_widened_bytes_are_multiplied_as_bytes(dtype):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 256, (5, 33)).astype(dtype), random.integers(-128, 128, (33, 9), "i1")

    def product(te, a):
        w, k = te.constant(b), te.reduce_axis(33)
        return te.compute(
            (5, 9), lambda i, j: te.sum(w[k, j].astype("i4") * a[i, k].astype("i4"), k)
        )

    assert kinds(checked(product, [a])) == ["matmul"]


def test_a_large_stencil_is_split_at_its_borders():
    def stencil(te, x):
        p = padded(te, x, 2)
        return te.compute(x.shape, lambda n, c, i, j: p[n, c, i, j] * p[n, c, i + 2, j + 1] + i)

    assert len(checked(stencil, floats((1, 2, 67, 71))).kernels) > 1
