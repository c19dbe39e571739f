#include "compiler/manifest/Describe.h"

#include "compiler/Steps.h"
#include "compiler/manifest/DescribeState.h"
#include "ir/Choices.h"
#include "ir/ControlFlow.h"
#include "ir/HalfStorage.h"
#include "ir/Places.h"
#include "ir/Seed.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Sparsity.h"
#include "schedules/Description.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace tenon {
namespace {

using manifest::toUtf8;

manifest::Port describePort(Value tensor, mlir::DictionaryAttr attributes) {
  auto name = attributes.getAs<mlir::StringAttr>(port::name); // a constant state's result has none
  manifest::Port described{.name = name ? toUtf8(name) : "",
                           .dtype = attributes.getAs<mlir::StringAttr>(port::dtype).str(),
                           .shape = Shape(shapeOf(tensor))};
  if (auto limit = attributes.getAs<mlir::IntegerAttr>(port::limit))
    described.limit = limit.getInt();
  return described;
}

/// A kernel does not say which of its checks failed, so where it has several, each names its node.
std::string describeFailure(Operation *kernel) {
  SmallVector<CheckOp> checks;
  kernel->walk([&](CheckOp check) { checks.push_back(check); });
  if (checks.size() == 1)
    return toUtf8(checks[0].getMessage());
  SmallVector<std::string> causes;
  for (CheckOp check : checks) {
    std::string cause = llvm::formatv("in '{0}', {1}", llvm::join(nodesOf(check.getLoc()), "', '"),
                                      check.getMessage());
    if (!llvm::is_contained(causes, cause))
      causes.push_back(cause);
  }
  return toUtf8(llvm::join(causes, "; or "));
}

int64_t bytesMovedBy(Operation *kernel) {
  int64_t bytes = 0;
  for (Value argument : argumentsOf(kernel))
    bytes += unwrap(layoutOf(argument)).footprint().typical() * storedBytesOf(argument);
  return std::max<int64_t>(bytes, 0);
}

/// The model's nodes that no kernel computes.
std::vector<std::string> elidedNodesOf(FuncOp function) {
  auto nodes = function->getAttrOfType<mlir::ArrayAttr>(nodesAttr);
  if (!nodes)
    return {};
  llvm::StringSet<> launched;
  for (Operation *kernel : kernelsOf(function))
    launched.insert_range(nodesOf(kernel->getLoc()));
  std::vector<std::string> elided;
  for (StringRef node : nodes.getAsValueRange<mlir::StringAttr>())
    if (!launched.contains(node))
      elided.push_back(toUtf8(node));
  return elided;
}

void describeOpenSizes(FuncOp function, manifest::Variant &variant) {
  manifest::OpenSizes &open = variant.open.emplace();
  for (const manifest::Port &input : variant.inputs)
    for (Extent extent : input.shape)
      extent.collectSymbols(open.symbols);
  for (manifest::Port &output : variant.outputs) {
    SmallVector<Extent> symbols = open.symbols;
    for (Extent extent : output.shape)
      extent.collectSymbols(symbols);
    output.isFromData = symbols.size() > open.symbols.size();
  }
  open.hasControlFlow = llvm::any_of(function.getOps(), llvm::IsaPred<SizeOp, BranchOp, LoopOp>);
}

} // namespace

manifest::Module describeModule(ArrayRef<Target> targets) {
  const Target &first = targets.front();
  auto names = llvm::map_range(targets, [](const Target &target) { return target.name; });
  return {.producer = "tenon " TENON_VERSION,
          .target = {.name = llvm::join(names, ","),
                     .arch = first.arch,
                     .cpu = first.cpu,
                     .device = first.device == Device::Cpu ? "cpu" : "opencl"},
          .threads = first.threads};
}

manifest::Variant describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims,
                                  bool hasOpenSizes) {
  manifest::Variant variant{.elided = elidedNodesOf(function), .takesSeed = takesSeed(function)};
  for (const auto &[name, size] : dims)
    variant.dims[toUtf8(name)] = size;
  for (mlir::BlockArgument input : function.getArguments().drop_back(variant.takesSeed))
    variant.inputs.push_back(describePort(input, function.getArgAttrDict(input.getArgNumber())));
  for (auto [number, output] : llvm::enumerate(function.front().getTerminator()->getOperands()))
    variant.outputs.push_back(describePort(output, function.getResultAttrDict(number)));
  if (hasOpenSizes)
    describeOpenSizes(function, variant);
  else
    variant.arenaBytes = arenasOf(function).front().fixed();
  describeState(function, variant);
  return variant;
}

manifest::Kernel describeKernel(Operation *kernel, const KernelCode &code) {
  Choice choice = choiceOf(kernel);
  auto bsr = isa<MatmulOp>(kernel) ? kernel->getOperand(1).getDefiningOp<BsrOp>() : nullptr;
  manifest::Kernel step{.name = code.name,
                        .kind = std::string(kindOf(kernel)),
                        .key = choice.key,
                        .schedule = choice.schedule.str(),
                        .sparse = static_cast<bool>(bsr),
                        .tuned = choice.tuned,
                        .tasks = std::max<int64_t>(code.tasks.typical(), 0),
                        .vectorWidth = code.vectorWidth,
                        .flops = std::max<int64_t>(flopsOf(kernel).typical(), 0),
                        .bytes = bytesMovedBy(kernel),
                        .failure = describeFailure(kernel),
                        .repeats = repeatsOf(kernel),
                        .pinned = choice.pinned};
  for (StringRef node : nodesOf(kernel->getLoc()))
    step.nodes.push_back(toUtf8(node));
  if (std::optional<Sparsity> sparsity = sparsityOf(kernel)) {
    BlockShape block =
        bsr ? BlockShape{bsr.getBlock()[0], bsr.getBlock()[1]} : naturalBlockOf(kernel);
    double density = densityOf(kernel, block);
    step.sparsity = {toUtf8(sparsity->weight), density, {block.rows, block.columns}, choice.reason};
    if (bsr)
      step.flops = std::llround(static_cast<double>(step.flops) * density);
  }
  return step;
}

} // namespace tenon
