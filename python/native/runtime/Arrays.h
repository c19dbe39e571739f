// Turns what callers pass into tensors that a module can use.
#pragma once

#include "python/native/runtime/Bindings.h"
#include "runtime/OwnedOutput.h"

#include <pybind11/numpy.h>

namespace tenon::python {

py::dtype dtypeOf(const runtime::ElementType &type);

/// An output that stayed on the device.
struct DeviceArray {
  std::unique_ptr<runtime::Buffer> buffer;
  runtime::ElementType type;
  std::vector<int64_t> shape;
};

/// A tensor, and the object that keeps its elements alive.
struct HeldTensor {
  TenonTensor tensor;
  py::object owner;
};

/// Expects a row-major array of the right type.
HeldTensor hold(py::array array, const runtime::TensorSpec &spec);

/// Copies the elements only if they are not row-major and in this machine's byte order. An array of
/// another type is refused; lists and numbers, which have no type, are converted.
HeldTensor holdInput(py::handle object, const runtime::TensorSpec &spec, const py::dtype &dtype);

/// Memory that a caller gave for an output. If a run cannot write to it directly, `owner` is a new
/// array and `destination` is set to where its elements must go afterwards.
HeldTensor holdOutput(py::handle object, const runtime::TensorSpec &spec, const py::dtype &dtype,
                      py::object &destination);

HeldTensor allocateOnHost(const runtime::TensorSpec &spec, runtime::Shape shape,
                          const py::dtype &dtype);
HeldTensor allocateOnDevice(const runtime::TensorSpec &spec, const runtime::Program &program);

/// An array, or a DeviceArray, that takes over the output's memory.
py::object adopt(runtime::OwnedOutput output, const runtime::TensorSpec &spec,
                 const py::dtype &dtype);

} // namespace tenon::python
