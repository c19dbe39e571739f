// Turns lowered functions into the code of one module. There is one of these for each kind of
// device.
#pragma once

#include "compiler/Compilation.h"
#include "compiler/WeightPool.h"
#include "ir/target/Target.h"

#include "llvm/Support/JSON.h"

namespace tenon {

/// Asks for a static library in place of a module.
struct ArchiveRequest {
  std::string prefix;   ///< of all its symbols
  std::string manifest; ///< filled in, since the library does not hold it
};

class Backend {
public:
  virtual ~Backend() = default;

  /// Generates the code of `function`, and adds to `variant` and to its kernels what the manifest
  /// says of that code.
  virtual Error addVariant(FuncOp function, const Target &target, WeightPool &weights,
                           llvm::json::Object &variant) = 0;

  virtual Error write(int descriptor, llvm::json::Object manifest, const WeightPool &weights) = 0;
};

/// Equal for two kernels exactly if they can share their code.
std::string codeKeyOf(Operation *kernel);

} // namespace tenon
