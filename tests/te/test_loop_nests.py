"""What the generic algorithm does about long reductions, constants, padding and NaNs."""

import re

import numpy as np
import pytest

import tenon
from tests.te.programs import assert_agrees, checked, floats, kinds, min_plus, program_of

TILE = "nest vector_axis=1 vectors=2 row_axis=0 rows=3 column_axis=0 columns=1 unroll=1 band=0"
STAGED = f"{TILE} kept=1 staging=1"


def max_min(te, a, b):
    k = te.reduce_axis(a.shape[1])
    shape = (a.shape[0], b.shape[1])
    return te.compute(shape, lambda i, j: te.max(te.minimum(a[i, k], b[k, j]), k), "y")


def distances(te, a, b):
    k = te.reduce_axis(a.shape[1])
    shape = (a.shape[0], b.shape[0])
    return te.compute(shape, lambda i, j: te.tanh(te.sum(abs(a[i, k] - b[j, k]), k) / 999), "y")


def erosion(te, x, w):
    r = te.reduce_axis((-1, 2))

    def element(c, i):
        inside = (i + r >= 0) & (i + r < x.shape[1])
        return te.min(te.where(inside, x[c, i + r] - w[c, r + 1], np.inf), r)

    return te.compute(x.shape, element)


@pytest.mark.parametrize("build", [min_plus, max_min])
def test_a_nan_or_an_infinity_in_any_section_reaches_its_results(build):
    pin = {"y": f"{STAGED} depth=16 scan=1 fma={int(build is min_plus)}"}
    module = tenon.compile(program_of(build, floats((7, 40), (40, 37))), schedules=pin)
    for odd in (np.nan, np.inf, -np.inf):
        for k, j in [(0, 0), (20, 17), (39, 36)]:
            a, b = floats((7, 40), (40, 37))
            a[4, k], b[k, j] = np.inf, odd
            with np.errstate(invalid="ignore"):
                assert_agrees(module, build, [a, b])


def test_sections_serve_every_length():
    program = program_of(distances, floats(1, 1), [("m", "k"), ("n", "k")])
    module = tenon.compile(program, schedules={"y": f"{STAGED} depth=16"})
    for m, n, k in [(4, 19, 1), (1, 1, 16), (7, 35, 50), (2, 3, 5000)]:
        assert_agrees(module, distances, floats((m, k), (n, k)))
    assert not module.run(floats((2, 0), (3, 0)))["y"].any()


def test_a_reduction_that_outgrows_the_cache_is_cut_into_sections():
    program = program_of(distances, floats(1, 1), [(128, 1 << 15), (128, 1 << 15)])
    assert "depth=0" not in tenon.compile(program, threads=1).kernels[0].schedule


@pytest.mark.parametrize("columns", [32, 37])
def test_a_constant_is_staged_when_compiling(columns, tmp_path):
    a, b = floats((5, 11), (columns, 11))
    options = {"schedules": {"y": STAGED}, "dump": tmp_path}
    module = checked(lambda te, a: distances(te, a, te.constant(b)), [a], **options)
    assert len(module.kernels) == 1
    (packed,) = tmp_path.glob("*-pack-weights.mlir")
    assert re.search(r"tenon.constant.* tensor<\d+x1x11x(8|16|32)xf32>", packed.read_text())


@pytest.mark.parametrize("combiner", ["sum", "max"])
def test_threads_share_a_long_reduction_with_few_results(combiner):
    def build(te, x, w):
        k = te.reduce_axis(x.shape[1])
        reduce = getattr(te, combiner)
        return te.compute((2,), lambda i: reduce(te.where(k > 9, abs(x[i, k] - w[k]), 0), k))

    prime = 100_003
    arrays = floats((2, prime), prime)
    assert kinds(checked(build, arrays, threads=1)) == ["compute"]
    program = program_of(build, arrays, [(2, "k"), ("k",)])
    module = tenon.compile(program, threads=2, dims={"k": tenon.Dim(typical=prime)})
    assert kinds(module) == ["compute", "compute", "reduce"]
    for length in (prime, 1, 3 * prime):
        assert_agrees(module, build, floats((2, length), length))


def test_an_infinite_border_is_padding():
    x, w = floats((3, 70), (3, 3))
    w[1, 0] = -np.inf
    # No scan is offered for a term that still tests its indices.
    checked(erosion, [x, w], schedules={"output": "nest scan=1"})


def test_a_short_reduction_goes_into_the_one_that_reads_it():
    def nearest(te, a, b):
        c, j = te.reduce_axis((1, 4)), te.reduce_axis(21)
        squares = te.compute((9, 21), lambda i, j: te.sum((a[i, c] - b[j, c]) ** 2, c))
        return te.compute((9,), lambda i: te.min(squares[i, j], j))

    assert len(checked(nearest, floats((9, 4), (21, 4))).kernels) == 1


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_narrow_integers_fill_their_vectors(dtype):
    random = np.random.default_rng(0)
    checked(min_plus, [random.integers(-60, 60, it, dtype) for it in [(7, 19), (19, 70)]])
