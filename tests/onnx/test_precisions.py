"""Half-float and quantised models."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import Fed, close, floats, integers, refusal, same, single

ROWS, COLUMNS = 512, 256
SLACK = 40_000  # code and manifest


def run_and_measure(graph, output, target, folder):
    """The size leaves out OpenCL C, whose length follows the width of the machine's vectors."""
    module = tenon.compile(graph.model(output), target=target, dump=folder)
    module.save(folder / "model.so")
    source = sum(path.stat().st_size for path in folder.glob("*.cl"))
    return module.run(graph.feeds)[0], (folder / "model.so").stat().st_size - source


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_float_weights_stay_small(target, tmp_path, half):
    graph = Fed()
    table, weight = graph.random.standard_normal((2, ROWS, COLUMNS)).astype(half)
    rows = graph.Gather(table, graph.feed(integers(3, 500, 7)))
    y, size = run_and_measure(graph, graph.Gemm(rows, weight, transB=1), target, tmp_path)
    assert y.dtype == half
    close(y.astype("f"), table[[3, 500, 7]].astype("f") @ weight.astype("f").T, 4e-3)
    assert size < table.nbytes + weight.nbytes + SLACK


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_float_weights_keep_their_infinities_and_nans(target, half):
    graph = Fed()
    weight = np.ones((64, 64), half)  # large enough to be stored as half floats
    weight[0, :3] = np.inf, -np.inf, np.nan
    y = graph.run(graph.MatMul(graph.feed(np.ones((1, 64), half)), weight), target=target)[0]
    np.testing.assert_array_equal(y[0, :4].astype("f"), [np.inf, -np.inf, np.nan, 64])


def test_half_floats_are_computed_in_float32(target):
    graph = Fed()
    x = graph.feed(np.array([300, 2048], np.float16))
    same(graph.run(graph.Div(graph.Mul(x, x), x), target=target)[0], [300, 2048])


def quantised_weight(graph, dtype):
    limits = np.iinfo(dtype)
    return graph.random.integers(limits.min, limits.max + 1, (ROWS, COLUMNS)).astype(dtype)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("dtype", "zero"), [("i1", 0), ("u1", 131)])
def test_qdq_weights_stay_small(target, tmp_path, dtype, zero, transposed):
    graph = Fed()
    weight, scale = quantised_weight(graph, dtype), graph.random.random(COLUMNS, np.float32)
    zeros = np.full(COLUMNS, zero, dtype)
    x = graph.noise(3, ROWS)
    if transposed:
        output = graph.Gemm(x, graph.DequantizeLinear(weight.T, scale, zeros, axis=0), transB=1)
    else:
        output = graph.MatMul(x, graph.DequantizeLinear(weight, scale, zeros, axis=1))
    y, size = run_and_measure(graph, output, target, tmp_path)
    close(y, graph.feeds[x] @ ((weight.astype("f") - zero) * scale))
    assert size < weight.nbytes + SLACK


def test_dynamically_quantised_weights_stay_small(target, tmp_path):
    graph = Fed()
    weight = quantised_weight(graph, "u1")  # with int8, ONNX Runtime saturates on AVX2
    x, scale, zero = graph.DynamicQuantizeLinear(graph.noise(1, 3, ROWS), outputs=3)
    sums = graph.Cast(graph.MatMulInteger(x, weight, zero, np.uint8(128)), to=TensorProto.FLOAT)
    output = graph.Mul(sums, graph.Mul(scale, 0.01))
    y, size = run_and_measure(graph, output, target, tmp_path)
    close(y, run_reference(graph.model(output), graph.feeds, [output])[output])
    assert size < weight.nbytes + SLACK


def test_long_integer_products_are_exact(target):
    graph, outputs = single(
        "MatMulInteger", np.full((1, 1001), 255, "u1"), np.full((1001, 1), 255, "u1")
    )
    same(graph.run(*outputs, target=target)[0], [[1001 * 255 * 255]])


def test_a_scale_along_the_depth_stays_in_the_weight(target):
    graph = Fed()
    weight = graph.DequantizeLinear(integers([[1, 2], [3, 4]], dtype="i1"), [10.0, 100.0], axis=0)
    same(
        graph.run(graph.MatMul(graph.feed(floats([[1, 1]])), weight), target=target)[0],
        [[310, 420]],
    )


