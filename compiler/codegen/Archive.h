// Writes a model as a static library.
#pragma once

#include "compiler/codegen/ModuleFile.h"
#include "ir/target/Target.h"

namespace tenon {

/// An archive of `objects`, and of one more that defines `<prefix>_weights`.
Error writeArchive(int descriptor, llvm::ArrayRef<std::string> objects, const Target &target,
                   llvm::StringRef prefix, llvm::ArrayRef<WeightSpan> weights);

} // namespace tenon
