#include "compiler/ModuleBuilder.h"

#include "compiler/Manifest.h"
#include "compiler/Pipeline.h"
#include "compiler/codegen/CpuBackend.h"
#include "compiler/opencl/OpenClBackend.h"

namespace tenon {

ModuleBuilder::ModuleBuilder(Compilation &compilation, std::vector<Target> targets,
                             ArchiveRequest *archive)
    : compilation_(compilation), targets_(std::move(targets)),
      backend_(targets_.front().device == Device::Cpu ? createCpuBackend(compilation, archive)
                                                      : createOpenClBackend(compilation)) {}

Error ModuleBuilder::addVariant(FuncOp function, const Target &target,
                                const std::map<std::string, int64_t> &dims) {
  if (Error error = runPasses(compilation_, loweringPasses(), function, target))
    return error;
  llvm::json::Object variant = describeVariant(function, dims);
  if (Error error = backend_->addVariant(function, target, weights_, variant))
    return error;
  variants_.push_back(std::move(variant));
  return Error::success();
}

Error ModuleBuilder::write(int descriptor) {
  llvm::json::Object manifest = describeModule(targets_);
  manifest["variants"] = std::move(variants_);
  if (Error error = compilation_.dump("manifest.json", [&](llvm::raw_ostream &out) {
        out << llvm::formatv("{0:2}\n", llvm::json::Value(llvm::json::Object(manifest)));
      }))
    return error;
  return compilation_.timed(
      "write", [&] { return backend_->write(descriptor, std::move(manifest), weights_); });
}

} // namespace tenon
