"""Tuning for a device."""

import json

import onnx

from tests.models import Graph
from tests.opencl.drivers import python_on


def softmax(length):
    graph = Graph()
    return graph.model(graph.Softmax(graph.input("x", (4, length))))


def test_the_tuner_steps_down_from_defaults_that_do_not_load(tmp_path):
    model, module, records = (tmp_path / name for name in ("m.onnx", "m.so", "r.jsonl"))
    onnx.save(softmax(4096), model)
    flags = "--target", "opencl", "--for-device", "nvidia-a100", "--json"

    def tenon(*arguments):
        return python_on("pocl-64", "-m", "tenon", *arguments)

    assert tenon("compile", model, "-o", module, *flags).returncode == 0
    assert "allows 64; compile or tune the model for this device" in tenon("bench", module).stderr

    tuning = tenon("tune", model, "--records", records, "--trials", 1, *flags)
    assert tuning.returncode == 0, tuning.stderr
    notes = " ".join(json.loads(tuning.stdout)["notes"])
    assert "at most 64 work-items" in notes
    assert "since no device here is NVIDIA A100" in notes
    for record in map(json.loads, records.read_text().splitlines()):
        assert record["group_limit"] == 64
        assert record["hardware"]["driver"].startswith("Portable Computing Language")

    # A kernel with no record of its own steps down too.
    onnx.save(softmax(5000), model)
    assert tenon("compile", model, "-o", module, "--records", records, *flags).returncode == 0
    assert tenon("bench", module).returncode == 0
