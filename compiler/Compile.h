// The whole way from a model to a module.
#pragma once

#include "compiler/Options.h"
#include "ir/support/Error.h"

namespace tenon {

/// Writes the module to `descriptor`, an empty file that can seek. The same arguments give the
/// same bytes.
Error compile(const ModelSource &model, const CompileOptions &options, int descriptor);

/// Writes a static library whose symbols start with `prefix`, a C identifier. Gives the manifest
/// that a module would hold, as JSON.
Expected<std::string> compileArchive(const ModelSource &model, const CompileOptions &options,
                                     std::string prefix, int descriptor);

} // namespace tenon