def test_quantising_rounds_to_even_and_saturates(target):
    graph = Fed()
    parameters = 2.0, np.int8(1)
    quantised = graph.QuantizeLinear(graph.feed(floats(1, 3, -5, 1e9, -np.inf)), *parameters)
    whole, real = graph.run(
        quantised, graph.DequantizeLinear(quantised, *parameters), target=target
    )
    same(whole, [1, 3, -1, 127, -128])
    same(real, [0, 4, -4, 252, -258])


def test_four_bit_weights_in_blocks(target):
    graph = Fed()
    graph.initializers.append(helper.make_tensor("w", TensorProto.INT4, [5], [-8, 7, -1, 0, 3]))
    weight = graph.DequantizeLinear("w", [1.0, 10.0, 100.0], axis=0, block_size=2)
    y = graph.run(graph.Add(graph.feed(floats(0)), weight), target=target)[0]
    same(y, [-8, 7, -10, 0, 300])


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, np.complex64])
def test_other_types_are_refused_by_name(dtype):
    graph, outputs = single("Identity", np.zeros(2, dtype))
    message = f"input 'x0': element type {np.dtype(dtype).name} is not supported"
    assert message in refusal(graph.model(*outputs))


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_casts_round_to_the_nearest_even_half_float(target, half):
    with np.errstate(invalid="ignore", over="ignore"):
        every = np.arange(1 << 16, dtype=np.uint16).view(half).astype(np.float32)
        ties = every[:-1] + np.diff(every) / 2
        x = np.concatenate([every, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        expected = x.astype(half).astype(np.float32)
    graph = Fed()
    rounded = graph.Cast(graph.feed(x), to=helper.np_dtype_to_tensor_dtype(np.dtype(half)))
    for y in graph.run(rounded, graph.Cast(rounded, to=TensorProto.FLOAT), target=target):
        same(y.astype(np.float32), expected, rtol=0)


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_half_float_weights_stay_small_inside_a_loop(tmp_path, half):
    graph = Fed()
    hidden = 128
    w, r = (graph.random.standard_normal((1, 4 * hidden, n)) / 16 for n in (8, hidden))
    x = graph.random.standard_normal((40, 1, 8)).astype(half)
    output = graph.LSTM(graph.feed(x), w.astype(half), r.astype(half), hidden_size=hidden)
    y, size = run_and_measure(graph, output, "native", tmp_path)
    wide = Fed()
    operands = (it.astype(half).astype("f") for it in (w, r))
    (expected,) = wide.run(wide.LSTM(wide.feed(x.astype("f")), *operands, hidden_size=hidden))
    close(y.astype("f"), expected, 1e-2)
    assert size < r.astype(half).nbytes + 2 * SLACK


def test_a_weight_that_is_cast_from_bytes_stays_small(target, tmp_path):
    graph = Fed()
    weight, x = quantised_weight(graph, "i1"), graph.noise(3, ROWS)
    output = graph.MatMul(x, graph.Cast(weight, to=TensorProto.FLOAT))
    y, size = run_and_measure(graph, output, target, tmp_path)
    close(y, graph.feeds[x] @ weight.astype("f"))
    assert size < weight.nbytes + SLACK


def test_a_quantised_filter_stays_small_under_float_activations(tmp_path):
    graph = Fed()
    weight = graph.random.integers(-128, 128, (128, 128, 3, 3), "i1")
    scales = graph.random.random(128, np.float32)
    y = graph.Conv(graph.noise(1, 128, 5, 5), graph.DequantizeLinear(weight, scales, axis=0))
    module = tenon.compile(graph.model(y), algorithms={"winograd": False})
    close(module.run(graph.feeds)[y], run_reference(graph.model(y), graph.feeds, [y])[y])
    module.save(tmp_path / "module.so")
    assert (tmp_path / "module.so").stat().st_size < weight.nbytes + SLACK


def test_a_half_float_constant_can_decide_a_shape(target):
    graph = Fed()
    count = graph.Cast(np.array([3, 2], np.float16), to=TensorProto.INT64)
    module = tenon.compile(graph.model(graph.Reshape(graph.noise(6), count)), target=target)
    assert module.outputs[0].shape == (3, 2)
