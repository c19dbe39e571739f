// tenon._runtime.Module. It uses Python's C API directly, which makes `module(x)` a fast call.
#include "python/native/runtime/Call.h"
#include "runtime/system/Descriptor.h"

#include <structmember.h>

namespace tenon::python {
namespace {

struct ModuleObject {
  PyObject_HEAD vectorcallfunc vectorcall;
  LoadedModule *loaded; ///< owned; null before __init__
};

PyTypeObject *moduleType;

PyObject *call(PyObject *self, PyObject *const *arguments, size_t flaggedCount, PyObject *names) {
  return guard([&] {
    return Call(LoadedModule::of(self), arguments, PyVectorcall_NARGS(flaggedCount), names).run();
  });
}

py::object run(py::handle self, const RunArguments &arguments) {
  return Call(LoadedModule::of(self), arguments).run();
}

/// Makes a method of `run`, or of `submit`.
template <auto function>
PyObject *withTensors(PyObject *self, PyObject *arguments, PyObject *named) {
  static const char *names[] = {"inputs", "out", "keep", "seed", "state", nullptr};
  PyObject *inputs, *out = Py_None, *keep = Py_None, *seed = Py_None, *state = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, named, "O|OO$OO", const_cast<char **>(names), &inputs,
                                   &out, &keep, &seed, &state))
    return nullptr;
  return guard([&] { return function(self, {inputs, out, keep, seed, state}); });
}

PyObject *create(PyTypeObject *type, PyObject *, PyObject *) {
  // Before Python 3.12, a class written in Python does not inherit this flag.
  if (type->tp_call == PyVectorcall_Call)
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  PyObject *self = type->tp_alloc(type, 0);
  if (self)
    reinterpret_cast<ModuleObject *>(self)->vectorcall = call;
  return self;
}

void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  delete reinterpret_cast<ModuleObject *>(self)->loaded;
  type->tp_free(self);
  Py_DECREF(type);
}

LoadedModule *&loadedOf(py::handle self) {
  if (!PyObject_TypeCheck(self.ptr(), moduleType))
    throw py::type_error("expected a tenon.Module");
  return reinterpret_cast<ModuleObject *>(self.ptr())->loaded;
}

void initialize(py::handle self, py::handle source, int threads, std::string device, bool lazy,
                py::handle seed) {
  auto loaded = std::make_unique<LoadedModule>(
      source,
      runtime::LoadOptions{.threads = threads, .device = std::move(device), .seed = toSeed(seed)},
      lazy);
  if (loadedOf(self))
    throw py::type_error("a module is loaded only once");
  loadedOf(self) = loaded.release();
}

void writeTo(py::handle self, int descriptor, const std::string &name) {
  const runtime::ModuleFile &file = *LoadedModule::of(self).file;
  withoutGil([&] { runtime::Descriptor::duplicate(descriptor).write(file.bytes(), 0, name); });
}

void checkWeights(py::handle self) {
  const runtime::ModuleFile &file = *LoadedModule::of(self).file;
  withoutGil([&] { file.checkWeights(); });
}

py::list listVariants(py::handle self) {
  py::list indices;
  for (const runtime::Variant *variant : LoadedModule::of(self).variants)
    indices.append(variant->index);
  return indices;
}

std::string deviceName(py::handle self) {
  LoadedModule &loaded = LoadedModule::of(self);
  return loaded.file->manifest.device == "cpu" ? "cpu" : loaded.runnable()->program().deviceName();
}

py::object createType() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(ModuleObject, vectorcall), READONLY}, {}};
  static PyMethodDef methods[] = {
      {"run", _PyCFunction_CAST(withTensors<run>), METH_VARARGS | METH_KEYWORDS,
       "run($self, inputs, out=None, keep=(), *, seed=None, state=None)\n--\n\n"
       "Runs on inputs by name or position. Outputs named in `keep` stay on the device."},
      {"run_async", _PyCFunction_CAST(withTensors<submit>), METH_VARARGS | METH_KEYWORDS,
       "run_async($self, inputs, out=None, keep=(), *, seed=None, state=None)\n--\n\n"
       "Like `run`, but returns a future at once. Leave the arrays alone until that is done."},
      {}};
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void *>(create)},
                                {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)},
                                {Py_tp_call, reinterpret_cast<void *>(PyVectorcall_Call)},
                                {Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec{"tenon._runtime.Module", sizeof(ModuleObject), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_VECTORCALL,
                          slots};
  return checked(PyType_FromSpec(&spec));
}

} // namespace

LoadedModule &LoadedModule::of(py::handle object) {
  LoadedModule *loaded = loadedOf(object);
  if (!loaded)
    throw py::type_error("the module was never loaded");
  return *loaded;
}

py::object bindModule(py::module_ &extension) {
  py::object type = createType();
  moduleType = reinterpret_cast<PyTypeObject *>(type.inc_ref().ptr());
  extension.attr("Module") = type;

  addMethod(type, "__init__", initialize, py::arg("source"), py::arg("threads") = 0,
            py::arg("device") = "", py::arg("lazy") = false, py::arg("seed") = py::none());
  addMethod(type, "_write", writeTo);
  addMethod(type, "_check_weights", checkWeights);
  addMethod(type, "_variants", listVariants);
  addMethod(type, "_manifest",
            [](py::handle self) { return LoadedModule::of(self).file->manifestJson; });
  addMethod(type, "_bytes",
            [](py::handle self) { return py::bytes(LoadedModule::of(self).file->bytes()); });

  py::handle property = reinterpret_cast<PyObject *>(&PyProperty_Type);
  type.attr("threads") =
      property(py::cpp_function([](py::handle self) { return LoadedModule::of(self).threads(); }));
  type.attr("device") = property(py::cpp_function(deviceName));
  return type;
}

} // namespace tenon::python
