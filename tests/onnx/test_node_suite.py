"""ONNX's node tests, through `tenon.backend`."""

import re
import zlib
from pathlib import Path

import numpy as np
import pytest

import tenon
import tenon.backend
from tenon.models.reference import run_reference
from tests.onnx.node_cases import as_array, cases

# Without --full, one test in this many runs.
SAMPLING = {"native": 1, "opencl": 80}

# Tests whose stored outputs, in some release of onnx, are not what their model computes. ONNX
# Runtime's outputs stand in.
DISPUTED = re.compile(
    # Stored: a divisor that counts taps beyond the padding (since 1.23).
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # Stored: NumPy's float32 rounding, above the tolerance, where the result is 0.
    r"|dft_inverse(_opset19)?"
    # Stored: what LogSoftmax gives. The expanded model takes log(1 + tiny), which is 0.
    r"|logsoftmax_small_log_probability_.*_expanded.*"
    # Stored: errors of the reference evaluator (until 1.22).
    r"|maxunpool_export_with_output_shape|resize_downsample_scales_(cubic|linear)_align_corners"
)

# Tests that store the numbers of NumPy's generator, which the specification does not ask for.
# test_random.py checks the values that these operators give.
DRAWN = re.compile(r"bernoulli.*|training_dropout(_default)?(_mask)?")


def read_refusals():
    """By test: a part of the message. A heading gives it for the tests below."""
    refusals = {}
    for line in Path(__file__).with_name("expected_refusals.txt").read_text().splitlines():
        if line.startswith("## "):
            message = line.removeprefix("## ")
        elif line and not line.startswith("#"):
            refusals[line] = message
    return refusals


REFUSALS = read_refusals()


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        every = dict.fromkeys(SAMPLING, 1) if metafunc.config.getoption("--full") else SAMPLING
        chosen = [
            (target, name)
            for target in SAMPLING
            for name in cases()
            if zlib.crc32(name.encode()) % every[target] == 0
        ]
        metafunc.parametrize(("target", "name"), chosen, indirect=["target"])


def test_node(target, name):
    case = cases()[name]
    prepared = tenon.backend.prepare(case.model, target=target, threads=1)
    for inputs, outputs in case.data_sets:
        if name in REFUSALS:
            with pytest.raises(tenon.InputError, match=re.escape(REFUSALS[name])):
                prepared.run(inputs)
            pytest.xfail(REFUSALS[name])
        atol = case.atol
        if DISPUTED.fullmatch(name):
            graph = case.model.graph
            feeds = {port.name: as_array(it) for port, it in zip(graph.input, inputs, strict=True)}
            outputs = run_reference(case.model, feeds, [it.name for it in graph.output]).values()
            atol = 1e-4
        for actual, expected in zip(prepared.run(inputs), map(as_array, outputs), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if DRAWN.fullmatch(name):
                continue
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=atol)
            else:
                np.testing.assert_array_equal(actual, expected)


def test_the_list_of_refusals_does_not_grow():
    assert len(REFUSALS) <= 26
