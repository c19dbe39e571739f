#include "python/native/runtime/Outputs.h"

namespace tenon::python {
namespace {

struct OutputsObject {
  PyListObject list;
  PyObject *names; ///< null if Python code made the list
};

PyTypeObject *outputsType;

py::tuple namesOf(py::handle self) {
  PyObject *names = reinterpret_cast<OutputsObject *>(self.ptr())->names;
  return names ? py::reinterpret_borrow<py::tuple>(names) : py::tuple();
}

PyObject *subscript(PyObject *self, PyObject *key) {
  if (!PyUnicode_Check(key))
    return PyList_Type.tp_as_mapping->mp_subscript(self, key);
  return guard([&] {
    py::tuple names = namesOf(self);
    if (!names.contains(py::handle(key)))
      throw py::key_error(py::str("there is no output {!r}; the outputs are {}")
                              .format(py::handle(key), py::list(names)));
    return checked(PySequence_GetItem(self, PySequence_Index(names.ptr(), key)));
  });
}

int contains(PyObject *self, PyObject *item) {
  return PyUnicode_Check(item) ? PySequence_Contains(namesOf(self).ptr(), item)
                               : PyList_Type.tp_as_sequence->sq_contains(self, item);
}

void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  Py_CLEAR(reinterpret_cast<OutputsObject *>(self)->names);
  PyList_Type.tp_dealloc(self);
  Py_DECREF(type);
}

OutputsObject &checkedOutputs(py::handle self) {
  if (!PyObject_TypeCheck(self.ptr(), outputsType))
    throw py::type_error("expected the outputs of a run");
  return *reinterpret_cast<OutputsObject *>(self.ptr());
}

py::list keys(py::handle self) {
  checkedOutputs(self);
  return namesOf(self);
}

} // namespace

py::object createOutputs(py::handle names) {
  py::object outputs = checked(outputsType->tp_alloc(outputsType, 0));
  auto &object = *reinterpret_cast<OutputsObject *>(outputs.ptr());
  object.names = names.inc_ref().ptr();
  for (Py_ssize_t count = PyTuple_GET_SIZE(names.ptr()); count > 0; --count)
    if (PyList_Append(outputs.ptr(), Py_None) != 0)
      throw py::error_already_set();
  return outputs;
}

void bindOutputs(py::module_ &extension) {
  static PyType_Slot slots[] = {
      {Py_tp_doc, const_cast<char *>("A run's results, by position or by name.")},
      {Py_mp_subscript, reinterpret_cast<void *>(subscript)},
      {Py_sq_contains, reinterpret_cast<void *>(contains)},
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
      {}};
  static PyType_Spec spec{"tenon._runtime.Outputs", sizeof(OutputsObject), 0, Py_TPFLAGS_DEFAULT,
                          slots};
  py::object type =
      checked(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject *>(&PyList_Type)));
  outputsType = reinterpret_cast<PyTypeObject *>(type.inc_ref().ptr());
  extension.attr("Outputs") = type;

  addMethod(type, "keys", keys);
  addMethod(type, "items", [](py::handle self) {
    return py::list(py::module_::import("builtins").attr("zip")(keys(self), self));
  });
  addMethod(type, "__reduce__", [](py::handle self) {
    return py::make_tuple(py::type::handle_of(self),
                          py::make_tuple(checked(PySequence_List(self.ptr()))),
                          py::tuple(keys(self)));
  });
  addMethod(type, "__setstate__", [](py::handle self, py::tuple names) {
    Py_XSETREF(checkedOutputs(self).names, names.release().ptr());
  });
}

} // namespace tenon::python
