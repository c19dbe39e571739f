"""Opens a file of each version of each format. Never regenerate one: add the next beside it.

The module and the records are those of model.onnx, for x86-64-v2 and one thread.
"""

import platform
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon.track.history import read_run

SAMPLES = Path(__file__).parent


def test_a_module_of_format_1_is_described(command):
    described = command("inspect", SAMPLES / "module-1.so", "--json").json
    assert described["format"] == 1
    assert described["variants"][0]["outputs"][0]["shape"] == [1, 3]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the module holds x86 code")
def test_a_module_of_format_1_runs():
    module = tenon.load(SAMPLES / "module-1.so")
    assert module(np.array([[1, 10]], np.float32))["y"].tolist() == [[41, 52, 0]]
    assert tenon.verify(SAMPLES / "model.onnx", module)


def test_a_history_of_format_1_is_read():
    run = read_run(SAMPLES / "history-1.json")
    assert (run.commit.short, run.machine.cores) == ("60c2652", 2)
    assert run.cases["convnet"].figures["kernels"] == 10
    assert len(run.cases["convnet"].samples) == 3


def test_records_of_format_1_apply():
    module = tenon.compile(
        SAMPLES / "model.onnx", target="x86-64-v2", threads=1, records=SAMPLES / "records-1.jsonl"
    )
    assert [kernel.tuned for kernel in module.kernels] == [True]
