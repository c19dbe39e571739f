// The sizes of a run that has succeeded. If no data had a say in them, a run with the same shapes
// asks for the same memory, and this answers without checking or growing anything.
#pragma once

#include "runtime/Run.h"
#include "runtime/cpu/Workspace.h"

namespace tenon::runtime {

class SettledSizes : public TenonMemory {
public:
  /// `results` is where each run's outputs have their addresses.
  SettledSizes(const Variant &variant, const Workspace &workspace, void *const *results);

  void take(const Run &run);

  std::vector<TensorSpec> inputs, outputs; ///< only their types, shapes and bytes count
  std::vector<const int64_t *> shapes;     ///< of the inputs

private:
  const Workspace &workspace;
  void *const *results;
};

} // namespace tenon::runtime
