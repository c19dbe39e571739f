// Collects variants, and writes them as one module.
#pragma once

#include "compiler/Backend.h"

namespace tenon {

class ModuleBuilder {
public:
  ModuleBuilder(Compilation &compilation, std::vector<Target> targets,
                ArchiveRequest *archive = nullptr);

  /// Runs the lowering passes on a function that has been through the graph passes, and generates
  /// its code. The function must outlive the builder.
  Error addVariant(FuncOp function, const Target &target,
                   const std::map<std::string, int64_t> &dims = {});

  /// `descriptor` is an empty file that can seek.
  Error write(int descriptor);

private:
  Compilation &compilation_;
  std::vector<Target> targets_;
  std::unique_ptr<Backend> backend_;
  WeightPool weights_;
  llvm::json::Array variants_;
};

} // namespace tenon
