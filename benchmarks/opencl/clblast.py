"""CLBlast's SGEMM, through ctypes."""

import ctypes
from ctypes import byref, c_float, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np

from benchmarks.environments import Unavailable
from tenon.tensors.arrays import Array

ALL_DEVICES, READ_WRITE_COPY = c_uint64(0xFFFFFFFF), c_uint64(1 | 1 << 5)
DEVICE_NAME, ROW_MAJOR, NOT_TRANSPOSED = 0x102B, 101, 111
ZERO = c_size_t(0)


def library(name: str, package: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise Unavailable(f"{name} is missing; on Debian, it is in {package}") from None


def call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise Unavailable(f"{function.__name__} failed with status {status}")


def create(function: Any, *arguments: Any) -> c_void_p:
    function.restype = c_void_p
    if not (handle := function(*arguments, None)):
        raise Unavailable(f"{function.__name__} failed")
    return c_void_p(handle)


def listed(function: Any, *arguments: Any) -> list[c_void_p]:
    """Platforms, or a platform's devices. An error gives none."""
    handles, count = (c_void_p * 64)(), c_uint()
    function(*arguments, len(handles), handles, byref(count))
    return [c_void_p(handle) for handle in handles[: count.value]]


def device_named(cl: ctypes.CDLL, name: str) -> c_void_p:
    for platform in listed(cl.clGetPlatformIDs):
        for device in listed(cl.clGetDeviceIDs, platform, ALL_DEVICES):
            text = ctypes.create_string_buffer(1024)
            cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(text)), text, None)
            if text.value.decode(errors="replace").rstrip() == name:
                return device
    raise Unavailable(f"the OpenCL loader has no device '{name}'")


def bytes_of(array: Array) -> tuple[c_size_t, c_void_p]:
    return c_size_t(array.nbytes), c_void_p(array.ctypes.data)


class Sgemm:
    """The product of two row-major matrices, which stay on the device."""

    def __init__(self, device_name: str, left: Array, right: Array) -> None:
        self._sgemm = library("libclblast.so.1", "libclblast1").CLBlastSgemm
        self._cl = cl = library("libOpenCL.so.1", "ocl-icd-libopencl1")
        device = device_named(cl, device_name)
        context = create(cl.clCreateContext, None, 1, byref(device), None, None)
        self._queue = create(cl.clCreateCommandQueue, context, device, c_uint64(0))
        self._result = np.zeros((len(left), right.shape[1]), np.float32)
        a, b, self._c = (
            create(cl.clCreateBuffer, context, READ_WRITE_COPY, *bytes_of(array))
            for array in (left, right, self._result)
        )
        m, n, k = map(c_size_t, (*self._result.shape, len(right)))
        form = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, m, n, k
        self._arguments = *form, c_float(1), a, ZERO, k, b, ZERO, n, c_float(0), self._c, ZERO, n

    def run(self) -> None:
        call(self._sgemm, *self._arguments, byref(self._queue), None)
        call(self._cl.clFinish, self._queue)

    def result(self) -> Array:
        where = self._queue, self._c, True, ZERO
        call(self._cl.clEnqueueReadBuffer, *where, *bytes_of(self._result), 0, None, None)
        return self._result
