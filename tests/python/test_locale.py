"""Every command takes names and paths that are not ASCII, in an ASCII locale too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

from tests.models import Graph
from tests.python.test_misfortunes import RUN_EACH
from tests.python.test_track import commit, git

SUITE = """
build = "cp mö.onnx köpy.onnx"
history = "gëschichte"
seconds = 0.1
[cases."fäll"]
model = "köpy.onnx"
inputs = "älle.npz"
dims = { "größe" = 4 }
"""
LINES = [
    "compile mö.onnx --dim größe=4 --outputs ÿ --dump stüfen",
    "compile mö.onnx --shape ä=4x64 --block wé=4x1 -o ö.wasm --target wasm32",
    "compile mö.onnx --constant ä=ä.npy --emit static --prefix m -o ö.a",
    "tune mö.onnx --dim größe=4 --records ö.jsonl --trials 1 --input ä=ä.npy --report ö.html",
    "run mö.so --input ä=ä.npy -o ö.npz",
    "verify mö.onnx mö.so --input älle.npz",
    "verify mö.onnx mö.so --reference ö.npz --input ä=älle.npz --json",
    "bench mö.so --min-time 0",
    "profile mö.so --min-time 0 --trace ö.json",
    "inspect mö.so",
    "prune mö.onnx -o pö.onnx --include wé --dim größe=2",
    "compare mö.so mö.so --threshold 100 --max-seconds 0",
    "track record HEAD --case fäll --benchmark-json ö.json",
    "track report -o ö.html",
]
MISTAKES = ["compile mö.onnx --dim größe=4 --target ö", "bench mö.so --device ö", "inspect nö.so"]


def test_every_command_in_an_ascii_locale(tmp_path, monkeypatch):
    (folder := tmp_path / "prøject").mkdir()
    (scratch := tmp_path / "tëmp").mkdir()
    monkeypatch.chdir(folder)
    graph = Graph()
    x, weight = graph.input("ä", ("größe", 64)), graph.weight(64, 64, name="wé")
    model = graph.model(graph.MatMul(x, weight, outputs=["ÿ"], name="nöde"))
    onnx.save(model, "mö.onnx", save_as_external_data=True, location="däta.bin")
    np.save("ä.npy", np.ones((4, 64), np.float32))
    np.savez("älle.npz", ä=np.ones((4, 64), np.float32))
    git("init", "--quiet")
    commit("Größer", suite=SUITE)

    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "TMPDIR": str(scratch)}
    line = [sys.executable, "-c", RUN_EACH, *LINES, *MISTAKES]
    result = subprocess.run(line, env=os.environ | locale, capture_output=True, text=True)
    statuses = json.loads(result.stdout.splitlines()[-1])
    assert statuses == [0] * len(LINES) + [2] * len(MISTAKES), result.stderr
    assert list(np.load("ö.npz")) == ["ÿ"]
    assert "fäll" in Path("ö.html").read_text("utf-8")
    (stored,) = Path("gëschichte").iterdir()
    assert json.loads(stored.read_text())["commit"]["subject"] == "Größer"
