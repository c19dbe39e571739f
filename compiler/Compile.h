// The whole way from a model to a module.
#pragma once

#include "compiler/Options.h"
#include "ir/Error.h"

namespace tenon {

/// Writes the module to `descriptor`, an empty file that can seek. The same arguments give the
/// same bytes.
Error compile(const ModelSource &model, const CompileOptions &options, int descriptor);

} // namespace tenon
