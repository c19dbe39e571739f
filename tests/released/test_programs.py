"""Programs that were written for release 0.1.0 still work. Never edit one to make it pass.

0.1.0/ has that release's headers and some of its tutorials as they shipped, a caller for each of
its other interfaces, and the list that interface.py made of its Python names and flags.
"""

import runpy
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

import tenon
from tests.autotune.subjects import read, write
from tests.models import Graph, perceptron
from tests.released.interface import promises

RELEASE = Path(__file__).with_name("0.1.0")
MODEL = Path(__file__).parents[1] / "samples/model.onnx"
PASSES = """eliminate-dead-code fold-constants elide-no-ops eliminate-common-code fold-batch-norms
    form-normalizations canonicalize-products reduce-global-pools nest-concats fuse-maps
    form-attention fuse-epilogues find-sparsity merge-products split-batches band-rows
    find-even-weights choose-schedules""".split()


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_names_parameters_and_flags():
    assert set((RELEASE / "interface.txt").read_text().splitlines()) - promises() == set()


def test_the_passes_can_be_disabled():
    module = tenon.compile(MODEL, disabled_passes=PASSES)
    assert {kernel.schedule for kernel in module.kernels} == {"plain"}


@pytest.mark.parametrize(
    "tutorial",
    [
        "01_compile_and_run",
        *(pytest.param(name, marks=pytest.mark.full) for name in ["03_prune", "06_tune"]),
    ],
)
def test_a_tutorial_passes_its_own_checks(tutorial):
    runpy.run_path(str(RELEASE / f"{tutorial}.py"))


def test_a_caller_built_with_the_old_headers_runs_with_this_library(command):
    library = Path(tenon.__file__).parent / "lib"
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-ltenon_runtime"]
    output_of("c++", "-std=c++17", f"-I{RELEASE}/include", RELEASE / "Caller.cpp", *linking)
    assert command("compile", MODEL, "-o", "model.so").status == 0
    assert output_of("./a.out", "model.so").splitlines() == [
        "ports x2y3",
        *(f"{how} 41 52 0" for how in ("run", "future", "buffer")),
        *["described 3", "timed 1", "samples 3", "profile {", "refused 1"],
    ]


def test_a_caller_of_a_static_library(command):
    flags = ["--emit", "static", "--prefix", "classifier", "-o", "classifier.a"]
    assert command("compile", MODEL, *flags).status == 0
    output_of("cc", "-I.", RELEASE / "classify.c", "classifier.a")
    assert output_of("./a.out") == "scores 41 52 0\n"


def test_the_header_of_an_old_static_library_goes_with_a_new_one(command):
    graph = Graph()
    past, news = graph.input("past", ["length"]), graph.input("news", ["count"])
    present = graph.Concat(past, news, axis=0, outputs=["present"])
    onnx.save(graph.model(graph.Neg(news), present), "new.onnx")
    assert command("compile", "new.onnx", "--emit", "static", "--state", "past=present").status == 0
    old = RELEASE / "include/tenon_static.h"
    Path("both.c").write_text(f'#include "{old}"\n#include "new.h"\n')
    output_of("cc", "-fsyntax-only", "both.c")


def test_a_caller_of_the_javascript_loader(command):
    assert command("compile", MODEL, "--target", "wasm32", "-o", "model.wasm").status == 0
    output_of("node", shutil.copy(RELEASE / "caller.mjs", "."))


def one_query(keys=24):
    graph = Graph()
    rows = graph.Transpose(graph.input("k", (2, keys, 16)), perm=[0, 2, 1])
    scores = graph.MatMul(graph.input("q", (2, 1, 16)), rows)
    return graph.model(graph.MatMul(graph.Softmax(scores), graph.input("v", (2, keys, 16))))


def test_records_are_not_required_of_kernels_that_the_release_lacked(tmp_path):
    """The release left this attention as three kernels, and named no hardware in its records."""
    path = tmp_path / "records.jsonl"
    tenon.tune(one_query(), path, trials=3, threads=1, disabled_passes=["form-attention"])
    present = read(path)
    released = [{name: it for name, it in line.items() if name != "hardware"} for line in present]

    def compiled(model, lines):
        return tenon.compile(model, records=write(path, lines), threads=1, require_tuned=True)

    module = compiled(one_query(), released)
    assert [(kernel.kind, kernel.tuned) for kernel in module.kernels] == [("attention", False)]
    [remark] = module.record_use.remarks
    assert "release 0.1.0 made these records for other kernels" in remark.reason
    for model, lines in [
        (one_query(), present),
        (one_query(40), released),
        (perceptron(), released),
    ]:
        with pytest.raises(tenon.InputError, match="a tuned schedule is required"):
            compiled(model, lines)
