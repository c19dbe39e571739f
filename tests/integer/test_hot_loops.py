"""Reads the assembly of the integer kernels, also for CPUs that this machine cannot time."""

import re

import numpy as np
import pytest

import tenon
from benchmarks.hot_loops import SPILL, innermost_loops, modelled_cycles
from benchmarks.other_cpus import hot_loops, share_of_peak
from tests.integer.products import Products


# The last column is how many of the instruction the CPU's model can issue in a cycle.
@pytest.mark.parametrize(
    ("target", "instruction", "cpu", "rate"),
    [
        ("x86-64-v4+vnni", r"vpdpbusd .*%zmm", "icelake-server", 2),
        ("x86-64-v3+vnni", r"\{vex\} +vpdpbusd .*%ymm", "alderlake", 2),
        ("x86-64-v3", r"vpmaddubsw .*%ymm", "skylake", 1),
        ("aarch64+i8mm", "smmla", "neoverse-n2", 2),
        ("aarch64+dotprod", "sdot", "neoverse-n2", 2),
        ("aarch64", "smull", "neoverse-n1", 1),
    ],
)
def test_the_hot_loop_has_the_instruction_and_keeps_it_busy(
    target, instruction, cpu, rate, tmp_path
):
    one = Products()
    one.matmul(one.values("any", (96, 512), np.uint8), one.values("trained", (512, 192)))
    tenon.compile(one.case().model, target=target, dump=tmp_path)
    assembly = "".join(path.read_text() for path in tmp_path.glob("*kernels.s")).expandtabs(1)
    loop = max(innermost_loops(assembly), key=lambda loop: len(re.findall(instruction, loop)))
    count = len(re.findall(instruction, loop))
    assert count >= 12
    assert not re.search(SPILL, loop), loop

    cycles = modelled_cycles(loop, target, cpu)
    print(f"{target}: {count / cycles:.2f} of {rate} a cycle")
    assert count / cycles > 0.7 * rate, loop


def test_smmla_does_not_wait_for_its_rows_to_be_joined():
    one = Products()
    one.conv(one.values("any", (1, 64, 28, 28)), one.values("any", (64, 64, 3, 3)))
    ((_, loops),) = hot_loops(one.case().model, "neoverse-v2")
    assert share_of_peak(loops[0], "neoverse-v2") > 0.9, loops[0]
