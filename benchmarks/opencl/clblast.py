"""CLBlast's SGEMM on the first OpenCL device, as an engine for a model of one MatMul."""

import ctypes
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.engines import Engine, Run
from tenon import TenonError
from tenon.comparison.subject import serve
from tenon.tensors.arrays import Array

ALL_DEVICES, READ_WRITE_COPY = c_uint64(0xFFFFFFFF), c_uint64(1 | 1 << 5)
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def library(name: str, package: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise TenonError(f"{name} is missing; on Debian, install {package}") from None


def call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise TenonError(f"{function.__name__} failed with status {status}")


def create(function: Any, *arguments: Any) -> c_void_p:
    function.restype = c_void_p
    if not (handle := function(*arguments, None)):
        raise TenonError(f"{function.__name__} failed")
    return c_void_p(handle)


class ClBlast(Engine):
    def load(self, path: str, threads: int, inputs: dict[str, Array]) -> Run:
        cl = library("libOpenCL.so.1", "ocl-icd-libopencl1")
        sgemm = library("libclblast.so.1", "libclblast1").CLBlastSgemm
        platform, device = c_void_p(), c_void_p()
        call(cl.clGetPlatformIDs, 1, byref(platform), None)
        call(cl.clGetDeviceIDs, platform, ALL_DEVICES, 1, byref(device), None)
        context = create(cl.clCreateContext, None, 1, byref(device), None, None)
        queue = create(cl.clCreateCommandQueue, context, device, c_uint64(0))

        (left,) = inputs.values()
        right = numpy_helper.to_array(onnx.load(path).graph.initializer[0])
        result = np.zeros((len(left), right.shape[1]), np.float32)
        m, n, k, zero = map(c_size_t, (*result.shape, len(right), 0))

        def bytes_of(array: Array) -> tuple[c_size_t, c_void_p]:
            return c_size_t(array.nbytes), c_void_p(array.ctypes.data)

        a, b, c = (
            create(cl.clCreateBuffer, context, READ_WRITE_COPY, *bytes_of(array))
            for array in (left, right, result)
        )
        form = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, m, n, k
        operands = c_float(1), a, zero, k, b, zero, n, c_float(0), c, zero, n

        def run() -> list[Array]:
            """Like a run of a module: the input goes up and the result comes back."""
            call(cl.clEnqueueWriteBuffer, queue, a, 0, zero, *bytes_of(left), 0, None, None)
            call(sgemm, *form, *operands, byref(queue), None)
            call(cl.clEnqueueReadBuffer, queue, c, 1, zero, *bytes_of(result), 0, None, None)
            return [result]

        return run


if __name__ == "__main__":
    serve(ClBlast())
