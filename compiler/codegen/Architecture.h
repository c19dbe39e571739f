// What code emission and linking need to know about each architecture that Tenon compiles for.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tenon {

enum class ObjectFormat { Elf, Wasm };

struct Architecture {
  llvm::StringLiteral name; ///< as in `Target::arch`
  llvm::StringLiteral triple;
  llvm::StringLiteral baselineCpu; ///< LLVM's name of the CPU that has no optional feature
  int64_t pointerBytes;
  ObjectFormat format;
  bool hostsOpenCl; ///< whether the runtime, and so an OpenCL module, runs on it
};

inline constexpr Architecture architectures[] = {
    {"x86_64", "x86_64-unknown-linux-gnu", "x86-64", 8, ObjectFormat::Elf, true},
    {"aarch64", "aarch64-unknown-linux-gnu", "generic", 8, ObjectFormat::Elf, true},
    {"wasm32", "wasm32-unknown-unknown", "mvp", 4, ObjectFormat::Wasm, false},
};

const Architecture &architectureOf(llvm::StringRef name);

} // namespace tenon
