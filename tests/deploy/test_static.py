import json
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tests.autotune.subjects import read
from tests.deploy import cases
from tests.models import Graph, perceptron

TUTORIAL = Path(__file__).parents[2] / "tutorials/07_link_statically"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I."]

# Runs the model "kernels" on files, with a thread for each task, and the model "tiny" beside it.
TWO_MODELS = """
#include "kernels.h"
#include "tiny.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { pthread_t thread; void (*task)(void *, int32_t); void *closure; int32_t at; } Job;

static void *start(void *job) {
  ((Job *)job)->task(((Job *)job)->closure, ((Job *)job)->at);
  return NULL;
}

static void parallel_for(void *calls, int32_t count, void (*task)(void *, int32_t), void *closure) {
  Job jobs[3];
  for (int32_t at = 0; at < count; ++at) {
    jobs[at] = (Job){.task = task, .closure = closure, .at = at};
    pthread_create(&jobs[at].thread, NULL, start, &jobs[at]);
  }
  for (int32_t at = 0; at < count; ++at)
    pthread_join(jobs[at].thread, NULL);
  ++*(int *)calls;
}

static FILE *file(const char *role, int index, const char *mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%d", role, index);
  return fopen(name, mode);
}

int main(void) {
  static const size_t sizes[] = {OUTPUT_BYTES};
  enum { OUTPUTS = sizeof sizes / sizeof *sizes };
  static float image[KERNELS_INPUT0_COUNT], x[TINY_INPUT0_COUNT], y[TINY_OUTPUT0_COUNT];
  static int64_t ids[KERNELS_INPUT1_COUNT];
  if (!fread(image, sizeof image, 1, file("input", 0, "r")) ||
      !fread(ids, sizeof ids, 1, file("input", 1, "r")))
    return 1;
  const void *inputs[] = {image, ids};
  void *outputs[OUTPUTS];
  for (int at = 0; at < OUTPUTS; ++at)
    outputs[at] = malloc(sizes[at]);

  int calls = 0;
  TenonStaticThreads threads = {3, parallel_for, &calls};
  char *workspace = (char *)malloc(KERNELS_WORKSPACE_BYTES(3) + 1) + 1;
  puts(kernels_error(kernels_run_variant(0, inputs, outputs, workspace, &threads)));
  for (int at = 0; at < OUTPUTS; ++at)
    fwrite(outputs[at], sizes[at], 1, file("output", at, "w"));
  puts(tiny_error(tiny_run(x, y, workspace, NULL)));
  fwrite(y, sizeof y, 1, fopen("y", "w"));

  ids[3] = 50;
  puts(kernels_error(kernels_run_variant(0, inputs, outputs, workspace, &threads)));
  puts(kernels_error(kernels_run_variant(1, inputs, outputs, workspace, NULL)));
  volatile float least = 1e-38f;
  printf("%s\\n%s\\n", calls ? "shared" : "alone", least / 4 > 0 ? "denormal" : "flushed");
  return 0;
}
"""


@pytest.fixture
def emit(command):
    def run(model, name, *flags):
        onnx.save(model, f"{name}.onnx")
        result = command("compile", f"{name}.onnx", "--emit", "static", *flags)
        assert result.status == 0, result.err

    return run


def build(source, *words, compiler="gcc"):
    Path("main.c").write_text(source)
    subprocess.run([compiler, *STRICT, "main.c", *words, "-o", "main"], check=True)


def printed(*command):
    return subprocess.check_output(command, text=True).splitlines()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates from x86")
