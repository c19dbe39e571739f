// From LLVM IR to machine code.
#pragma once

#include "compiler/codegen/Architecture.h"
#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace llvm {
class Module;
} // namespace llvm

namespace tenon {

bool isKnownCpu(StringRef arch, StringRef cpu);

void setTarget(llvm::Module &module, const Target &target);

/// Gives `module`'s code the target's attributes, and cleans it up. The generators have
/// already unrolled and vectorised as their schedules say, so LLVM does neither.
void optimise(llvm::Module &module, const Target &target);

enum class CodeForm { Object, Assembly };

/// Changes `module` on the way.
Expected<std::string> emitCode(llvm::Module &module, const Target &target, CodeForm form);

/// Unoptimised machine code that runs at any address, on any CPU of the architecture, with no
/// loader. It starts with the first function. `module` holds only integer code, and uses no symbol
/// but its own internal functions.
Expected<std::string> emitFlatCode(llvm::Module &module, const Architecture &architecture);

} // namespace tenon
