"""Reads the assembly of the block matmul, also for CPUs that this machine cannot run."""

import re

import pytest

import tenon
from benchmarks.hot_loops import SPILL, innermost_loops
from tests.blocks.weights import Weight
from tests.models import Graph


@pytest.mark.parametrize(
    ("target", "level", "instruction"),
    [
        ("x86-64-v3", 0, r"vfmadd.*%ymm"),
        ("x86-64-v3", 4, r"vpmaddubsw .*%ymm"),
        ("x86-64-v3+vnni", 4, r"vpdpbusd .*%ymm"),
        ("x86-64-v4+vnni", 4, r"vpdpbusd .*%zmm"),
        ("aarch64+dotprod", 4, "sdot"),
    ],
)
def test_the_tile_has_the_instruction_and_no_spills(target, level, instruction, tmp_path):
    graph = Graph()
    y = Weight(128, 256).matmul(graph, graph.input("x", (30, 256)), accuracy_level=level)
    tenon.compile(graph.model(y), target=target, dump=tmp_path)
    assembly = "".join(path.read_text() for path in tmp_path.glob("*kernels.s")).expandtabs(1)
    loop = max(innermost_loops(assembly), key=lambda loop: len(re.findall(instruction, loop)))
    assert len(re.findall(instruction, loop)) >= 20
    assert not re.search(SPILL, loop), loop


@pytest.mark.parametrize("rows", [30, "rows"])
def test_the_default_tile_fits_the_registers_of_webassembly(rows):
    graph = Graph()
    y = Weight(16, 32).matmul(graph, graph.input("x", (rows, 32)))
    module = tenon.compile(graph.model(y), target="wasm32")
    assert [kernel.schedule.split()[0] for kernel in module.kernels] == ["blocks"]