@pytest.mark.parametrize(
    ("target", "flags", "machine"),
    [
        ("x86-64-v2,x86-64-v4", [], ["qemu-x86_64", "-cpu", "Nehalem"]),
        ("aarch64", ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static"], ["qemu-aarch64"]),
    ],
)
def test_two_models_run_in_one_program_on_its_own_threads(emit, target, flags, machine):
    case, tiny = cases.every_kernel(), perceptron()
    emit(case.model, "kernels", "--target", target, "--threads", 3)
    emit(tiny, "other", "--target", target, "--prefix", "tiny")
    for prefix in ("kernels", "tiny"):
        symbols = printed("llvm-nm", "--extern-only", "-j", f"lib{prefix}.a")
        assert all(symbol.startswith(f"{prefix}_") for symbol in symbols if symbol)

    sizes = ",".join(str(array.nbytes) for array in case.expected.values())
    words = ["-std=c99", "-pthread", f"-DOUTPUT_BYTES={sizes}", "libkernels.a", "libtiny.a", *flags]
    build(TWO_MODELS, *words, compiler="clang")
    case.write_inputs(Path())
    *successes, bad_index, bad_variant, threads, mode = printed(*machine, "./main")
    case.check_files(Path())
    expected = tenon.compile(tiny)(np.zeros((4, 16), np.float32))[0]
    np.testing.assert_allclose(np.fromfile("y", np.float32), expected.ravel(), atol=1e-5)
    assert successes == ["no error"] * 2
    assert bad_index.startswith("node 'Gather")
    assert "the variant is out of range" in bad_variant
    assert (threads, mode) == ("shared", "denormal")


def test_the_tiny_perceptron_adds_under_50_kb(emit):
    emit(perceptron((63, 16, 16, 9), batch=1), "tiny")
    no_debug = "-Wl,--strip-debug"  # conda-forge's libgcc has its debug information
    build("int main(void) { return 0; }\n", no_debug)
    empty = Path("main").stat().st_size
    source = """#include "tiny.h"
        float x[TINY_INPUT0_COUNT], y[TINY_OUTPUT0_COUNT];
        char workspace[TINY_WORKSPACE_BYTES(1)];
        int main(void) { return tiny_run(x, y, workspace, NULL); }\n"""
    build(source, "libtiny.a", no_debug)
    assert printed("./main") == []
    assert 4 * 63 * 16 < Path("main").stat().st_size - empty < 50_000


def test_a_tuned_schedule_reaches_the_library(command):
    model = perceptron((40, 56), batch=24)
    onnx.save(model, "tiny.onnx")
    tenon.tune(model, records="tuning.jsonl", trials=1, threads=1)
    record = read(Path("tuning.jsonl"))[0]
    schedule = re.sub(r"\brows=\d+", "rows=1", record["schedule"])
    assert schedule != record["schedule"]
    faster = {"schedule": schedule, "seconds": record["default_seconds"] / 2}
    Path("tuning.jsonl").write_text(json.dumps(record | faster))

    flags = ["tiny.onnx", "--emit", "static", "--threads", 1, "--json"]
    assert command("compile", *flags, "-o", "default.a").json["tuned_kernels"] == 0
    assert command("compile", *flags, "--records", "tuning.jsonl").json["tuned_kernels"] == 1
    assert Path("libtiny.a").read_bytes() != Path("default.a").read_bytes()

    case = cases.case_of(model, {"x": np.random.default_rng(0).random((24, 40), np.float32)})
    source = """#include "tiny.h"
        #include <stdio.h>
        float x[TINY_INPUT0_COUNT], y[TINY_OUTPUT0_COUNT];
        char workspace[TINY_WORKSPACE_BYTES(1)];
        int main(void) {
          return !fread(x, sizeof x, 1, stdin) || tiny_run(x, y, workspace, NULL) ||
                 !fwrite(y, sizeof y, 1, stdout);
        }\n"""
    build(source, "libtiny.a")
    case.check([subprocess.check_output("./main", input=case.inputs["x"].tobytes())])


def test_cmake_compiles_a_model_again_only_when_it_changes(tmp_path):
    shutil.copytree(TUTORIAL, tmp_path, dirs_exist_ok=True)
    launcher = tmp_path / "tenon"
    launcher.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m tenon "$@"\n')
    launcher.chmod(0o755)

    def save(weight):
        graph = Graph()
        product = graph.MatMul(graph.input("features", (1, 2)), np.float32(weight))
        onnx.save(graph.model(product), tmp_path / "classifier.onnx")

    def rebuild():
        log = "".join(printed("cmake", "--build", tmp_path / "build"))
        return "Compiling model" in log, *printed(tmp_path / "build/classify")

    save([[1, 2, 3], [0, 0, 0]])
    package = Path(tenon.__file__).parent / "lib/cmake/Tenon"
    settings = [f"-DTenon_DIR={package}", f"-DTenon_EXECUTABLE={launcher}"]
    printed("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", *settings)
    assert rebuild() == (True, "scores 1 2 3")
    assert rebuild() == (False, "scores 1 2 3")
    save([[0, 0, 0], [1, 2, 3]])
    assert rebuild() == (True, "scores 10 20 30")


def test_sizes_and_awkward_names_reach_cpp(emit):
    graph, name = Graph(), 'a "b" */ \\\n??/ é $x'
    ids = graph.input(name, ["n"], np.int64)
    emit(graph.model(graph.Gather(np.float32([5, 6, 7]), ids, name=name)), "m", "--dim", "n=1,2")
    source = """#include "m.h"
        #include <cstdio>
        int main() {
          char workspace[M_WORKSPACE_BYTES(1)];
          int64_t ids[] = {2, 1};
          float found[2] = {};
          const void *inputs[] = {ids};
          void *outputs[] = {found};
          for (int variant = 0; variant < M_VARIANTS; ++variant)
            if (m_run_variant(variant, inputs, outputs, workspace, nullptr) == 0)
              std::printf("%g %g\\n", found[0], found[1]);
          ids[1] = 3;
          std::puts(m_error(m_run_variant(1, inputs, outputs, workspace, nullptr)));
        }\n"""
    build(source, "libm.a", compiler="g++")
    assert "\n".join(printed("./main")).startswith(f"7 0\n7 6\nnode '{name}': ")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates from x86")
@pytest.mark.parametrize(
    ("target", "machine"),
    [
        ("x86-64-v3", ["qemu-x86_64", "-cpu", "Nehalem"]),
        ("x86-64-v3+vnni", ["qemu-x86_64", "-cpu", "max"]),
        ("aarch64+dotprod", ["qemu-aarch64", "-cpu", "cortex-a53"]),
        ("aarch64+i8mm", ["qemu-aarch64", "-cpu", "cortex-a76"]),
    ],
)
def test_a_cpu_that_is_too_old_gets_a_status(emit, target, machine):
    emit(perceptron(), "tiny", "--target", target)
    source = """#include "tiny.h"
        #include <stdio.h>
        int main(void) { char byte; puts(tiny_error(tiny_run(NULL, NULL, &byte, NULL))); }\n"""
    flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static"] if "aarch64" in target else []
    build(source, "libtiny.a", *flags, compiler="clang")
    (message,) = printed(*machine, "./main")
    assert f"this CPU lacks features of {target}" in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--emit static --prefix 3d", "the prefix '3d' must be a C identifier"),
        ("--emit static --target wasm32", "a static library is for x86-64 or aarch64 CPUs"),
        ("--emit static -o model.h", "'model.h' is where the header goes"),
        ("--prefix tiny", "add --emit static"),
    ],
)
def test_bad_flags_leave_no_file(command, flags, words):
    onnx.save(perceptron(), "model.onnx")
    result = command("compile", "model.onnx", *flags.split())
    assert result.status == 2
    assert words in result.err
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]
