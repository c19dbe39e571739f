"""What `run` takes and gives."""

import ctypes
import pickle
import re
import sys
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenon
from tests.models import Graph

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A + 10


def unaligned(array):
    return np.ndarray(array.shape, array.dtype, bytearray(b"\0" + array.tobytes()), offset=1)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


class Foreign:
    """Another library's tensor."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class ForeignWithoutStrides(LegacyForeign):
    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__()
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_void_p.from_address(tensor + 32).value = None  # DLTensor::strides
        return capsule


class Bfloat16Foreign(Foreign):
    """As PyTorch's: NumPy cannot take it, and has no such type to export."""

    def __array__(self, dtype=None, copy=None):
        raise TypeError("unsupported type")

    def __dlpack__(self, **options):
        capsule = self.array.view(np.uint16).__dlpack__(**options)
        name, tensor_at = (b"dltensor_versioned", 32) if options else (b"dltensor", 0)
        unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        managed = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
        ctypes.c_uint8.from_address(managed + tensor_at + 20).value = 4  # the type is kDLBfloat
        return capsule


class LegacyBfloat16Foreign(Bfloat16Foreign):
    def __dlpack__(self, stream=None):
        return super().__dlpack__()


WRITABLE = {
    "unaligned": unaligned,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(">f4"),
}
READABLE = WRITABLE | {
    "read-only": read_only,
    "dlpack": lambda array: Foreign(read_only(array)),
    "legacy dlpack": LegacyForeign,
    "dlpack without strides": ForeignWithoutStrides,
    "strided dlpack": lambda array: Foreign(np.asfortranarray(array)),
    "memoryview": memoryview,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", READABLE)
def test_an_input_may_have_any_layout(pair, layout):
    assert_array_equal(pair(READABLE[layout](A), B), [A + B, A * B])


@pytest.mark.parametrize("layout", WRITABLE)
def test_an_output_may_have_any_layout(pair, layout):
    out = WRITABLE[layout](np.zeros_like(A))
    outputs = pair.run([A, B], out={"product": out})
    assert outputs["product"] is out
    assert_array_equal(outputs, [A + B, A * B])


@pytest.mark.parametrize("foreign", [Bfloat16Foreign, LegacyBfloat16Foreign])
@pytest.mark.parametrize("layout", [np.array, np.asfortranarray])
def test_dlpacks_bfloat16(pair, foreign, layout):
    graph, x = Graph(), layout(A.astype(ml_dtypes.bfloat16))
    model = graph.model(graph.Neg(graph.input("x", A.shape, x.dtype)))
    module, references = tenon.compile(model), sys.getrefcount(x)
    assert_array_equal(module(foreign(x))[0], -x, strict=True)
    assert sys.getrefcount(x) == references
    assert_array_equal(module.sample_inputs([foreign(x)])["x"], x, strict=True)
    assert_array_equal(tenon.compile(model, constants={"x": foreign(x)})()[0], -x)
    with pytest.raises(tenon.InputError, match="must be float32, but is bfloat16"):
        pair(foreign(x), B)
    if foreign is Bfloat16Foreign:
        module.run([x.copy()], out=[foreign(x)])
        assert_array_equal(x, -A)
        with pytest.raises(tenon.InputError, match="read-only"):
            module.run([x], out=[foreign(read_only(x))])


def test_inputs_go_by_name_or_position(pair):
    for outputs in [
        pair(A, B),
        pair(A, b=B),
        pair({"b": B, "a": A}),
        pair.run((A, B)),
        pair.run(inputs=MappingProxyType({"b": B, "a": A})),
    ]:
        assert_array_equal(outputs, [A + B, A * B])


def test_outputs_are_a_list_that_also_goes_by_name(pair):
    total, product = outputs = pair(A, B)
    assert outputs["sum"] is total is outputs[0] and outputs["product"] is product is outputs[-1]
    assert "sum" in outputs and "a" not in outputs
    assert list(dict(outputs)) == [name for name, _ in outputs.items()] == ["sum", "product"]
    assert_array_equal(pickle.loads(pickle.dumps(outputs))["product"], product)
    with pytest.raises(KeyError, match=r"no output 'y'; the outputs are \['sum', 'product'\]"):
        outputs["y"]


def test_results_are_reused_only_when_asked(pair):
    first = pair(A, B)
    assert not np.shares_memory(pair(A, A)[0], first[0])
    assert pair.run([B, B], out=first)[1] is first[1]
    assert_array_equal(first, [B + B, B * B])


def test_a_run_may_overwrite_its_inputs(pair):
    a, b = A.copy(), B.copy()
    pair.run([a, b], out=[a, b])
    assert_array_equal([a, b], [A + B, A * B])


def test_shapes_pick_the_variant(pair):
    for rows in (5, 2, 5):
        assert_array_equal(pair(*np.ones((2, rows, 3), np.float32))[0], np.full((rows, 3), 2))


@pytest.mark.parametrize(
    ("inputs", "out", "message"),
    [
        ({"a": A, "c": B}, None, "the module has no input 'c'; its inputs are 'a', 'b'"),
        ({"a": A}, None, "input 'b' is missing; the module takes 'a', 'b'"),
        (A, None, "the module has 2 inputs ('a', 'b'), but got 1"),
        ([A, B.T], None, "shapes 'b' (3, 2); the module was compiled for:\n  'b' (2, 3)\n"),
        ([A, B.astype(float)], None, "but is float64; convert it with .astype('float32')"),
        ([A, None], None, "input 'b' must be an array of float32, but is a NoneType"),
        ([A, [[1], [2, 3]]], None, "input 'b' is a list that cannot be read as an array"),
        ([A, B], {"y": A}, "the module has no output 'y'; its outputs are 'sum', 'product'"),
        ([A, B], {"sum": read_only(A)}, "the array for output 'sum' is read-only"),
        ([A, B], {"sum": np.zeros((2, 3))}, "create it with dtype='float32'"),
        ([A, B], {"sum": A.T.copy()}, "output 'sum' must have shape (2, 3), but has (3, 2)"),
        ([A, B], {"sum": [0.0]}, "the array for output 'sum' is a list, not an array"),
        ([A, B], [A.copy()] * 2, "outputs 'sum' and 'product' overlap"),
    ],
)
def test_a_mistake_is_named(pair, inputs, out, message):
    with pytest.raises(tenon.InputError, match=re.escape(message)):
        pair.run(inputs, out)
    assert message in str(pair.run_async(inputs, out).exception())


def test_a_mistake_among_63_inputs_is_named_briefly():
    graph = Graph()
    names = [graph.input(f"past.{index}", ("n", 2)) for index in range(63)]
    module = tenon.compile(graph.model(names[0]), dims={"n": range(1, 9)})

    def message(rows, **changes):
        inputs = {name: np.zeros((rows, 2), np.float32) for name in names}
        inputs |= {name: np.zeros((size, 2), np.float32) for name, size in changes.items() if size}
        with pytest.raises(tenon.InputError) as error:
            module.run({name: inputs[name] for name in inputs if changes.get(name, True)})
        assert len(str(error.value)) < 600
        return str(error.value)

    assert message(4, **{"past.40": 9}).startswith(
        "no variant has the input shapes 'past.40' (9, 2); the module was compiled for:\n"
        "  'past.40' (4, 2)\n"
    )
    assert "shapes 'past.0' (4, 2), 'past.40' (5, 2); " in message(4, **{"past.40": 5})
    assert "'past.2' (9, 2) (60 more inputs differ); " in message(9)
    assert message(9).endswith("\n  and 2 more")
    assert "no input 'pest'; its inputs are 'past.0', " in message(4, pest=4)
    assert message(4, **{"past.40": None}).endswith("'past.7' and 55 more")


def test_an_input_given_twice_is_refused(pair):
    with pytest.raises(tenon.InputError, match="input 'a' is given twice"):
        pair(A, a=A)


def test_integers_keep_their_meaning(lookup_model, target):
    module = tenon.compile(lookup_model, target=target)
    assert_array_equal(module([7, 1])[0], [70, 10])
    assert_array_equal(module(np.array([7, 1], np.longlong))[0], [70, 10])
    for ids, message in [
        (np.array([7, 1], np.int32), "must be int64, but is int32; convert it"),
        ([7.5, 1], "must be int64, but is float64"),
        ([8, 1], "node 'embed': .*index"),
    ]:
        with pytest.raises(tenon.InputError, match=message):
            module(ids)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, ml_dtypes.bfloat16, np.float64])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_types_scalars_and_empty_arrays_pass_through(dtype, shape):
    graph = Graph()
    module = tenon.compile(graph.model(graph.Identity(graph.input("x", shape, dtype))))
    x = np.ones(shape, dtype)
    assert_array_equal(module(x[()])[0], x, strict=True)


def test_an_output_stays_on_the_device_for_the_next_run(pair_model, target):
    module = tenon.compile(pair_model, dims={"rows": 2}, target=target)
    state = A
    for _ in range(3):
        state, product = module.run([state, B], keep=["sum"])
    assert not isinstance(state, np.ndarray)
    assert (state.shape, state.dtype) == (A.shape, A.dtype)
    assert_array_equal(product, (A + 2 * B) * B)
    module.run_async([state, B], out={"sum": state}).result()
    assert_array_equal(state.numpy(), A + 4 * B)
    assert_array_equal(state, A + 4 * B)


def test_runs_leave_no_references_behind(pair):
    a = A.copy()

    def exercise():
        pair(a, a)["sum"]
        pair.run({"a": a, "b": a.tolist()}, out={"sum": a}, keep=["product"])
        pair.run_async([a, a]).result()
        pair.run_async([a, a.T]).exception()

    exercise()
    references, blocks = sys.getrefcount(a), sys.getallocatedblocks()
    for _ in range(2000):
        exercise()
    assert sys.getrefcount(a) == references
    assert sys.getallocatedblocks() < blocks + 1000
