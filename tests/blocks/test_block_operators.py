"""The operators on block-quantised weights, against NumPy and ONNX Runtime."""

import numpy as np
import pytest

import tenon
from tests.blocks.weights import AWKWARD, MICROSOFT, Weight, as_type, packed, products
from tests.deploy.cases import runnable_targets
from tests.models import Graph, check
from tests.onnx.harness import Fed, close, refusal, same

PLAIN = {"disabled_passes": ["choose-schedules"]}


def algorithms_of(module):
    return {kernel.schedule.split()[0] for kernel in module.kernels}


def near(actual, expected, tolerance=2e-5):
    close(actual, expected.astype(actual.dtype), tolerance)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("target", ["native", "x86-64-v2", "x86-64-v4"])
def test_one_module_serves_one_row_and_many(target, level, full):
    if target != "native" and not (full and target in runnable_targets()):
        pytest.skip("runs only with --full, on a machine that has it")
    module = tenon.compile(products(1, level).model, target=target, threads=2)
    assert all(name.startswith("blocks_" if level else "blocks") for name in algorithms_of(module))
    for rows in [1, 3, 7, 25, 301]:
        products(rows, level).check_module(module)


@pytest.mark.parametrize("level", [0, 4])
def test_the_plain_lowering_rounds_as_the_kernels_do(level):
    case = products(3, level)
    case.check_module(tenon.compile(case.model, dims={"rows": 3}, **PLAIN))


@pytest.mark.parametrize("target", ["opencl:cpu", "opencl:gpu"])
def test_opencl_multiplies_by_floats(target):
    module = tenon.compile(products(1, 4, 2).model, target=target)
    for rows in [1, 9]:
        products(rows, 0, 2).check_module(module)


@pytest.mark.parametrize(("level", "activations"), [(0, "int8"), (4, "float32")])
def test_the_user_overrides_the_accuracy_level(level, activations):
    module = tenon.compile(products(2, level, 1).model, activations=activations)
    products(2, 4 - level, 1).check_module(module)


def test_onnx_runtime_reads_the_operands_alike():
    check(products(1, 0).model, dims={"rows": 2})


@pytest.mark.parametrize("level", [0, 4])
def test_the_largest_sums_do_not_saturate(level):
    graph, expected = Fed(), []
    x = np.array([[1] * 64, [-1] * 64, [0] * 64], np.float32)
    name, outputs = graph.feed(x), []
    for bits in (4, 8):
        weight = Weight(8, 64, bits, zeros="packed")
        weight.codes[:], weight.zero_points[::2] = (1 << bits) - 1, 0
        outputs.append(weight.matmul(graph, name, accuracy_level=level))
        expected.append(weight.product(x))
    for actual, wanted in zip(graph.run(*outputs), expected, strict=True):
        near(actual, wanted)


@pytest.mark.parametrize("level", [0, 4])
def test_nan_stays_in_its_row_and_tiny_rows_stay_finite(level):
    graph, weight = Fed(), AWKWARD[0]
    x = graph.random.standard_normal((3, weight.depth), np.float32)
    x[0, 40], x[1] = np.nan, x[1] * 1e-37
    (y,) = graph.run(weight.matmul(graph, graph.feed(x), accuracy_level=level))
    assert np.isnan(y[0]).all()
    near(y[1:], weight.product(x[1:], level))


def test_half_floats_with_a_bias_and_a_batch():
    graph, weight = Fed(), Weight(20, 48, block=16, zeros="float", scale_type=np.float16)
    x, bias = (graph.random.standard_normal(it).astype(np.float16) for it in [(2, 3, 48), 20])
    (y,) = graph.run(weight.matmul(graph, graph.feed(x), bias, weight.operands(np.float16)))
    assert y.dtype == np.float16
    near(y, weight.product(x) + bias, 1e-3)


def test_a_weight_may_be_an_input_and_its_scales_flat():
    graph, weight = Fed(), AWKWARD[1]
    codes, scales, zeros = weight.operands()
    operands = [graph.feed(it) for it in (codes, scales.ravel(), zeros.ravel())]
    x = graph.random.standard_normal(weight.depth, np.float32)
    near(graph.run(weight.matmul(graph, graph.feed(x), operands=operands))[0], weight.product(x))


@pytest.mark.full
def test_a_weight_with_millions_of_packed_zero_points_stays_in_codes():
    graph, columns = Fed(), 90_000
    codes, zeros = np.full((columns, 64, 4), 255, "u1"), np.full((columns, 16), 0b11100100, "u1")
    operands = graph.feed(np.ones((1, 1024), "f")), codes, np.ones((columns, 64), "f"), zeros
    y = graph.MatMulNBits(*operands, K=1024, N=columns, bits=2, block_size=16, domain=MICROSOFT)
    module = tenon.compile(graph.model(y))
    assert [kernel.kind for kernel in module.kernels] == ["block_matmul"]
    same(module.run(graph.feeds)[0], np.full((1, columns), 1024 * 1.5))


@pytest.mark.parametrize("kind", [0, 1])
def test_fp4_and_nf4_in_blocks_that_cross_rows(kind):
    graph = Fed()
    codes, largest = np.arange(68, dtype="u1") * 37, graph.random.random(9, np.float32)
    x, sizes = graph.feed(np.eye(27, dtype="f")), {"K": 27, "N": 5, "block_size": 16}
    y = graph.MatMulBnb4(x, codes, largest, quant_type=kind, domain=MICROSOFT, **sizes)
    assert len(check(graph.model(y), graph.feeds, rtol=1e-6).kernels) == 1


