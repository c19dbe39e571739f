"""From a model to the tables and the chart. No test depends on how long anything takes."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from benchmarks import report, results, speed, synthetic
from benchmarks.environments import Unavailable
from benchmarks.peers import builds
from benchmarks.results import Entry, Result
from benchmarks.speedup_chart import speedup_chart
from tenon import InputError

DRIFT = [1, 3, 2, 5, 1.5, 4]


def result(model, **seconds):
    cost = {"compile_seconds": 1, "compile_memory": 1, "tuning_seconds": 30}
    entries = {
        name.replace("_", "-"): Entry("1.0", 0.1, [time * each for each in DRIFT], build=cost)
        for name, time in seconds.items()
    }
    return Result(model, 1, "a machine", entries)


def test_the_speedup_is_over_the_fastest_peer_whatever_the_drift():
    measured = result("m", tenon=2, onnxruntime=4, openvino=3, tvm=5)
    del measured.entries["tvm"].samples[1:]  # its median is now the lowest
    assert measured.fastest_peer("tenon") == "openvino"
    ratio = measured.speedup("tenon", "openvino")
    assert [ratio.low, ratio.value, ratio.high] == pytest.approx([1.5] * 3)
    assert measured.speedup("tenon", "tvm").value == pytest.approx(2.5)


def test_the_tables_show_losses_and_what_went_wrong():
    measured = result("bert", tenon=4, tenon_tuned=2, onnxruntime=5, openvino=3)
    measured.failures["iree"] = "error: no such op\nSee the log."
    measured.entries["openvino"].error = float("nan")
    measured.slowdown = 1.2
    text = report.tables([measured])
    assert text.splitlines()[2] == (
        "| BERT-base | 1 | OpenVINO | 1.50x (1.50 to 1.50) | **0.75x (0.75 to 0.75)**, a loss "
        "| 1.25x (1.25 to 1.25) | 0.0e+00 |"
    )
    assert "| Model | Threads | ONNX Runtime | OpenVINO | IREE |\n" in text
    assert "- IREE does not run BERT-base: `error: no such op`\n" in text
    assert "OpenVINO's outputs for BERT-base are off" in text
    assert "no run had every peer within 10% of its best" in text


def test_the_speedup_over_onnx_runtime_is_not_given_twice():
    text = report.tables([result("m", tenon=1, onnxruntime=2, openvino=3)])
    assert text.startswith("| Model | Threads | Fastest peer | Speedup, untuned | Error |\n")


def test_a_loss_points_the_other_way_in_the_chart():
    measured = [result("a<b", tenon=1, onnxruntime=2), result("c", tenon=2, onnxruntime=1)]
    svg = ElementTree.fromstring(ElementTree.tostring(speedup_chart("", report.bars(measured))))
    paths = [bar.get("d") for bar in svg.findall("*[@class='bar']")]
    win, loss = (float(d.split("H")[1]) - float(d[1:].split()[0]) for d in paths)
    assert win > 0
    assert loss == pytest.approx(-win, abs=0.2)


def test_another_file_is_named_for_what_it_is_not(tmp_path):
    (tmp_path / "other.json").write_text('{"rows": []}')
    with pytest.raises(InputError, match="was not written by"):
        results.load(tmp_path / "other.json")


def test_onnx_runtime_is_told_the_named_sizes():
    graph = synthetic.matmuls(4, 8, 8).graph
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    assert speed.named_sizes(graph, {"x": np.zeros((5, 8))}) == {"rows": 5}


def test_a_peers_build_and_its_refusal_are_made_once(tmp_path):
    def build(name, code):
        return builds.cached(tmp_path / name, tmp_path / "out", [sys.executable, "-c", code])

    for code in ("print('{\"trials\": 7}')", "exit(1)"):
        assert build("good", code).facts["trials"] == 7
    for code in ("exit('a.mlir:3: error: no such op\\n  note: here')", "print('{}')"):
        with pytest.raises(Unavailable, match=r"^error: no such op\n"):
            build("bad", code)


def test_results_are_saved_though_a_later_model_fails(tmp_path):
    good, bad, saved = (tmp_path / name for name in ("good.onnx", "bad.onnx", "results.json"))
    onnx.save(synthetic.matmuls(4, 8, 8), good)
    bad.write_text("not a model")
    command = [sys.executable, "-m", "benchmarks.speed", good, bad, "--json", saved]
    done = subprocess.run(
        [*command, "--fast", "--rounds=2", "--threads=1"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "bad.onnx" in done.stderr
    (measured,) = results.load(saved)
    assert [len(measured.entries[name].samples) for name in ("tenon", "onnxruntime")] == [2, 2]
    assert measured.entries["tenon"].error < 1e-5
    assert "| good | 1 | ONNX Runtime |" in report.tables([measured])
