"""The types of elements, and that of an operation on two."""

from typing import Any

import numpy as np
import onnx

from tenon.te.places import mistake

DType = np.dtype[Any]

BOOL, INT32, INT64, FLOAT32 = map(np.dtype, ("bool", "int32", "int64", "float32"))
_BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
_FLOATS = (np.dtype("float16"), _BFLOAT16, FLOAT32, np.dtype("float64"))


def checked_dtype(given: Any) -> DType:
    try:
        dtype: DType = np.dtype(given)
    except TypeError:
        raise mistake(f"{given!r} is not a type of element, such as 'float32'") from None
    if given is None or not (dtype.kind in "biu" or is_float(dtype)):
        raise mistake(f"elements are floats, integers or bool, not {given!r}")
    return dtype


def is_float(dtype: DType) -> bool:
    return dtype in _FLOATS


def promoted(a: DType, b: DType) -> DType:
    """As in NumPy, except that a float keeps its width when it meets an integer."""
    if is_float(a) != is_float(b):
        return a if is_float(a) else b
    if a != b and a.itemsize == b.itemsize and is_float(a):
        return FLOAT32
    if is_float(a):
        return a if a.itemsize >= b.itemsize else b
    return np.promote_types(a, b)


def with_number(dtype: DType, number: float) -> DType:
    """A Python number takes the type of the other operand, if that is of its kind or above."""
    if isinstance(number, float):
        return dtype if is_float(dtype) else FLOAT32
    return INT64 if dtype == BOOL and not isinstance(number, bool) else dtype


def onnx_type(dtype: DType) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(dtype))
