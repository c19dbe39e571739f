#include "python/native/runtime/Arrays.h"

#include "python/native/runtime/Dlpack.h"
#include "runtime/Error.h"

namespace tenon::python {

using namespace runtime;

namespace {

py::module_ numpy() { return py::module_::import("numpy"); }

HeldTensor holdDeviceArray(py::handle object) {
  const auto &array = object.cast<const DeviceArray &>();
  TenonTensor tensor{nullptr, array.type.code, static_cast<int32_t>(array.shape.size()),
                     array.shape.data(), array.buffer.get()};
  return {tensor, py::reinterpret_borrow<py::object>(object)};
}

bool isRowMajor(const py::array &array) { return array.flags() & py::array::c_style; }

std::string typeNameOf(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

/// Reports why NumPy could not take `object` as the caller's fault.
template <typename Convert>
py::array convert(py::handle object, std::string_view what, Convert conversion) {
  try {
    return conversion();
  } catch (py::error_already_set &error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError))
      throw;
    fail(TENON_BAD_INPUT, what, " is a ", typeNameOf(object),
         " that cannot be read as an array: ", std::string(py::str(error.value())));
  }
}

/// Shares the object's memory where it can.
py::array viewAsArray(py::handle object, std::string_view what) {
  if (py::isinstance<py::array>(object))
    return py::reinterpret_borrow<py::array>(object);
  return convert(object, what, [&] {
    return py::hasattr(object, "__dlpack__") ? fromDlpack(object)
                                             : py::array(numpy().attr("asarray")(object));
  });
}

bool isUntyped(py::handle object) {
  PyObject *pointer = object.ptr();
  return PyList_Check(pointer) || PyTuple_Check(pointer) || PyLong_Check(pointer) ||
         PyFloat_CheckExact(pointer);
}

/// Whether NumPy's kind `from` converts to `to` safely: booleans, then integers, then floats.
bool fitsKind(char from, char to) {
  auto rank = [](char kind) { return kind == 'b' ? 0 : kind == 'i' || kind == 'u' ? 1 : 2; };
  return std::string_view("biuf").find(from) != std::string_view::npos && rank(from) <= rank(to);
}

void checkType(py::handle object, const py::array &array, const py::dtype &dtype,
               const TensorSpec &spec, std::string_view what, std::string_view fix) {
  py::dtype found = array.dtype();
  if (found.kind() == 'O')
    fail(TENON_BAD_INPUT, what, " must be an array of ", spec.type.name, ", but is ",
         py::isinstance<py::array>(object) ? "one of Python objects" : "a " + typeNameOf(object));
  if (!found.attr("newbyteorder")("=").equal(dtype))
    fail(TENON_BAD_INPUT, what, " must be ", spec.type.name, ", but is ",
         std::string(py::str(found.attr("name"))), "; ", fix);
}

py::array convertInput(py::handle object, const TensorSpec &spec, const py::dtype &dtype) {
  std::string what = concat("input ", quote(spec.name));
  py::array array = viewAsArray(object, what);
  if (isUntyped(object) && (array.size() == 0 || fitsKind(array.dtype().kind(), dtype.kind())))
    return convert(object, what,
                   [&] { return numpy().attr("array")(object, dtype, py::arg("order") = "C"); });
  checkType(object, array, dtype, spec, what,
            concat("convert it with .astype(", quote(spec.type.name), ")"));
  return numpy().attr("asarray")(array, dtype, "C");
}

py::array copyToHost(const DeviceArray &array) {
  py::array host(dtypeOf(array.type), array.shape);
  void *data = host.mutable_data();
  withoutGil([&] { array.buffer->read(data, array.buffer->bytes); });
  return host;
}

py::tuple shapeTuple(const DeviceArray &array) {
  py::list extents;
  for (int64_t extent : array.shape)
    extents.append(extent);
  return extents;
}

} // namespace

py::dtype dtypeOf(const ElementType &type) {
  if (type.code != TENON_BFLOAT16)
    return py::dtype(std::string(type.name));
  py::object package = py::module_::import("tenon.process").attr("import_lazily")("ml_dtypes");
  return py::dtype::from_args(package.attr("bfloat16"));
}