def test_an_empty_weight_leaves_the_bias():
    graph, bias = Fed(), np.arange(8, dtype=np.float32)
    operands = [np.zeros((0, 1, 16), np.uint8), np.zeros(0, np.float32), None]
    (y,) = graph.run(Weight(8, 32).matmul(graph, graph.noise(2, 32), bias, operands))
    same(y, [bias, bias])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, "bits must be 2, 4 or 8, but is 3"),
        ({"block_size": 24}, "block_size must be a power of 2 from 16 on, but is 24"),
        ({"block_size": 64}, "the scales must have 8 by 1 elements, but the shape is [8, 2]"),
        ({"bits": 8}, "B must have 8 by 64 elements"),
        ({"weight_prepacked": 1}, "packed for CUDA"),
        ({"operands": [*Weight(8, 64).operands(), np.arange(64, dtype=np.int32) % 2]}, "g_idx"),
        ({"bias": np.zeros(7, np.float32)}, "the bias"),
    ],
)
def test_refusals(change, message):
    graph = Graph()
    y = Weight(8, 64).matmul(graph, graph.input("x", (1, 64)), **change)
    assert message in refusal(graph.model(y))


def test_activations_are_int8_or_float32():
    assert 'must be "int8", "float32" or None' in refusal(products(1, 0).model, activations="int4")


def dequantized(graph, weight, kind, transposed=False):
    """[columns, depth] through DequantizeLinear, or its transpose."""
    shift = 0 if kind.startswith("u") else 1 << weight.bits - 1
    operands = [
        as_type(weight.codes[:, : weight.depth] - shift, kind),
        weight.scales,
        as_type(weight.zero_points - shift, kind),
    ]
    operands = [np.ascontiguousarray(it.T) if transposed else it for it in operands]
    return graph.DequantizeLinear(*operands, axis=0 if transposed else 1, block_size=weight.block)


@pytest.mark.parametrize("kind", ["int4", "uint4", "int8", "uint8"])
def test_blocked_dequantize_before_a_product(kind):
    graph, weight = Fed(), Weight(19, 61, int(kind[-1]), block=24, zeros="packed")
    x = graph.random.standard_normal((5, 61), np.float32)
    outputs = [
        graph.MatMul(graph.feed(x), dequantized(graph, weight, kind, transposed=True)),
        graph.Gemm(graph.feed(x), dequantized(graph, weight, kind), transB=1),
        graph.Transpose(graph.MatMul(dequantized(graph, weight, kind), graph.feed(x.T.copy()))),
    ]
    module = tenon.compile(graph.model(*outputs))
    assert [kernel.kind for kernel in module.kernels] == ["block_matmul"] * 3
    for y in module.run(graph.feeds):
        near(y, weight.product(x))


@pytest.mark.parametrize("block", [21, 2**24])
def test_one_block_for_a_whole_row_is_not_padded_to_its_size(block):
    graph, weight = Fed(), Weight(6, 21, block=21)
    weight.block, expected = block, weight.floats
    x = graph.random.standard_normal((2, 21), np.float32)
    module = tenon.compile(
        graph.model(graph.Gemm(graph.feed(x), dequantized(graph, weight, "int4"), transB=1))
    )
    assert module.kernels[0].kind == "block_matmul"
    near(module.run(graph.feeds)[0], x @ expected.T)


def test_other_blocked_weights_become_floats():
    graph, odd, across = Fed(), Weight(6, 20, block=3), Weight(20, 64)
    x = graph.random.standard_normal((2, 20), np.float32)
    name = graph.feed(x)
    first = graph.MatMul(name, dequantized(graph, odd, "int4", transposed=True))
    results = graph.run(first, graph.MatMul(name, dequantized(graph, across, "uint4")))
    near(results[0], odd.product(x))
    near(results[1], x @ across.floats)


def gathered(graph, operands, indices, **attributes):
    data, scales, zeros = operands
    return graph.GatherBlockQuantized(data, indices, scales, zeros, domain=MICROSOFT, **attributes)


@pytest.mark.parametrize(("bits", "zeros"), [(4, None), (4, "packed"), (8, "packed"), (2, None)])
def test_gather_from_bytes(bits, zeros):
    graph, weight = Fed(), Weight(21, 48, bits, 16, zeros)
    indices = np.array([[20, 0, -1], [7, 7, -21]], np.int32)
    operands = packed(weight.codes, bits), *weight.operands()[1:]
    y = gathered(graph, operands, graph.feed(indices), bits=bits, block_size=16)
    module = check(graph.model(y), graph.feeds)
    near(module.run(graph.feeds)[0], weight.floats[indices], 1e-6)
    with pytest.raises(tenon.TenonError, match="an index is out of range"):
        module.run({"x0": indices + 1})


@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 2), (2, 0), (1, 1)])
def test_gather_from_four_bit_integers_along_any_axes(gather_axis, quantize_axis):
    graph, shape = Fed(), [18, 19, 20]
    blocks = [2 if axis == quantize_axis else size for axis, size in enumerate(shape)]
    operands = (
        as_type(graph.random.integers(-8, 8, shape), "int4"),
        graph.random.random(blocks, np.float32),
        as_type(graph.random.integers(-8, 8, blocks), "int4"),
    )
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    y = gathered(graph, operands, graph.feed(np.array([17, 3])), block_size=16, **axes)
    check(graph.model(y), graph.feeds)
