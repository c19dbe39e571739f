"""Passes by name, in `disabled_passes`, in the dump and in tenon-opt."""

import re
import subprocess
from pathlib import Path

import onnx
import pytest

import tenon
from tests.models import Graph

TENON_OPT = Path(__file__).parents[2] / "build/bin/tenon-opt"

# The names of release 0.1.0, all of which must go on working.
OPTIONAL = """eliminate-dead-code fold-constants elide-no-ops eliminate-common-code fold-batch-norms
form-normalizations canonicalize-products reduce-global-pools nest-concats fuse-maps form-attention
fuse-epilogues find-sparsity merge-products split-batches band-rows find-even-weights
choose-schedules""".split()
REQUIRED = "pack-weights alter-layouts schedule-copies plan-memory".split()
RENAMED = {
    "eliminate-common-code": "tenon-cse",
    "canonicalize-products": "canonicalize-matmuls",
    "merge-products": "fuse-matmuls-horizontally",
    "band-rows": "tile-and-fuse-rows",
    "find-even-weights": "find-well-scaled-weights",
}
CURRENT = [RENAMED.get(name, name) for name in OPTIONAL + REQUIRED]


def layer():
    graph = Graph()
    return graph.model(graph.Relu(graph.MatMul(graph.input("x", (4, 32)), graph.weight(32, 32))))


def dumped_passes(folder, **options):
    tenon.compile(layer(), dump=folder, **options)
    stages = [path.stem.partition("-")[2] for path in sorted(folder.glob("*.mlir"))]
    return [stage for stage in stages if stage in CURRENT]


def test_the_dump_has_the_ir_and_the_time_of_each_pass(tmp_path):
    assert dumped_passes(tmp_path) == CURRENT
    timed = re.findall(r" ms  (\S+)", next(tmp_path.glob("*times.txt")).read_text())
    assert [name for name in timed if name in CURRENT] == CURRENT


@pytest.mark.parametrize("name", [*OPTIONAL[:-1], *RENAMED.values()])
def test_a_disabled_pass_does_not_run(name, tmp_path):
    others = [each for each in CURRENT if each != RENAMED.get(name, name)]
    assert dumped_passes(tmp_path, disabled_passes=[name]) == others


def test_without_schedules_every_kernel_is_plain_loops():
    module = tenon.compile(layer(), disabled_passes=["choose-schedules"])
    assert {kernel.schedule for kernel in module.kernels} == {"plain"}


@pytest.mark.parametrize("name", [*REQUIRED, "fuse", ""])
def test_other_names_are_refused(name):
    with pytest.raises(tenon.InputError, match=r"not a pass that can be disabled; .*tenon-cse"):
        tenon.compile(layer(), disabled_passes=[name])


def run_tenon_opt(*arguments):
    return subprocess.run([TENON_OPT, *arguments], capture_output=True, text=True)


def test_tenon_opt_lowers_a_model_with_the_released_flags(tmp_path):
    onnx.save(layer(), tmp_path / "model.onnx")
    passes = [f"--{name}" for name in OPTIONAL + REQUIRED]
    result = run_tenon_opt("--target=aarch64", "--threads=2", *passes, tmp_path / "model.onnx")
    assert result.returncode == 0, result.stderr
    (kernel,) = tenon.compile(layer(), target="aarch64", threads=2).kernels
    schedule = kernel.schedule.replace(" ", ", ").replace("=", " = ")
    assert f"#tenon.schedule<{schedule}>" in result.stdout
    assert "#tenon.place<output 0>" in result.stdout
    assert "dialect_resources" not in result.stdout


def test_tenon_opt_refuses_a_file_that_is_no_model(tmp_path):
    (tmp_path / "model.onnx").write_text("text")
    result = run_tenon_opt(tmp_path / "model.onnx")
    assert result.returncode == 2
    assert result.stderr.startswith("tenon-opt: ")
