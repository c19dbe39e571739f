#include "compiler/Compile.h"

#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/SharedPackings.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// The variant that chooses the weights' packings, which then suit the others best.
FuncOp middleSizeOf(ArrayRef<FuncOp> functions) {
  std::multimap<int64_t, FuncOp> bySize;
  for (FuncOp function : functions) {
    int64_t bytes = 0;
    for (Value input : function.getArguments())
      bytes += bytesOf(input).typical();
    bySize.emplace(bytes, function);
  }
  return std::next(bySize.begin(), std::ssize(bySize) / 2)->second;
}

/// Takes an imported function as far as the choice of its schedules. `packings` may be null.
Error schedule(Compilation &compilation, FuncOp function, const Target &target,
               SharedPackings *packings) {
  for (FuncOp reached : functionsFrom(function)) {
    if (Error error = compilation.verify(reached, "import"))
      return error;
    if (Error error = compilation.dump("import", reached))
      return error;
  }
  for (ArrayRef<Pass> passes : {graphPasses(), loweringPasses().take_front()})
    if (Error error = runPasses(compilation, passes, function, target))
      return error;
  if (!packings)
    return Error::success();
  return compilation.reportDuring("optimising", 0, 1, [&](ShouldStop shouldStop) {
    return compilation.timed("share-packings", [&] {
      packings->share(function, shouldStop);
      return Error::success();
    });
  });
}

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
  SmallVector<FuncOp> functions;
  for (auto &module : sizes)
    functions.push_back(modelFunctionOf(*kept.emplace_back(std::move(module))));
  if (llvm::any_of(functions, hasOpenSizes))
    builder.expectOpenSizes();

  SharedPackings packings(target);
  SharedPackings *shared = functions.size() > 1 ? &packings : nullptr;
  FuncOp first = middleSizeOf(functions);
  if (Error error = schedule(compilation, first, target, shared))
    return error;
  for (auto [number, function] : llvm::enumerate(functions)) {
    if (function != first)
      if (Error error = schedule(compilation, function, target, shared))
        return error;
    auto dims = options.dims.empty() ? std::map<std::string, int64_t>() : options.dims[number];
    if (Error error = builder.addVariant(function, target, dims, loweringPasses().drop_front()))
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
