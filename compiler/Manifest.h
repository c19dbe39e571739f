// The parts of a module's manifest that every back end shares. docs/formats.md defines them.
#pragma once

#include "ir/Ops.h"
#include "ir/target/Target.h"

#include "llvm/Support/JSON.h"

#include <map>

namespace tenon {

/// All but the variants.
llvm::json::Object describeModule(ArrayRef<Target> targets);

/// A lowered function, with an entry in "kernels" for each of its kernels.
llvm::json::Object describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims);

} // namespace tenon
