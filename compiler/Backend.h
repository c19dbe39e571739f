// What differs between kinds of device in making a module. ModuleBuilder drives it.
#pragma once

#include "compiler/Compilation.h"
#include "compiler/Launch.h"
#include "compiler/WeightPool.h"
#include "compiler/manifest/Manifest.h"
#include "ir/target/Target.h"

namespace tenon {

class Kernel;

/// Asks for a static library in place of a module.
struct ArchiveRequest {
  std::string prefix;   ///< of all its symbols
  std::string manifest; ///< set by the compiler, since the library does not hold it
};

/// What is known of a kernel once it is generated.
struct KernelCode {
  std::string name;
  Extent tasks;
  Extent scratchBytes; ///< for one task at a time
  int64_t vectorWidth; ///< the widest in its code
  SmallVector<Extent> symbols;
  std::string loops; ///< as listing/LoopNest.h prints them
};

/// For each variant, `generate` is called for each distinct kernel and `planLaunch` for each step,
/// and then `addHostProgram` once. `describeDevice` and `write` follow the last variant.
class Backend {
public:
  virtual ~Backend() = default;

  /// Generates one of the distinct kernels. Its symbol ends with `name`.
  virtual Expected<KernelCode> generate(Operation *op, const Target &target, StringRef name) = 0;

  /// The same for the second launch of a kernel that has one, which only a GPU's can.
  virtual Expected<KernelCode> generateSecondLaunch(Operation *, const Target &, StringRef name) {
    return fail(Fault::Bug, "this device has no second launch, such as {0}", name);
  }

  /// Says how one step launches `code`, and adds what the device must know to the manifest.
  virtual Launch planLaunch(const KernelCode &code, SmallVector<Argument, 4> arguments,
                            manifest::Kernel &step, manifest::Variant &variant) = 0;

  /// Compiles the variant's host program, which it changes on the way, and completes `variant`.
  virtual Error addHostProgram(mlir::ModuleOp program, const Target &target,
                               manifest::Variant &variant) = 0;

  /// Adds what holds for all variants.
  virtual void describeDevice(manifest::TargetInfo &target) const {}

  virtual Error write(int descriptor, StringRef manifestJson, const WeightPool &weights) = 0;

  /// What the symbol of an entry point starts with.
  virtual StringRef entryPrefix() const { return "tenon"; }
};

/// `function` is what the generator made of `kernel`.
KernelCode describeCode(const Kernel &kernel, Operation *function);

} // namespace tenon
