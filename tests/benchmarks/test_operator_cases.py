"""The operator benchmark's cases are valid models, and it notices a wrong output."""

import numpy as np
import pytest

from benchmarks.operators.cases import CASES
from benchmarks.operators.race import mismatch_of, open_session, race


def test_names_are_distinct():
    assert len({case.name for case in CASES}) == len(CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_onnx_runtime_accepts(case):
    model, inputs = case.build()
    session = open_session(model.SerializeToString(), "extended", threads=1)
    assert [port.name for port in session.get_inputs()] == list(inputs)
    assert len(session.get_outputs()) == case.node.outputs


def test_a_wrong_output_is_named():
    right, wrong = np.ones(3, np.float32), np.array([1, 1.01, 1], np.float32)
    assert not mismatch_of(CASES[0], [right], [right])
    assert mismatch_of(CASES[0], [right, wrong], [right, right]).startswith("output 1 has 1.01")


@pytest.mark.parametrize("cpu_time", [False, True])
def test_a_race_gives_both_times(cpu_time):
    result = race(CASES[0], threads=1, cpu_time=cpu_time)
    assert (result.name, result.mismatch) == ("Relu 512x768", "")
    assert result.ratio == result.tenon / result.onnxruntime > 0
