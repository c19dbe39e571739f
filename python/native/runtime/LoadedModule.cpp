#include "python/native/runtime/LoadedModule.h"

#include "python/native/ForkBarrier.h"
#include "runtime/Error.h"

namespace tenon::python {

using namespace runtime;

Signature::Signature(const std::vector<TensorSpec> &specs, const char *role)
    : role(role), names(specs.size()) {
  for (const TensorSpec &spec : specs) {
    py::str name(spec.name);
    names[size()] = name;
    positions.attr("setdefault")(name, size());
    dtypes.push_back(dtypeOf(spec.type));
  }
}

size_t Signature::positionOf(py::handle name) const {
  if (PyObject *position = PyDict_GetItem(positions.ptr(), name.ptr()))
    return PyLong_AsSize_t(position);
  fail(TENON_BAD_INPUT, "the module has no ", role, " ", std::string(py::repr(name)), "; its ",
       role, "s are ", describeNames());
}

void Signature::checkCount(size_t count) const {
  if (count != size())
    fail(TENON_BAD_INPUT, "the module has ", size(), " ", role, size() == 1 ? " (" : "s (",
         describeNames(), "), but got ", count);
}

std::string Signature::describeNames() const {
  return py::str(py::module_::import("tenon.reports.text").attr("quoted")(names));
}

/// The bytes of a str or a path.
static std::string encodePath(py::handle path) {
  return py::bytes(py::module_::import("os").attr("fsencode")(path));
}

static std::shared_ptr<const ModuleFile> openFile(py::handle source) {
  if (py::isinstance<py::int_>(source))
    return ModuleFile::fromDescriptor(source.cast<int>());
  if (py::isinstance<py::bytes>(source))
    return ModuleFile::fromMemory(py::reinterpret_borrow<py::bytes>(source));
  return ModuleFile::fromPath(encodePath(source));
}

LoadedModule::LoadedModule(py::handle source, LoadOptions loadOptions, bool lazy)
    : file(openFile(source)), variants(chooseVariants(file->manifest)),
      inputs(variants.front()->inputs, "input"), outputs(variants.front()->outputs, "output"),
      options(std::move(loadOptions)) {
  if (!lazy)
    load();
}

void LoadedModule::load() {
  std::shared_ptr<Module> loaded;
  withoutGilOrForks([&] { loaded = std::make_shared<Module>(file, options); });
  if (!module) // another thread may have been faster
    module = std::move(loaded);
}

} // namespace tenon::python
