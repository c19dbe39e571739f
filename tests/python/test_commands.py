import json
import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from tenon.commands import COMMANDS
from tests.models import perceptron

X = np.random.default_rng(0).standard_normal((4, 16), np.float32)


@pytest.fixture(scope="module")
def module():
    return tenon.compile(perceptron(), threads=1)


@pytest.fixture(autouse=True)
def files(tmp_path, module):
    onnx.save(perceptron(batch="batch"), tmp_path / "model.onnx")
    module.save(tmp_path / "model.so")
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "x.npz", x=X)
    (tmp_path / "link").symlink_to("x.npz")
    onnx.save(perceptron(), tmp_path / "large.onnx", save_as_external_data=True, location="large.h")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    result = command(name, "--help")
    assert result.status == 0
    assert f"usage: tenon {name}" in result.out


@pytest.mark.parametrize(
    ("line", "field", "words"),
    [
        ("compile model.onnx --dim batch=2,3", "kernels", "Wrote model.so"),
        ("compile model.onnx -o m.so --shape x=2x16 --target aarch64", "bytes", "2 kernels"),
        ("run model.so --input x=x.npy", "outputs", "4x8"),
        ("verify model.onnx model.so", "passed", "The outputs match"),
        ("bench model.so --min-time 0.01", "median", "a run (median of"),
        ("profile model.so --min-time 0.01", "rows", "matmul"),
        ("inspect model.so --schedules", "variants", "MatMul0"),
        ("prune model.onnx -o p.onnx --sparsity 0.5 --block 4x1", "layers", "retraining"),
        ("compare model.so model.so --threshold 100", "ratio", "same"),
        ("devices", "cpu", "CPU: "),
    ],
)
def test_results_print_for_people_and_as_json(command, line, field, words):
    plain, structured = command(*line.split()), command(*line.split(), "--json")
    assert (plain.status, plain.err) == (0, "")
    assert words in plain.out
    assert structured.json["schema_version"] == 1
    assert structured.json[field]


@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4")])
@pytest.mark.parametrize("argument", ["x=a=b.npy", "a=b.npy", "all.npz"])
def test_run_takes_arrays_as_people_save_them(command, module, array, argument):
    np.save("a=b.npy", array)
    np.savez("all.npz", x=array)
    assert command("run", "model.so", "--input", argument, "-o", "out.npz").status == 0
    np.testing.assert_array_equal(np.load("out.npz")["y"], module(X)[0])


def test_outputs_that_differ_give_status_1(command):
    np.savez("wrong.npz", y=np.full((4, 8), np.nan, np.float32))
    result = command("verify", "model.onnx", "model.so", "--reference", "wrong.npz", "--json")
    assert result.status == 1
    assert result.json["outputs"][0]["error"] is None


def test_inspect_gives_each_layers_density_block_choice_and_reason(command):
    tenon.prune(perceptron((256, 256), batch=64), "pruned.onnx", sparsity=0.9, block=(16, 1))
    assert "1 sparse" in command("compile", "pruned.onnx").out
    reason = tenon.load("pruned.so").kernels[0].sparsity.reason
    row = command("inspect", "pruned.so").out.splitlines()[-1]
    assert row.split(None, 4) == ["w0", "10.0%", "16x1", "sparse", reason]


def test_profile_writes_a_trace(command):
    assert command("profile", "model.so", "--min-time", 0, "--trace", "trace.json").status == 0
    assert json.loads(Path("trace.json").read_text())["traceEvents"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compile missing.onnx -o model.so", "missing.onnx"),
        ("compile x.npy -o model.so", "x.npy"),
        ("compile model.onnx -o model.so --dim batch=9..2", "min <= typical <= max"),
        ("compile model.onnx -o model.onnx", "would replace the input"),
        ("compile model.onnx --dim batch=1 -o no/model.so", "cannot write 'no/model.so'"),
        ("compile model.onnx --dim batch=1 --dim batch=2", "--dim gives 'batch' twice"),
        ("compile model.onnx --dim batch", "is not like seq=128"),
        ("compile model.onnx --shape x=2*16", "is not like 1x3x224x224"),
        ("compile model.onnx --constant x=x.npy -o x.npy", "would replace the input 'x.npy'"),
        ("compile large.onnx -o large.h", "would replace the input 'large.h'"),
        ("compile large.onnx --emit static", "would replace the input 'large.h'"),
        ("tune large.onnx --records r.jsonl -i x.npz --report x.npz", "would replace the input"),
        ("tune large.onnx --records large.h --trials 1", "would replace the input 'large.h'"),
        ("run model.so --input x.npz -o x.npz", "would replace the input 'x.npz'"),
        ("run model.so --input x=x.npz -o link", "would replace the input 'x.npz'"),
        ("run model.so --input x.npz -o model.so", "would replace the input 'model.so'"),
        ("profile model.so --input x=x.npy --trace x.npy", "would replace the input 'x.npy'"),
        ("prune large.onnx -o large.h", "would replace the input 'large.h'"),
        ("prune model.onnx --input x.npz -o x.npz", "would replace the input 'x.npz'"),
        ("run model.so", "'x'"),
        ("run model.so --input z=x.npy", "'z'"),
        ("run model.so --input x=missing.npy", "cannot read 'missing.npy'"),
        ("run model.onnx --input x=x.npy", "model.onnx"),
        ("verify model.so model.so", "a compiled module, not an ONNX model"),
        ("verify model.onnx model.so --rtol -1", "rtol must be"),
        ("bench model.so --threads 0", "threads must be"),
        ("inspect x.npy", "x.npy"),
        ("prune model.onnx -o model.so --block 16", "like 16x1"),
        ("compare model.so missing.so", "missing.so"),
        ("track record", "cannot read 'tenon.toml'"),
    ],
)
def test_bad_input_gives_status_2_and_changes_no_file(command, tmp_path, line, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command(*line.split())
    assert (result.status, result.out) == (2, "")
    assert words in result.err
    assert "Traceback" not in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_progress_shows_on_a_terminal(tmp_path):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    line = [sys.executable, "-m", "tenon", "compile", "model.onnx", "--dim", "batch=1"]
    subprocess.run(line, cwd=tmp_path, stderr=terminal, check=True)
    os.close(terminal)
    assert b"%|" in os.read(screen, 4096)
    os.close(screen)
