// From LLVM IR to machine code.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"
#include "ir/target/Target.h"

namespace llvm {
class Module;
} // namespace llvm

namespace tenon {

bool isKnownCpu(StringRef arch, StringRef cpu);

void setTarget(llvm::Module &module, const Target &target);

/// Gives `module`'s code the target's attributes, and tidies it. The generators have already
/// unrolled and vectorised as their schedules say, so LLVM does neither.
void optimise(llvm::Module &module, const Target &target);

enum class CodeForm { Object, Assembly };

/// Changes `module` on the way.
Expected<std::string> emitCode(llvm::Module &module, const Target &target, CodeForm form);

} // namespace tenon
