// The tensors of one run from Python, and the objects that hold them.
#pragma once

#include "python/native/runtime/LoadedModule.h"

namespace tenon::python {

class Call {
public:
  /// As `run` takes them: `inputs` and `out` are mappings, sequences or lone arrays, and `keep`
  /// names outputs. `out` and `keep` may be None.
  Call(LoadedModule &loaded, py::handle inputs, py::handle out = py::none(),
       py::handle keep = py::none());
  /// As a vectorcall passes them: the values of the `names`, which may be null, follow the others.
  Call(LoadedModule &loaded, PyObject *const *arguments, size_t positional, PyObject *names);

  runtime::Tensors inputs() const { return runtime::Tensors(tensors).first(inputCount); }
  runtime::Tensors outputs() const { return runtime::Tensors(tensors).subspan(inputCount); }

  /// Runs on this thread, and returns finish().
  py::object run();
  /// The outputs, once a run is over.
  py::object finish();

  const std::shared_ptr<runtime::Module> &module() const { return runnable; }

private:
  explicit Call(LoadedModule &loaded);
  void bind(LoadedModule &loaded, py::handle keep);
  void bindOutput(size_t index, LoadedModule &loaded, bool onDevice);

  std::shared_ptr<runtime::Module> runnable;
  size_t inputCount;
  const runtime::Variant *variant = nullptr;
  std::vector<py::object> objects; ///< inputs, then outputs: first as given, then their owners
  std::vector<TenonTensor> tensors;
  std::vector<std::pair<py::object, py::object>> copies; ///< to and from, after the run
  py::object results;
};

} // namespace tenon::python
