"""The language of `tenon.te`, and the tools that take its programs."""

import numpy as np
import onnx
import pytest
import scipy.special

import tenon
from tenon import te
from tests.te.programs import assert_agrees, checked, floats, kinds, min_plus, program_of


def softmax(te, x):
    j, k = te.reduce_axis(x.shape[1]), te.reduce_axis(x.shape[1])

    def element(i, n):
        largest = te.max(x[i, j], j)
        return te.exp(x[i, n] - largest) / te.sum(te.exp(x[i, k] - largest), k)

    return te.compute(x.shape, element)


def elementwise(formulas, *arrays):
    """The array that each formula gives."""
    inputs = [te.placeholder(array.shape, array.dtype) for array in arrays]
    outputs = [
        te.compute(arrays[0].shape, lambda i, f=formula: f(*(each[i] for each in inputs)))
        for formula in formulas
    ]
    results = tenon.compile(te.function(inputs, outputs)).run(list(arrays))
    return [results[number] for number in range(len(outputs))]


def test_the_functions_agree_with_numpy():
    x = np.linspace(0.1, 2.6, 11, dtype=np.float32)
    names = "abs atan ceil cos exp expm1 floor log log1p round sin sqrt tan tanh isnan".split()
    pairs = [(getattr(te, name), getattr(np, name)(x)) for name in names]
    pairs += [(te.erf, scipy.special.erf(x)), (te.sigmoid, scipy.special.expit(x))]
    pairs += [(te.rsqrt, x**-0.5), (lambda v: 2**v + v**-1.5 + v**5, 2**x + x**-1.5 + x**5)]
    for actual, (_, expected) in zip(elementwise([f for f, _ in pairs], x), pairs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "float32"])
def test_the_operators_are_those_of_numpy(dtype):
    a, b = (np.array(it).astype(dtype) for it in ([7, -7, 7, -7, 0, 3], [2, 2, -2, -2, 5, 3]))
    formulas = [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: 3 - abs(-a) * b,
        lambda a, b: (a <= b) & ~(a == b) | (a > 6) ^ (b != 2),
        lambda a, b: (a / b).astype("int32") + (a >= b),
    ]
    for actual, formula in zip(elementwise(formulas, a, b), formulas, strict=True):
        np.testing.assert_array_equal(actual, formula(a, b), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint32", "int16", "float16", "float64"])
def test_reductions_of_each_type(dtype):
    x = np.random.default_rng(0).integers(-3, 4, (5, 19)).astype(dtype)
    a, k = te.placeholder(x.shape, dtype), te.reduce_axis(17)
    outputs = [
        te.compute((5, 3), lambda i, j, f=f: f(a[i, k + j], k)) for f in (te.sum, te.max, te.min)
    ]
    actual = tenon.compile(te.function([a], outputs)).run([x])
    windows = np.lib.stride_tricks.sliding_window_view(x, 17, axis=1)
    np.testing.assert_array_equal(actual[0], windows.sum(-1).astype(actual[0].dtype))
    np.testing.assert_array_equal(actual[1], windows.max(-1), strict=True)
    np.testing.assert_array_equal(actual[2], windows.min(-1), strict=True)


def test_reductions_nest_and_may_give_a_scalar():
    def total(te, x):
        y, i, j = softmax(te, x), te.reduce_axis(5), te.reduce_axis(9)
        return te.compute((), lambda: te.sum(te.max(y[i, j] * j, j), i))

    checked(total, floats((5, 9)))


@pytest.mark.parametrize("odd", [np.nan, -np.nan, np.inf, -np.inf])
def test_a_minimum_passes_nans_on(odd):
    a, b = floats((25, 40), (40, 33))
    a[3, 7], b[7, 2], b[7, 32] = odd, np.inf, -np.inf if np.isinf(odd) else 0
    with np.errstate(invalid="ignore"):
        assert "scan=1" in checked(min_plus, [a, b]).kernels[0].schedule


def test_a_long_sum_stays_accurate():
    x, k = te.placeholder((3, 1 << 20)), te.reduce_axis(1 << 20)
    module = tenon.compile(te.function([x], [te.compute(3, lambda i: te.sum(abs(x[i, k]), k))]))
    sums = module.run([np.full(x.shape, 0.1, np.float32)])[0]
    np.testing.assert_allclose(sums, 0.1 * (1 << 20), rtol=1e-5)


def test_one_module_serves_every_size():
    module = tenon.compile(program_of(min_plus, floats(1, 1), [("m", "k"), ("k", "n")]))
    assert module.outputs[0].shape == ("m", "n")
    for m, k, n in [(1, 1, 1), (13, 9, 37), (0, 3, 5), (50, 2, 7)]:
        assert_agrees(module, min_plus, floats((m, k), (k, n)))
    assert (module.run(floats((2, 0), (0, 3)))["y"] == np.inf).all()


@pytest.mark.parametrize("target", ["opencl:cpu", "opencl:gpu"])
def test_opencl(target):
    assert kinds(checked(min_plus, floats((9, 7), (7, 20)), target=target)) == ["compute"]


@pytest.mark.parametrize("target", ["x86-64-v2", "x86-64-v4", "aarch64", "wasm32"])
def test_other_targets_get_the_generic_algorithm(target):
    module = tenon.compile(program_of(min_plus, floats((9, 7), (7, 20))), target=target)
    assert module.kernels[0].schedule.startswith("nest")


def test_a_program_is_tuned_and_verified(tmp_path):
    program, records = program_of(min_plus, floats((24, 32), (32, 48))), tmp_path / "records"
    assert [task.kind for task in tenon.extract_tasks(program)] == ["compute"]
    tuning = tenon.tune(program, records, trials=4, threads=1)
    assert {trial.status for trial in tuning.history} <= {"ok", "slow"}
    module = tenon.compile(program, records=records, threads=1, require_tuned=True)
    assert tenon.verify(program, module)
    assert tenon.verify(program, module, reference=lambda a, b: (a[:, :, None] + b).min(1))
    wrong = tenon.verify(program, module, reference=lambda a, b: a @ b)
    assert not wrong and "matches its plain lowering" in wrong.note


def test_a_stage_is_pinned_by_its_name():
    pin = "nest vector_axis=2 vectors=1 row_axis=0 rows=2 columns=1 column_axis=0 staging=0 band=0"
    module = checked(min_plus, floats((9, 21), (21, 5)), schedules={"y": pin})
    assert set(pin.split()) <= set(module.kernels[0].schedule.split())


def test_a_saved_program_works_on_the_command_line(command):
    onnx.save(program_of(softmax, floats(1), [("rows", 9)]), "program.onnx")
    assert command("compile", "program.onnx", "-o", "program.so").status == 0
    assert command("verify", "program.onnx", "program.so").status == 0


def test_any_tensor_may_be_an_output():
    x, (array,) = te.placeholder(3, name="x"), floats(3)
    y = te.compute(3, lambda i: -x[i], name="y")
    outputs = tenon.compile(te.function([x], [y, y, x, te.constant(array)])).run([array])
    np.testing.assert_array_equal([outputs[n] for n in range(4)], [-array, -array, array, array])
