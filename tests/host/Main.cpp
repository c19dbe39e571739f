// tenon-compile-host MODEL.onnx TARGET THREADS HOST.mlir [PREFIX] > OUTPUT
//
// Compiles a model's kernels with a host program of the caller's own. With a prefix, it writes a
// static library, and prints the manifest to standard error.
#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"

#include "mlir/Parser/Parser.h"

#include <unistd.h>

using namespace tenon;

namespace {

class WithOwnHostProgram : public Backend {
public:
  WithOwnHostProgram(std::unique_ptr<Backend> real, StringRef path)
      : real_(std::move(real)), path_(path) {}

  Error addHostProgram(mlir::ModuleOp built, const Target &target,
                       manifest::Variant &variant) override {
    mlir::ScopedDiagnosticHandler print(built.getContext(), [](mlir::Diagnostic &diagnostic) {
      llvm::errs() << diagnostic << "\n";
    });
    auto program = mlir::parseSourceFile<mlir::ModuleOp>(path_, built.getContext());
    if (!program)
      return badInput("{0} is not a valid host program", path_);
    return real_->addHostProgram(*program, target, variant);
  }

  Expected<KernelCode> generate(Operation *op, const Target &target, StringRef name) override {
    return real_->generate(op, target, name);
  }
  Launch planLaunch(const KernelCode &code, SmallVector<Argument, 4> arguments,
                    manifest::Kernel &step, manifest::Variant &variant) override {
    return real_->planLaunch(code, std::move(arguments), step, variant);
  }
  void describeDevice(manifest::TargetInfo &target) const override {
    real_->describeDevice(target);
  }
  Error write(int descriptor, StringRef manifestJson, const WeightPool &weights) override {
    return real_->write(descriptor, manifestJson, weights);
  }
  StringRef entryPrefix() const override { return real_->entryPrefix(); }

private:
  std::unique_ptr<Backend> real_;
  StringRef path_;
};

} // namespace

int main(int argc, char **argv) {
  llvm::ExitOnError check;
  if (argc != 5 && argc != 6)
    check(badInput("usage: tenon-compile-host MODEL.onnx TARGET THREADS HOST.mlir [PREFIX]"));
  CompileOptions options{.target = {.names = {argv[2]}}, .threads = std::atoi(argv[3])};
  ArchiveRequest archive{argc == 6 ? argv[5] : ""};

  Target target = check(resolveTargets(options)).front();
  Compilation compilation(options);
  auto sizes = check(importOnnx(compilation.context, {.path = argv[1]}, options.import));
  FuncOp function = *sizes.front()->getOps<FuncOp>().begin();
  auto backend = createBackend(compilation, target, argc == 6 ? &archive : nullptr);
  ModuleBuilder builder(compilation, {target},
                        std::make_unique<WithOwnHostProgram>(std::move(backend), argv[4]));
  check(runPasses(compilation, graphPasses(), function, target));
  check(builder.addVariant(function, target));
  check(builder.write(STDOUT_FILENO));
  llvm::errs() << archive.manifest;
}
