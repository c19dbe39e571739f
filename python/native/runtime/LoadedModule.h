// What lies behind a tenon.Module. The GIL guards it.
#pragma once

#include "python/native/runtime/Recycler.h"
#include "python/native/runtime/Sizes.h"
#include "runtime/cpu/CpuProgram.h"

namespace tenon::python {

/// A module's inputs or its outputs, as Python objects.
struct Signature {
  Signature(const std::vector<runtime::TensorSpec> &specs, const char *role);

  size_t size() const { return dtypes.size(); }
  /// The error lists the names that there are.
  size_t positionOf(py::handle name) const;
  /// Fails unless there are `count` of them.
  void checkCount(size_t count) const;
  /// The first few names, for an error.
  std::string describeNames() const;

  const char *role; ///< "input" or "output"
  py::tuple names;
  py::dict positions;
  std::vector<py::dtype> dtypes;
};

class LoadedModule {
public:
  /// With `lazy`, no code is loaded before runnable() is called.
  LoadedModule(py::handle source, runtime::LoadOptions options, bool lazy);

  /// That of a tenon._runtime.Module.
  static LoadedModule &of(py::handle object);

  const std::shared_ptr<runtime::Module> &runnable() {
    if (!module) [[unlikely]]
      load();
    return module;
  }

  const std::shared_ptr<const runtime::ModuleFile> file;
  const std::vector<const runtime::Variant *> variants;
  const Signature inputs, outputs;
  std::vector<Recycler> recyclers{outputs.size()};
  RecentSizes recentSizes;

  int threads() const { return runtime::threadsFor(file->manifest, options); }

private:
  void load();

  runtime::LoadOptions options;
  std::shared_ptr<runtime::Module> module;
};

} // namespace tenon::python
