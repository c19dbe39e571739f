// Judges a candidate's outputs against those of the default.
#pragma once

#include "autotune/tasks/Sizes.h"

namespace tenon::autotune {

struct Output {
  StringRef bytes;
  const Layout &layout;
};

/// How a kernel's results differ, or nothing if they agree to within reordered arithmetic. The
/// layouts are those of the first result.
std::optional<std::string> compareKernel(Operation *kernel, ArrayRef<Sizes> sizes, Output expected,
                                         Output found);

/// The same for the float outputs of a whole model, through which differences grow. It stops
/// at an output whose size comes from data, unless that is the only one.
std::optional<std::string> compareModel(FuncOp function, ArrayRef<Sizes> sizes, StringRef expected,
                                        StringRef found, bool storesHalves);

} // namespace tenon::autotune
