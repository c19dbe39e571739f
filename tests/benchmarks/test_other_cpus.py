import json
import re

import pytest

import tenon
from benchmarks import other_cpus, synthetic
from benchmarks.hot_loops import SPILL


@pytest.mark.parametrize("cpu", ["sapphirerapids", "neoverse-v2", "cortex-a76"])
def test_a_large_product_keeps_the_multiply_adders_busy(cpu, tmp_path):
    target = tenon.Target(other_cpus.TARGETS[cpu], cpu=cpu)
    tenon.compile(synthetic.matmuls(196, 1024, 256), target=target, threads=1, dump=tmp_path)
    [(_, loop)] = other_cpus.hot_loops(tmp_path)
    assert not re.search(SPILL, loop), loop
    assert other_cpus.multiply_adds_a_cycle(loop, cpu) > 0.9 * other_cpus.peak_of(cpu)


@pytest.mark.parametrize(("size", "least", "most"), [(512, 0.9, 1), (8, 0, 1 / 16)])
def test_threads_get_even_shares_of_enough_work(size, least, most, tmp_path):
    tenon.compile(synthetic.matmuls(size, size, size), threads=16, dump=tmp_path)
    [file] = tmp_path.glob("*estimates.jsonl")
    balance = other_cpus.balance_of(json.loads(file.read_text()), 16).efficiency
    assert least <= balance <= most + 1e-9
