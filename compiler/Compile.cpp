#include "compiler/Compile.h"

#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "compiler/scheduling/Estimates.h"
#include "compiler/scheduling/SharedPackings.h"
#include "ir/ControlFlow.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

using Modules = std::vector<mlir::OwningOpRef<mlir::ModuleOp>>;

/// The largest, the middle and the smallest variant, which decide the weights' packings for all.
/// Each variant that waits for that holds its folded weights, so these are few.
SmallVector<FuncOp> samplesOf(ArrayRef<FuncOp> functions) {
  std::multimap<int64_t, FuncOp> bySize;
  for (FuncOp function : functions) {
    int64_t bytes = 0;
    for (Value input : function.getArguments())
      bytes += bytesOf(input).typical();
    bySize.emplace(bytes, function);
  }
  auto sorted = llvm::to_vector(llvm::make_second_range(bySize));
  SmallVector<FuncOp> samples{sorted.back(), sorted[sorted.size() / 2], sorted.front()};
  samples.erase(llvm::unique(samples), samples.end());
  return samples;
}

/// Takes an imported function as far as the choice of its schedules.
Error schedule(Compilation &compilation, FuncOp function, const Target &target) {
  for (FuncOp reached : functionsFrom(function)) {
    if (Error error = compilation.verify(reached, "import"))
      return error;
    if (Error error = compilation.dump("import", reached))
      return error;
  }
  if (Error error = runPasses(compilation, graphPasses(), function, target))
    return error;
  if (Error error = runPasses(compilation, loweringPasses().take_front(), function, target))
    return error;
  return compilation.dump("estimates.jsonl",
                          [&](llvm::raw_ostream &out) { printEstimates(function, target, out); });
}

/// Adds the variants of `functions`, which are the model at each size.
Error addVariants(Compilation &compilation, ModuleBuilder &builder, ArrayRef<FuncOp> functions,
                  const Target &target) {
  auto ifSeveral = [&](function_ref<void(ShouldStop)> step) -> Error {
    if (functions.size() == 1)
      return Error::success();
    return compilation.reportDuring("optimising", 0, 1, [&](ShouldStop shouldStop) {
      step(shouldStop);
      return Error::success();
    });
  };
  SmallVector<FuncOp> samples = samplesOf(functions);
  for (FuncOp sample : samples)
    if (Error error = schedule(compilation, sample, target))
      return error;
  SharedPackings packings(target);
  if (Error error = ifSeveral([&](ShouldStop shouldStop) { packings.decide(samples, shouldStop); }))
    return error;

  const ImportOptions &options = compilation.options.import;
  for (auto [number, function] : llvm::enumerate(functions)) {
    if (!llvm::is_contained(samples, function))
      if (Error error = schedule(compilation, function, target))
        return error;
    if (Error error =
            ifSeveral([&](ShouldStop shouldStop) { packings.apply(function, shouldStop); }))
      return error;
    auto dims = options.dims.empty() ? std::map<std::string, int64_t>() : options.dims[number];
    if (Error error = builder.addVariant(function, target, dims, loweringPasses().drop_front()))
      return error;
  }
  return Error::success();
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
  return addVariants(compilation, builder, functions, target);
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
  if (Error error = builder.checkPins())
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
