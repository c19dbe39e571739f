#include "compiler/Pipeline.h"

#include "compiler/ChooseSchedules.h"
#include "passes/Passes.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {
namespace {

Error skip(const PassInput &) { return Error::success(); }

template <void (*rewrite)(FuncOp)>
Error run(const PassInput &input) {
  rewrite(input.function);
  return Error::success();
}

template <void (*rewrite)(FuncOp, ShouldStop)>
Error run(const PassInput &input) {
  rewrite(input.function, input.shouldStop);
  return Error::success();
}

/// On a GPU, the two products and the softmax each need a different cut to fill the device.
Error runFormAttention(const PassInput &input) {
  if (input.target.device != Device::OpenClGpu)
    formAttention(input.function);
  return Error::success();
}

/// A device wants few and large launches.
template <void (*rewrite)(FuncOp, int64_t threads)>
Error runForCaches(const PassInput &input) {
  if (input.target.device == Device::Cpu)
    rewrite(input.function, input.target.threads);
  return Error::success();
}

Error runFindSparsity(const PassInput &input) {
  std::map<std::string, BlockShape> forced;
  for (const auto &[name, block] : input.options.sparse.blocks)
    forced[name] = {block.first, block.second};
  return findSparsity(input.function, input.options.sparse.automatic, forced, input.shouldStop);
}

Error runChooseSchedules(const PassInput &input) {
  return chooseSchedules(input.function, input.target, input.options, input.shouldStop);
}

Error runChoosePlainLoops(const PassInput &input) {
  choosePlainLoops(input.function, input.target);
  return Error::success();
}

Error runScheduleCopies(const PassInput &input) {
  scheduleCopies(input.function, input.target);
  return Error::success();
}

constexpr Pass graph[] = {
    {"eliminate-dead-code", run<eliminateDeadCode>, skip},
    {"fold-constants", run<foldConstants>, skip},
    {"elide-no-ops", run<elideNoOps>, skip},
    // Before any pattern is matched, so that one value has one name.
    {"eliminate-common-code", run<eliminateCommonCode>, skip},
    // These two match maps of one operation each.
    {"fold-batch-norms", run<foldBatchNorms>, skip},
    {"form-normalizations", run<formNormalizations>, skip},
    {"canonicalize-products", run<canonicalizeProducts>, skip},
    {"reduce-global-pools", run<reduceGlobalPools>, skip},
    {"nest-concats", run<nestConcats>, skip},
    {"fuse-maps", run<fuseMaps>, skip},
    // Before its matmuls take epilogues of their own.
    {"form-attention", runFormAttention, skip},
    {"fuse-epilogues", run<fuseEpilogues>, skip},
    {"find-sparsity", runFindSparsity, skip},
    {"merge-products", run<mergeProducts>, skip},
    // These two copy kernels, which then share their weights.
    {"split-batches", runForCaches<splitBatches>, skip},
    {"band-rows", runForCaches<bandRows>, skip},
    {"find-even-weights", run<findEvenWeights>, skip},
};

constexpr Pass lowering[] = {
    {"choose-schedules", runChooseSchedules, runChoosePlainLoops},
    {"pack-weights", run<packWeights>, nullptr},
    {"alter-layouts", run<alterLayouts>, nullptr},
    {"schedule-copies", runScheduleCopies, nullptr},
    {"plan-memory", run<planMemory>, nullptr},
};

} // namespace

ArrayRef<Pass> graphPasses() { return graph; }
ArrayRef<Pass> loweringPasses() { return lowering; }

Error checkDisabledPasses(const CompileOptions &options) {
  SmallVector<StringRef> optional;
  for (const Pass &pass : llvm::concat<const Pass>(graph, lowering))
    if (pass.instead)
      optional.push_back(pass.name);
  for (const std::string &name : options.disabledPasses)
    if (!llvm::is_contained(optional, name))
      return badInput("'{0}' is not a pass that can be disabled; those are: {1}", name,
                      llvm::join(optional, ", "));
  return Error::success();
}

Error runPasses(Compilation &compilation, ArrayRef<Pass> passes, FuncOp function,
                const Target &target) {
  for (const Pass &pass : passes) {
    bool isDisabled = llvm::is_contained(compilation.options.disabledPasses, pass.name);
    auto *step = isDisabled ? pass.instead : pass.run;
    auto timedStep = [&](ShouldStop shouldStop) {
      return compilation.timed(
          pass.name, [&] { return step({function, target, compilation.options, shouldStop}); });
    };
    if (Error error = compilation.reportDuring("optimising", &pass - passes.data(),
                                               std::ssize(passes), timedStep))
      return error;
    if (Error error = compilation.verify(function, pass.name))
      return error;
    if (Error error = compilation.dump(pass.name, function))
      return error;
  }
  return Error::success();
}

} // namespace tenon
