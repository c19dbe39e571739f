#include "compiler/Compile.h"

#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// Adds a variant for each size. `kept` keeps the functions alive, since the builder reads their
/// weights only when it writes the module.
Error addTarget(Compilation &compilation, ModuleBuilder &builder, const ModelSource &model,
                const Target &target, Modules &kept) {
  const ImportOptions &options = compilation.options.import;
  Modules sizes;
  if (Error error = compilation.reportDuring("importing", 0, 1, [&](ShouldStop shouldStop) {
        return compilation.timed("import", [&] {
          return importOnnx(compilation.context, model, options, shouldStop).moveInto(sizes);
        });
      }))
    return error;
  if (llvm::any_of(sizes, [](auto &module) { return hasOpenSizes(modelFunctionOf(*module)); }))
    builder.expectOpenSizes();
  for (auto [number, module] : llvm::enumerate(sizes)) {
    FuncOp function = modelFunctionOf(*kept.emplace_back(std::move(module)));
    for (FuncOp reached : functionsFrom(function)) {
      if (Error error = compilation.verify(reached, "import"))
        return error;
      if (Error error = compilation.dump("import", reached))
        return error;
    }
    if (Error error = runPasses(compilation, graphPasses(), function, target))
      return error;
    auto dims = options.dims.empty() ? std::map<std::string, int64_t>() : options.dims[number];
    if (Error error = builder.addVariant(function, target, dims))
      return error;
  }
  return Error::success();
}

Error build(const ModelSource &model, const CompileOptions &options, ArchiveRequest *archive,
            int descriptor) {
  if (Error error = checkDisabledPasses(options))
    return error;
  Expected<std::vector<Target>> targets = resolveTargets(options);
  if (!targets)
    return targets.takeError();
  const Target &first = targets->front();
  if (archive && (first.device != Device::Cpu || !isNative(first)))
    return badInput("a static library is for x86-64 or aarch64 CPUs, not for {0}",
                    first.device == Device::Cpu ? first.name : "OpenCL");

  Compilation compilation(options);
  Modules kept;
  ModuleBuilder builder(compilation, *targets, archive);
  for (const Target &target : *targets)
    if (Error error = addTarget(compilation, builder, model, target, kept))
      return error;
  if (Error error = builder.write(descriptor))
    return error;
  return compilation.dumpTimes();
}

} // namespace

Error compile(const ModelSource &model, const CompileOptions &options, int descriptor) {
  return catchBugs([&] { return build(model, options, nullptr, descriptor); });
}

Expected<std::string> compileArchive(const ModelSource &model, const CompileOptions &options,
                                     std::string prefix, int descriptor) {
  ArchiveRequest archive{std::move(prefix)};
  if (Error error = catchBugs([&] { return build(model, options, &archive, descriptor); }))
    return error;
  return std::move(archive.manifest);
}

} // namespace tenon
