#include "python/native/runtime/Dlpack.h"

#include "python/native/runtime/Arrays.h"

#include <dlpack/dlpack.h>

namespace tenon::python {
namespace {

/// DLPack 1's DLManagedTensorVersioned, which older headers lack.
struct VersionedTensor {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  DLTensor tensor;
};

constexpr uint64_t readOnlyFlag = 1;

py::object exportCapsule(py::handle tensor) {
  try {
    return tensor.attr("__dlpack__")(py::arg("max_version") = py::make_tuple(1, 0));
  } catch (py::error_already_set &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
  }
  return tensor.attr("__dlpack__")(); // a producer from before DLPack 1
}

template <typename Content>
const Content *contentOf(py::handle capsule, const char *name) {
  if (!PyCapsule_IsValid(capsule.ptr(), name))
    return nullptr;
  return static_cast<const Content *>(PyCapsule_GetPointer(capsule.ptr(), name));
}

bool isBfloat16OnHost(const DLTensor &tensor) {
  DLDeviceType device = tensor.device.device_type;
  return (device == kDLCPU || device == kDLCUDAHost) && tensor.dtype.code == kDLBfloat &&
         tensor.dtype.bits == 16 && tensor.dtype.lanes == 1;
}

/// The array keeps `capsule`, which is left unconsumed so that it frees the tensor when it goes.
py::array viewBfloat16(const DLTensor &tensor, py::handle capsule, bool writable) {
  py::dtype dtype = dtypeOf(*runtime::findType(TENON_BFLOAT16));
  std::vector<py::ssize_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  std::vector<py::ssize_t> strides; // none means row-major
  for (int axis = 0; tensor.strides && axis < tensor.ndim; ++axis)
    strides.push_back(tensor.strides[axis] * dtype.itemsize());
  py::array array(dtype, shape, strides, static_cast<char *>(tensor.data) + tensor.byte_offset,
                  capsule);
  if (!writable)
    array.attr("setflags")(py::arg("write") = false);
  return array;
}

std::optional<py::array> readIfBfloat16(py::handle tensor) {
  py::object capsule = exportCapsule(tensor);
  const auto *versioned = contentOf<VersionedTensor>(capsule, "dltensor_versioned");
  if (versioned && versioned->major == 1 && isBfloat16OnHost(versioned->tensor))
    return viewBfloat16(versioned->tensor, capsule, !(versioned->flags & readOnlyFlag));
  // The legacy struct cannot say whether writing is allowed, so it is read-only, as in NumPy.
  const auto *legacy = contentOf<DLManagedTensor>(capsule, "dltensor");
  if (legacy && isBfloat16OnHost(legacy->dl_tensor))
    return viewBfloat16(legacy->dl_tensor, capsule, false);
  return std::nullopt;
}

} // namespace

py::array fromDlpack(py::handle tensor) {
  try {
    return py::module_::import("numpy").attr("from_dlpack")(tensor);
  } catch (py::error_already_set &refusal) {
    // NumPy's error for a type that it lacks depends on its version.
    if (refusal.matches(PyExc_RuntimeError) || refusal.matches(PyExc_BufferError))
      if (std::optional<py::array> array = readIfBfloat16(tensor))
        return *array;
    throw;
  }
}

} // namespace tenon::python
