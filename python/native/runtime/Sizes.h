// What follows from the shapes of a run's inputs. Working it out takes as long as a small model's
// run, so a module remembers the last few.
#pragma once

#include "runtime/Module.h"

namespace tenon::python {

struct Sizes {
  Sizes(const runtime::Module &module, runtime::Tensors given, runtime::State *state = nullptr);

  const runtime::Variant &variant;
  /// The variant's, with the real shapes and bytes. An output stays open if its size is from data.
  std::vector<runtime::TensorSpec> inputs, outputs;
  /// The run should keep the GIL: releasing and retaking it would take as long.
  bool isTiny;
};

class RecentSizes {
public:
  /// Fails as a run would, unless the inputs' shapes suit the module.
  std::shared_ptr<const Sizes> find(const runtime::Module &module, runtime::Tensors inputs);

private:
  std::array<std::shared_ptr<const Sizes>, 8> recent; ///< the newest first
};

} // namespace tenon::python