HeldTensor hold(py::array array, const TensorSpec &spec) {
  return {{const_cast<void *>(array.data()), spec.type.code, static_cast<int32_t>(array.ndim()),
           array.shape()},
          std::move(array)};
}

HeldTensor holdInput(py::handle object, const TensorSpec &spec, const py::dtype &dtype) {
  if (py::isinstance<py::array>(object)) [[likely]] {
    auto array = py::reinterpret_borrow<py::array>(object);
    if (array.dtype().is(dtype) && isRowMajor(array)) [[likely]]
      return hold(std::move(array), spec);
  } else if (py::isinstance<DeviceArray>(object)) {
    return holdDeviceArray(object);
  }
  return hold(convertInput(object, spec, dtype), spec);
}

HeldTensor holdOutput(py::handle object, const TensorSpec &spec, const py::dtype &dtype,
                      py::object &destination) {
  if (py::isinstance<py::array>(object)) [[likely]] {
    auto array = py::reinterpret_borrow<py::array>(object);
    if (array.dtype().is(dtype) && isRowMajor(array) && array.writeable()) [[likely]]
      return hold(std::move(array), spec);
  } else if (py::isinstance<DeviceArray>(object)) {
    return holdDeviceArray(object);
  }

  std::string what = concat("the array for output ", quote(spec.name));
  if (!py::hasattr(object, "__dlpack__"))
    fail(TENON_BAD_INPUT, what, " is a ", typeNameOf(object), ", not an array");
  py::array array = viewAsArray(object, what);
  checkType(object, array, dtype, spec, what,
            concat("create it with dtype=", quote(spec.type.name)));
  if (!array.writeable())
    fail(TENON_BAD_INPUT, what, " is read-only");
  HeldTensor given = hold(array, spec);
  // The run reports a wrong shape.
  if ((isRowMajor(array) && array.dtype().equal(dtype)) || !spec.admits(given.tensor))
    return given;
  destination = std::move(array);
  return allocateOnHost(spec, shapeOf(given.tensor), dtype);
}

HeldTensor allocateOnHost(const TensorSpec &spec, Shape shape, const py::dtype &dtype) {
  // pybind11's constructor would copy the shape, and compute strides, on the heap.
  auto &api = py::detail::npy_api::get();
  PyObject *array = api.PyArray_NewFromDescr_(api.PyArray_Type_, dtype.inc_ref().ptr(),
                                              static_cast<int>(shape.size()), shape.data(), nullptr,
                                              nullptr, 0, nullptr);
  return hold(py::reinterpret_steal<py::array>(checked(array).release()), spec);
}

HeldTensor allocateOnDevice(const TensorSpec &spec, const Program &program) {
  if (!program.memory())
    MemoryBudget().claim(spec.bytes, spec.name);
  return holdDeviceArray(
      py::cast(DeviceArray{program.createBuffer(spec.bytes), spec.type, spec.shape}));
}

py::object adopt(OwnedOutput output, const TensorSpec &spec, const py::dtype &dtype) {
  if (output.buffer)
    return py::cast(DeviceArray{std::move(output.buffer), spec.type, std::move(output.shape)});
  py::capsule owner(output.data.get(), [](void *data) { OwnedOutput::Free()(data); });
  return py::array(dtype, output.shape, output.data.release(), owner);
}

void bindDeviceArray(py::module_ &extension) {
  py::class_<DeviceArray>(extension, "DeviceArray", py::module_local(),
                          "An output that stayed on the device.")
      .def_property_readonly("shape", shapeTuple)
      .def_property_readonly("dtype", [](const DeviceArray &array) { return dtypeOf(array.type); })
      .def("numpy", copyToHost, "Copies the elements to the host.")
      .def(
          "__array__",
          [](const DeviceArray &array, py::handle dtype, py::handle copy) {
            if (copy.ptr() == Py_False)
              throw py::value_error("an array on a device can only be read through a copy");
            return numpy().attr("asarray")(copyToHost(array), dtype);
          },
          py::arg("dtype") = py::none(), py::arg("copy") = py::none())
      .def("__repr__", [](const DeviceArray &array) {
        return concat("DeviceArray(shape=", describe(array.shape), ", dtype=", array.type.name,
                      ")");
      });
}

} // namespace tenon::python
