import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from benchmarks.web.engines import start_script
from tests.blocks import weights
from tests.deploy import cases
from tests.integer import products
from tests.models import Graph, perceptron

HERE = Path(__file__).parent
TUTORIAL = HERE.parents[1] / "tutorials/08_in_the_browser/run.sh"


def add_case(site, name, case, target="wasm32"):
    (site / name).mkdir()
    tenon.compile(case.model, target=target, threads=3).save(site / name / "model.wasm")
    case.write_inputs(site / name)
    shutil.copy(site / name / "tenon.mjs", site)


def check_runs(case, result, threads):
    first, *others = result["runs"]
    case.check(map(bytes.fromhex, first))
    assert others == [first] * 3
    assert result["threads"] == threads


@pytest.mark.parametrize("make_case", cases.ALL)
def test_node_matches_onnx_runtime(make_case, tmp_path):
    case = make_case()
    add_case(tmp_path, "case", case)
    with start_script("node", HERE / "exercise.mjs", tmp_path) as script:
        check_runs(case, script.call("exercise", "case"), threads=3)


@pytest.mark.parametrize(
    "make_case",
    [
        products.matmuls,
        products.sparse_matmuls,
        pytest.param(products.convolutions, marks=pytest.mark.full),
    ],
)
def test_integer_sums_are_exact_in_node(make_case, tmp_path):
    test_node_matches_onnx_runtime(make_case, tmp_path)


@pytest.mark.parametrize("level", [4, pytest.param(0, marks=pytest.mark.full)])
def test_block_quantized_products_in_node(level, tmp_path):
    test_node_matches_onnx_runtime(lambda: weights.fixed_products(level), tmp_path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for target in ("wasm32", "wasm32-relaxed"):
        add_case(folder, target, cases.every_kernel(), target)
    script = f'tenon() {{ python -m tenon "$@"; }}; export -f tenon; bash "{TUTORIAL}" tutorial'
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    subprocess.run(["bash", "-c", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)
    return folder


@pytest.mark.parametrize(
    ("browser", "isolated"),
    [
        ("chromium", True),
        ("chromium", False),
        ("firefox-esr", True),
        pytest.param("firefox-esr", False, marks=pytest.mark.full),
    ],
)
def test_a_browser_runs_models_and_the_tutorial(site, browser, isolated):
    with start_script(browser, HERE / "exercise.mjs", site, isolated=isolated) as script:
        for target in ("wasm32", "wasm32-relaxed"):
            check_runs(cases.every_kernel(), script.call("exercise", target), 3 if isolated else 1)
        status = script.call("tutorialStatus")
    # The edge of a square is the ring of pixels on either side of it.
    threads = min(2, len(os.sched_getaffinity(0))) if isolated else 1
    assert status.startswith(f"{130**2 - 126**2} edge pixels; threads: {threads};")


def test_the_loader(tmp_path):
    graph = Graph()
    table, ids = (
        np.arange(6, dtype=np.float32).reshape(3, 2),
        graph.input("ids", ["m", "n"], np.int64),
    )
    model = graph.model(graph.Gather(table, ids, name="pick", outputs=["rows"]))
    dims = [{"m": m, "n": n} for m, n in [(1, 2), (2, 1), (1, 3)]]
    tenon.compile(model, target="wasm32", dims=dims).save(tmp_path / "lookup.wasm")
    shutil.copy(HERE / "loader.test.mjs", tmp_path)
    # It leaves models open, which must not keep Node alive.
    subprocess.run(["node", "loader.test.mjs"], cwd=tmp_path, check=True, timeout=300)


@pytest.mark.full
def test_the_types_accept_a_right_program_and_refuse_a_wrong_one(tmp_path):
    tenon.compile(perceptron(), target="wasm32").save(tmp_path / "model.wasm")
    (tmp_path / "main.mts").write_text("""
        import { load, type Tensor } from "./tenon.mjs";
        const model = await load("model.wasm", { threads: 2 });
        const y: Tensor = (await model.runAsync({ x: new Float32Array(64) })).y;
        model.run([y]);
        // @ts-expect-error
        model.run({ x: [1, 2] });
    """)
    flags = ["--strict", "--noEmit", "--module", "node16", "--target", "es2022"]
    subprocess.run(["tsc", *flags, "main.mts"], cwd=tmp_path, check=True)


def test_python_saves_and_inspects_but_does_not_run(command):
    onnx.save(perceptron(), "tiny.onnx")
    written = command("compile", "tiny.onnx", "--target", "wasm32", "--json").json
    assert (written["output"], written["companions"]) == ("tiny.wasm", ["tenon.mjs", "tenon.d.mts"])
    (variant,) = command("inspect", "tiny.wasm", "--json").json["variants"]
    assert "simd128" in variant["features"]
    result = command("bench", "tiny.wasm")
    assert result.status == 2
    assert "compiled for wasm32" in result.err
    assert "load it with tenon.mjs" in result.err

    # The whole file is valid for any engine, and names its kernels for profilers.
    script = """const module = new WebAssembly.Module(require("fs").readFileSync("tiny.wasm"));
        process.stdout.write(Buffer.from(WebAssembly.Module.customSections(module, "name")[0]))"""
    names = subprocess.check_output(["node", "-e", script])
    assert all(kernel["name"].encode() in names for kernel in variant["kernels"])


@pytest.mark.parametrize(("target", "fused"), [("wasm32", False), ("wasm32-relaxed", True)])
def test_relaxed_simd_is_used_only_if_asked_for(target, fused, tmp_path):
    tenon.compile(perceptron(), target=target, dump=tmp_path)
    assembly = "".join(path.read_text() for path in tmp_path.glob("*kernels.s"))
    assert "v128.load32_splat" in assembly
    assert ("f32x4.relaxed_madd" in assembly) == fused


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file[:-1], "it is truncated"),
        (lambda file: file[:8], "it is WebAssembly without Tenon's sections"),
        (lambda file: file.replace(b"memory", b"mammal", 1), "the checksum of its code is wrong"),
        (lambda file: file[:-1] + bytes([file[-1] ^ 1]), "the checksum of its weights is wrong"),
    ],
)
def test_a_damaged_file_is_refused(command, damage, words):
    tenon.compile(perceptron(), target="wasm32").save("model.wasm")
    Path("model.wasm").write_bytes(damage(Path("model.wasm").read_bytes()))
    result = command("inspect", "model.wasm")
    assert result.status == 2
    assert words in result.err
