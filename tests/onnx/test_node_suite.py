"""ONNX's node tests, through `tenon.backend`, and again with their inputs' dimensions open."""

import re
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
import tenon.backend
from tenon.devices.lookup import present
from tenon.models.reference import run_reference
from tests.onnx.node_cases import as_array, cases

# Without --full, one test in this many runs.
SAMPLING = {"native": 1, "opencl": 80}
OPEN_SAMPLING = {"native": 16, "opencl": 400}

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
        every = OPEN_SAMPLING if metafunc.function is test_node_with_open_sizes else SAMPLING
        if metafunc.config.getoption("--full"):
            every = dict.fromkeys(every, 1)
        chosen = [
            (target, name)
            for target in SAMPLING
            for name in cases()
            if zlib.crc32(name.encode()) % every[target] == 0
        ]
        metafunc.parametrize(("target", "name"), chosen, indirect=["target"])


def check_outputs(name, inputs, actuals, outputs):
    case = cases()[name]
    atol = case.atol
    if DISPUTED.fullmatch(name):
        graph = case.model.graph
        feeds = {port.name: as_array(it) for port, it in zip(graph.input, inputs, strict=True)}
        outputs = run_reference(case.model, feeds, [it.name for it in graph.output]).values()
        atol = 1e-4
    for actual, expected in zip(actuals, map(as_array, outputs), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if DRAWN.fullmatch(name):
            continue
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def test_node(target, name):
    ports = *cases()[name].model.graph.input, *cases()[name].model.graph.output
    has_doubles = any(it.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for it in ports)
    if has_doubles and target != "native" and "cl_khr_fp64" not in present()[0]["extensions"]:
        pytest.skip("the device has no float64")
    prepared = tenon.backend.prepare(cases()[name].model, target=target, threads=1)
    for inputs, outputs in cases()[name].data_sets:
        if name in REFUSALS:
            with pytest.raises(tenon.InputError, match=re.escape(REFUSALS[name])):
                prepared.run(inputs)
            pytest.xfail(REFUSALS[name])
        check_outputs(name, inputs, prepared.run(inputs), outputs)


def compile_open(model, feeds, **options):
    """Opens every dimension of every input, and then fixes only what a refusal asks for."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    sizes, dims, constants = {}, {}, {}
    for port in opened.graph.input:
        shape = port.type.tensor_type.shape
        del shape.dim[:]
        for axis, size in enumerate(feeds[port.name].shape):
            sizes[shape.dim.add(dim_param=f"{port.name}.{axis}").dim_param] = size
    # A branch on the length of a list of sizes decides a rank.
    if any(node.op_type == "If" for node in model.graph.node):
        lists = [name for name, it in feeds.items() if it.dtype == np.int64 and it.ndim == 1]
        dims = {f"{name}.0": len(feeds[name]) for name in lists}
    while True:
        try:
            return tenon.compile(opened, dims=dims, constants=constants, **options)
        except tenon.InputError as error:
            needed = {name: size for name, size in sizes.items() if f"'{name}': N" in str(error)}
            values = {name: it for name, it in feeds.items() if f"'{name}': ..." in str(error)}
            if not needed and not values:
                raise
            dims |= needed
            constants |= values


def test_node_with_open_sizes(target, name):
    if name in REFUSALS:
        pytest.skip(REFUSALS[name])
    model = cases()[name].model
    inputs, outputs = cases()[name].data_sets[0]
    feeds = {port.name: as_array(it) for port, it in zip(model.graph.input, inputs, strict=True)}
    module = compile_open(model, feeds, target=target, threads=1)
    actuals = module.run({port.name: feeds[port.name] for port in module.inputs})
    check_outputs(name, inputs, actuals, outputs)


def test_the_list_of_refusals_does_not_grow():
    assert len(REFUSALS) <= 26
