// Collects variants, and writes them as one module.
#pragma once

#include "compiler/Backend.h"
#include "compiler/Pins.h"
#include "compiler/Pipeline.h"
#include "compiler/listing/Spaces.h"

namespace tenon {

/// The back end for the device of `target`. It writes a module if `archive` is null.
std::unique_ptr<Backend> createBackend(Compilation &compilation, const Target &target,
                                       ArchiveRequest *archive = nullptr);

class ModuleBuilder {
public:
  ModuleBuilder(Compilation &compilation, ArrayRef<Target> targets,
                ArchiveRequest *archive = nullptr);
  ModuleBuilder(Compilation &compilation, ArrayRef<Target> targets,
                std::unique_ptr<Backend> backend);

  /// Runs the remaining `passes` on a function that has been through the graph passes, and
  /// generates its kernels and its host program. The function must outlive the builder.
  Error addVariant(FuncOp function, const Target &target,
                   const std::map<std::string, int64_t> &dims = {},
                   ArrayRef<Pass> passes = loweringPasses());

  /// Gives every variant the host program for open sizes, which asks the runtime for its memory. A
  /// module cannot mix the two kinds, so if any variant is open, call this before adding the first.
  void expectOpenSizes() { hasOpenSizes_ = true; }

  /// Refuses a pinned schedule that no kernel of any variant has taken.
  Error checkPins() const { return pins_.check(); }

  /// `descriptor` is an empty file that can seek.
  Error write(int descriptor);

private:
  Expected<std::vector<Launch>> addKernels(FuncOp function, const Target &target, Spaces &spaces,
                                           manifest::Variant &variant);
  /// Generates the kernel's code, unless an earlier kernel has the same.
  Expected<KernelCode> codeOf(Operation *kernel, bool isSecondLaunch, const Target &target);

  Compilation &compilation_;
  std::unique_ptr<Backend> backend_;
  manifest::Module manifest_;
  PinCheck pins_;
  WeightPool weights_;
  llvm::StringMap<KernelCode> generated_;
  bool hasOpenSizes_ = false;
};

} // namespace tenon
