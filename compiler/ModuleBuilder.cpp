#include "compiler/ModuleBuilder.h"

#include "compiler/CodeSharing.h"
#include "compiler/Steps.h"
#include "compiler/codegen/Architecture.h"
#include "compiler/codegen/CpuBackend.h"
#include "compiler/host/FixedProgram.h"
#include "compiler/host/OpenProgram.h"
#include "compiler/manifest/Describe.h"
#include "compiler/manifest/DescribeState.h"
#include "compiler/opencl/Alignment.h"
#include "compiler/opencl/OpenClBackend.h"
#include "ir/Attributes.h"
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"
#include "schedules/Description.h"

namespace tenon {
namespace {

int64_t pointerBytesOf(const Target &target) {
  return target.device == Device::Cpu ? architectureOf(target.arch).pointerBytes : 8;
}

} // namespace

std::unique_ptr<Backend> createBackend(Compilation &compilation, const Target &target,
                                       ArchiveRequest *archive) {
  if (target.device == Device::Cpu)
    return createCpuBackend(compilation, archive);
  return createOpenClBackend(compilation);
}

ModuleBuilder::ModuleBuilder(Compilation &compilation, ArrayRef<Target> targets,
                             ArchiveRequest *archive)
    : ModuleBuilder(compilation, targets, createBackend(compilation, targets.front(), archive)) {}

ModuleBuilder::ModuleBuilder(Compilation &compilation, ArrayRef<Target> targets,
                             std::unique_ptr<Backend> backend)
    : compilation_(compilation), backend_(std::move(backend)), manifest_(describeModule(targets)),
      pins_(compilation.options) {}

Error ModuleBuilder::addVariant(FuncOp function, const Target &target,
                                const std::map<std::string, int64_t> &dims, ArrayRef<Pass> passes) {
  hasOpenSizes_ = hasOpenSizes_ || hasOpenSizes(function);
  Spaces spaces(function, target);
  pins_.add(function, target);
  if (Error error = runPasses(compilation_, passes, function, target))
    return error;
  pins_.add(function, target);
  manifest::Variant variant = describeVariant(function, dims, hasOpenSizes_);
  for (manifest::Port &output : variant.outputs)
    output.isLastPosition =
        llvm::is_contained(compilation_.options.import.lastPosition, output.name);
  for (const manifest::Variant &earlier : manifest_.variants)
    if (Error error = checkToldApart(variant, earlier))
      return error;
  variant.entry = llvm::formatv("{0}_run_{1}", backend_->entryPrefix(), manifest_.variants.size());
  Expected<std::vector<Launch>> launches = addKernels(function, target, spaces, variant);
  if (!launches)
    return launches.takeError();

  mlir::OwningOpRef<mlir::ModuleOp> program =
      hasOpenSizes_
          ? buildOpenProgram(function, *launches, pointerBytesOf(target), weights_, variant)
          : buildFixedProgram(compilation_.context, variant.entry, *launches);
  // A loop or a branch may pass on any weight, so the steps' arguments do not say which are used.
  if (hasOpenSizes_ && target.device != Device::Cpu)
    for (const WeightSpan &span : weights_.spans())
      variant.weightRanges.insert({int64_t(span.offset), int64_t(span.offset + span.bytes.size())});
  if (Error error = compilation_.verify(*program, "building the host program"))
    return error;
  if (Error error = compilation_.dump("host", *program))
    return error;
  if (Error error = backend_->addHostProgram(*program, target, variant))
    return error;
  manifest_.variants.push_back(std::move(variant));
  return Error::success();
}

Expected<std::vector<Launch>> ModuleBuilder::addKernels(FuncOp function, const Target &target,
                                                        Spaces &spaces,
                                                        manifest::Variant &variant) {
  SmallVector<KernelStep> steps = stepsOf(function);
  std::vector<Launch> launches;
  for (auto [kernel, isSecondLaunch] : steps) {
    if (Error error = compilation_.report("generating", std::ssize(launches), std::ssize(steps)))
      return error;
    Expected<KernelCode> code = codeOf(kernel, isSecondLaunch, target);
    if (!code)
      return code.takeError();
    manifest::Kernel step = describeKernel(kernel, *code);
    // The first launch is charged with all the work.
    if (isSecondLaunch)
      step.flops = step.bytes = 0;
    if (auto [listing, isNew] = manifest_.listings.try_emplace(step.name); isNew) {
      listing->second = spaces.listingOf(kernel);
      listing->second.loops = manifest::toUtf8(code->loops);
    }
    launches.push_back(
        backend_->planLaunch(*code, locateArguments(kernel, weights_), step, variant));
    step.sizes = std::ssize(launches.back().sizes);
    variant.kernels.push_back(std::move(step));
  }
  return launches;
}

Expected<KernelCode> ModuleBuilder::codeOf(Operation *kernel, bool isSecondLaunch,
                                           const Target &target) {
  std::string suffix = isSecondLaunch ? "_finish" : "";
  std::string key = target.name + codeKeyOf(kernel) + suffix;
  if (target.device == Device::OpenClGpu)
    for (int64_t alignment : opencl::alignmentsOf(kernel))
      key += " " + std::to_string(alignment);
  if (auto known = generated_.find(key); known != generated_.end())
    return inSymbolsOf(kernel, known->second);
  std::string name = describe(kernel) + suffix + "_" + std::to_string(generated_.size());
  Expected<KernelCode> code = isSecondLaunch ? backend_->generateSecondLaunch(kernel, target, name)
                                             : backend_->generate(kernel, target, name);
  if (code)
    generated_[key] = *code;
  return code;
}

Error ModuleBuilder::write(int descriptor) {
  backend_->describeDevice(manifest_.target);
  llvm::json::Value json = toJSON(manifest_);
  if (Error error = compilation_.dump(
          "manifest.json", [&](llvm::raw_ostream &out) { out << llvm::formatv("{0:2}\n", json); }))
    return error;
  return compilation_.timed("write", [&] {
    return backend_->write(descriptor, llvm::formatv("{0}", json).str(), weights_);
  });
}

} // namespace tenon
