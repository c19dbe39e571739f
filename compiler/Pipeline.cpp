#include "compiler/Pipeline.h"

#include "compiler/scheduling/ChooseSchedules.h"
#include "compiler/scheduling/SourceChooser.h"
#include "ir/target/GpuModel.h"
#include "passes/Passes.h"
#include "passes/compute/SplitReductions.h"
#include "passes/tiling/SplitKeys.h"
#include "schedules/cpu/nest/PackConstants.h"

#include "llvm/ADT/StringExtras.h"

namespace tenon {
namespace {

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

template <void (*rewrite)(FuncOp, const GraphChooser &)>
Error run(const PassInput &input) {
  rewrite(input.function, SourceChooser(input.options.schedules, input.target));
  return Error::success();
}

Error runFuseMatmulsHorizontally(const PassInput &input) {
  fuseMatmulsHorizontally(input.function, SourceChooser(input.options.schedules, input.target),
                          input.shouldStop);
  return Error::success();
}

Error runFormIntegerProducts(const PassInput &input) {
  formIntegerProducts(input.function, input.target, input.shouldStop);
  return Error::success();
}

/// On a GPU, each of many work-groups would repeat the prologue.
Error runFusePrologues(const PassInput &input) {
  if (input.target.device != Device::OpenClGpu)
    fusePrologues(input.function);
  return Error::success();
}

Error runPackBlockWeights(const PassInput &input) {
  packBlockWeights(input.function, input.target, input.options.int8Activations, input.shouldStop);
  return Error::success();
}

/// A GPU's kernel passes the scores through local memory, so without that it gains nothing.
Error runFormAttention(const PassInput &input) {
  if (!input.target.gpu || input.target.gpu->hasLocalMemory)
    formAttention(input.function);
  return Error::success();
}

template <void (*rewrite)(FuncOp)>
Error runOnGpu(const PassInput &input) {
  if (input.target.device == Device::OpenClGpu)
    rewrite(input.function);
  return Error::success();
}

Error runSplitReductions(const PassInput &input) {
  splitReductions(input.function, input.target);
  return Error::success();
}

Error runSplitKeys(const PassInput &input) {
  if (input.target.device == Device::Cpu)
    splitKeys(input.function, input.target.threads);
  return Error::success();
}

/// Tiling adds launches, and an OpenCL device does best with few and large ones.
template <void (*rewrite)(FuncOp, const Target &, const GraphChooser &)>
Error runOnCpu(const PassInput &input) {
  if (input.target.device == Device::Cpu)
    rewrite(input.function, input.target, SourceChooser(input.options.schedules, input.target));
  return Error::success();
}

Error runRoundWeightsToHalves(const PassInput &input) {
  if (input.options.storesHalves)
    roundWeightsToHalves(input.function, input.shouldStop);
  return Error::success();
}

Error runStoreActivationsAsHalves(const PassInput &input) {
  if (input.options.storesHalves)
    storeActivationsAsHalves(input.function);
  return Error::success();
}

/// A device has too many work-items for each to store a range of its own.
Error runFuseRanges(const PassInput &input) {
  if (input.target.device == Device::Cpu)
    fuseRanges(input.function, input.target);
  return Error::success();
}

Error runFindSparsity(const PassInput &input) {
  std::map<std::string, BlockShape> forced;
  for (const auto &[name, block] : input.options.sparse.blocks)
    forced[name] = {block.first, block.second};
  return findSparsity(input.function, input.options.sparse.automatic, forced, input.shouldStop);
}

Error runBoundIntegerWeights(const PassInput &input) {
  boundIntegerWeights(input.function, input.target, input.shouldStop);
  return Error::success();
}

Error runChooseSchedules(const PassInput &input) {
  return chooseSchedules(input.function, input.target, input.options, input.shouldStop);
}

Error runChoosePlainLoops(const PassInput &input) {
  choosePlainLoops(input.function, input.target);
  return Error::success();
}

Error runPackWeights(const PassInput &input) {
  packWeights(input.function, input.shouldStop);
  packComputeConstants(input.function, input.target);
  return Error::success();
}

Error runScheduleCopies(const PassInput &input) {
  return scheduleCopies(input.function, input.target, input.options);
}

constexpr bool optional = true, required = false;

constexpr Pass graph[] = {
    {"eliminate-dead-code", run<eliminateDeadCode>, "Erase unused ops"},
    // Before folding, which then sees the work on weights that these take out of a compute.
    {"factor-computes", run<factorComputes>, "Take work out of the inner loops of computes"},
    {"match-computes", run<matchComputes>, "Recognise matmuls, convolutions and the like"},
    {"pad-computes", run<padComputes>, "Pad the inputs that computes read outside of"},
    {"split-reductions", runSplitReductions, "Share out a long compute that has few results"},
    {"fold-constants", run<foldConstants>, "Evaluate ops whose operands are constant"},
    {"elide-no-ops", run<elideNoOps>, "Erase views and maps that change nothing"},
    // Before any pattern is matched, so that equal values are the same SSA value.
    {"tenon-cse", run<eliminateCommonSubexpressions>, "Eliminate common subexpressions"},
    {"hoist-slices", run<hoistSlices>, "Compute only the row that an output takes"},
    {"propagate-quantization", run<propagateQuantization>, "Keep tensors narrow between layers"},
    {"form-integer-products", runFormIntegerProducts, "Multiply bytes in place of their floats"},
    {"fold-requantization", run<foldRequantization>, "Merge the arithmetic before a quantise"},
    {"widen-weights", run<widenWeights>, "Give float kernels their narrow weights"},
    {"lower-half-floats", run<lowerHalfFloats>, "Turn half floats into their bits", required},
    // While a quantise is still an op, and does not look like a test of the product before it.
    {"find-exact-products", run<findExactProducts>, "Mark products that need plain sums"},
    {"lower-quantization", run<lowerQuantization>, "Turn conversions into maps", required},
    {"pack-block-weights", runPackBlockWeights, "Store block-quantised weights as codes", required},
    // These three match maps of one operation each.
    {"fuse-block-matmuls", run<fuseBlockMatmulsHorizontally>, "Fuse those that share their input"},
    {"fold-batch-norms", run<foldBatchNorms>, "Fold per-channel scales into weights"},
    {"form-normalizations", run<formNormalizations>, "Recognise layer and RMS normalisation"},
    {"canonicalize-matmuls", run<canonicalizeMatmuls>, "Make matmuls with a constant B"},
    {"round-weights-to-halves", runRoundWeightsToHalves, "Narrow the weights, for float16"},
    {"reduce-global-pools", run<reduceGlobalPools>, "Turn global pools into reductions"},
    {"nest-concats", run<nestConcats>, "Let concats with a common prefix share it"},
    {"pad-channels", runOnGpu<padChannels>, "Fill up the channels of a GPU's convolutions"},
    {"unfuse-attention", runOnGpu<unfuseAttention>, "On a GPU, rotate and widen before attention",
     required},
    {"fuse-maps", run<fuseMaps>, "Fuse maps into the maps that use them"},
    // Before its matmuls take epilogues of their own.
    {"form-attention", runFormAttention, "Fuse matmul, softmax and matmul"},
    {"split-keys", runSplitKeys, "Share out a growing cache among the threads"},
    {"fuse-epilogues", run<fuseEpilogues>, "Fuse maps into the kernels that they follow"},
    {"fuse-prologues", runFusePrologues, "Fuse norms and maps into the block matmuls after them"},
    {"find-sparsity", runFindSparsity, "Count the non-zero blocks of weights"},
    {"fuse-matmuls-horizontally", runFuseMatmulsHorizontally, "Fuse matmuls that share their A"},
    // These two clone kernels, which then share their weights and so can no longer be fused.
    {"split-batches", runOnCpu<splitBatches>, "Tile and fuse along the batch"},
    {"tile-and-fuse-rows", runOnCpu<tileAndFuseRows>, "Tile and fuse inverted bottlenecks"},
    {"narrow-weights", run<narrowWeights>, "Store a decoder's weights as exact half floats"},
    {"fuse-ranges", runFuseRanges, "Let kernels find the ranges of their results"},
    {"find-well-scaled-weights", run<findWellScaledWeights>, "Mark matmuls safe for Strassen"},
    {"bound-integer-weights", runBoundIntegerWeights, "Bound the sums with 8-bit weights"},
};

constexpr Pass lowering[] = {
    {"choose-schedules", runChooseSchedules, "Schedule each kernel", optional, runChoosePlainLoops},
    {"pack-weights", runPackWeights, "Store weights as their kernels read them", required},
    {"place-state", run<placeState>, "Lay out the state, and update it in place", required},
    {"alter-layouts", run<alterLayouts>, "Assign layouts, and insert copies", required},
    {"schedule-copies", runScheduleCopies, "Schedule the inserted copies", required},
    {"store-activations-as-halves", runStoreActivationsAsHalves, "Narrow them, for float16",
     required},
    {"plan-memory", run<planMemory>, "Place each result in an output or the arena", required},
};

constexpr struct {
  StringRef current, former;
} renamed[] = {
    {"tenon-cse", "eliminate-common-code"},
    {"canonicalize-matmuls", "canonicalize-products"},
    {"fuse-matmuls-horizontally", "merge-products"},
    {"tile-and-fuse-rows", "band-rows"},
    {"find-well-scaled-weights", "find-even-weights"},
};

bool isNameOf(const Pass &pass, StringRef name) {
  return name == pass.name || (!name.empty() && name == formerNameOf(pass));
}

} // namespace

ArrayRef<Pass> graphPasses() { return graph; }
ArrayRef<Pass> loweringPasses() { return lowering; }

StringRef formerNameOf(const Pass &pass) {
  for (auto [current, former] : renamed)
    if (current == pass.name)
      return former;
  return {};
}

Error checkDisabledPasses(const CompileOptions &options) {
  SmallVector<Pass> candidates;
  llvm::copy_if(llvm::concat<const Pass>(graph, lowering), std::back_inserter(candidates),
                std::mem_fn(&Pass::canBeDisabled));
  for (const std::string &name : options.disabledPasses)
    if (llvm::none_of(candidates, [&](const Pass &pass) { return isNameOf(pass, name); }))
      return badInput("'{0}' is not a pass that can be disabled; those are: {1}", name,
                      llvm::join(llvm::map_to_vector(candidates, std::mem_fn(&Pass::name)), ", "));
  return Error::success();
}

bool isDisabled(const Pass &pass, const CompileOptions &options) {
  return llvm::any_of(options.disabledPasses, [&](StringRef name) { return isNameOf(pass, name); });
}

} // namespace tenon
