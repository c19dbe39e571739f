import re

import pytest

from benchmarks import other_cpus, synthetic
from benchmarks.hot_loops import SPILL, accumulating_loops


@pytest.mark.parametrize("cpu", other_cpus.CPUS)
def test_a_large_product_keeps_the_multiply_adders_busy(cpu):
    # These rows are a multiple of 14, and a tile of 14 by 2 vectors would only just fit.
    [(_, loops)] = other_cpus.hot_loops(synthetic.matmuls(28, 128, 256), cpu)
    assert not any(re.search(SPILL, loop) for loop in loops), loops
    assert other_cpus.share_of_peak(loops[0], cpu, corrected=True) > 0.9


@pytest.mark.parametrize("cpu", other_cpus.CPUS)
def test_one_row_streams_its_weight_without_spills(cpu):
    [(_, loops)] = other_cpus.hot_loops(synthetic.matmuls(1, 2048, 256), cpu)
    assert not any(re.search(SPILL, loop) for loop in loops), loops


@pytest.mark.parametrize(
    ("spill", "store"),
    [
        ("vmovdqu64 %zmm0, 16(%rsp)", "vpmovdb %zmm2, 64(%rdi)"),
        ("vmovups %zmm2, -16(%rsp)", "vmovups %zmm2, 64(%rdi)"),
        ("str q3, [sp, #160]", "stp q3, q4, [x1, #32]"),
    ],
)
def test_a_loop_that_spills_is_hot_and_one_that_stores_is_not(spill, store):
    def loop(*lines):
        return "\n\t".join([".LBB0_1:", *lines, "jump .LBB0_1\n"])

    [found] = accumulating_loops(loop(spill))
    assert re.search(SPILL, found)
    assert not list(accumulating_loops(loop(store, spill)))


@pytest.mark.parametrize("cpu", ["znver4", "neoverse-n1"])
@pytest.mark.parametrize(
    ("shape", "threads", "least"),
    [
        ((512, 512, 512), 16, 0.95),
        ((128, 768, 768), 10, 0.9),
        ((196, 1024, 256), 64, 0.75),
        ((49, 1024, 2048), 64, 0.85),
    ],
)
def test_threads_get_even_shares_of_enough_work(cpu, shape, threads, least):
    [estimate] = other_cpus.estimates_of(synthetic.matmuls(*shape), cpu, threads)
    assert other_cpus.balance_of(estimate, threads).efficiency >= least, estimate


def test_little_work_stays_on_one_thread():
    [estimate] = other_cpus.estimates_of(synthetic.matmuls(8, 8, 8), "znver4", 16)
    assert other_cpus.balance_of(estimate, 16).efficiency == pytest.approx(1 / 16)
