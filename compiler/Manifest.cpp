#include "compiler/Manifest.h"

#include "ir/Choices.h"
#include "ir/weights/Sparsity.h"
#include "schedules/Description.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using llvm::json::Array;
using llvm::json::Object;

namespace tenon {
namespace {

constexpr int formatVersion = 1;

/// Names come from the model, and JSON must be UTF-8.
std::string text(StringRef name) {
  return llvm::json::isUTF8(name) ? name.str() : llvm::json::fixUTF8(name);
}

Object describePort(Value tensor, mlir::DictionaryAttr attributes) {
  Object port{{"name", text(attributes.getAs<mlir::StringAttr>(port::name))},
              {"dtype", attributes.getAs<mlir::StringAttr>(port::dtype).str()},
              {"shape", Array(shapeOf(tensor))}};
  if (auto limit = attributes.getAs<mlir::IntegerAttr>(port::limit))
    port["limit"] = limit.getInt();
  return port;
}

Object describeSparsity(Operation *kernel, const Sparsity &sparsity, BlockShape block,
                        StringRef reason) {
  return Object{{"weight", text(sparsity.weight)},
                {"density", densityOf(kernel, block)},
                {"block", Array{block.rows, block.columns}},
                {"reason", reason.str()}};
}

/// A kernel does not say which of its checks failed, so where it has several, each names its node.
std::string describeFailure(Operation *kernel) {
  SmallVector<CheckOp> checks;
  kernel->walk([&](CheckOp check) { checks.push_back(check); });
  if (checks.size() == 1)
    return text(checks[0].getMessage());
  SmallVector<std::string> causes;
  for (CheckOp check : checks) {
    std::string cause = llvm::formatv("in '{0}', {1}", llvm::join(nodesOf(check.getLoc()), "', '"),
                                      check.getMessage());
    if (!llvm::is_contained(causes, cause))
      causes.push_back(cause);
  }
  return text(llvm::join(causes, "; or "));
}

Object describeKernel(Operation *kernel) {
  Choice choice = choiceOf(kernel);
  int64_t bytes = 0;
  for (Value argument : argumentsOf(kernel))
    bytes += layoutOf(argument)->footprint() * bytesOf(elementOf(argument));

  auto bsr = isa<MatmulOp>(kernel) ? kernel->getOperand(1).getDefiningOp<BsrOp>() : nullptr;
  Object entry{{"kind", kindOf(kernel)},
               {"nodes", Array(llvm::map_range(nodesOf(kernel->getLoc()), text))},
               {"key", choice.key},
               {"schedule", choice.schedule.str()},
               {"sparse", static_cast<bool>(bsr)},
               {"tuned", choice.tuned},
               {"flops", flopsOf(kernel)},
               {"bytes", bytes},
               {"failure", describeFailure(kernel)}};
  if (std::optional<Sparsity> sparsity = sparsityOf(kernel)) {
    BlockShape block =
        bsr ? BlockShape{bsr.getBlock()[0], bsr.getBlock()[1]} : naturalBlockOf(kernel);
    entry["sparsity"] = describeSparsity(kernel, *sparsity, block, choice.reason);
    if (bsr)
      entry["flops"] =
          std::llround(static_cast<double>(flopsOf(kernel)) * densityOf(kernel, block));
  }
  return entry;
}

} // namespace

Object describeModule(ArrayRef<Target> targets) {
  const Target &first = targets.front();
  auto names = llvm::map_range(targets, [](const Target &target) { return target.name; });
  return Object{{"format", formatVersion},
                {"producer", "tenon " TENON_VERSION},
                {"target", Object{{"name", llvm::join(names, ",")},
                                  {"arch", first.arch},
                                  {"cpu", first.cpu},
                                  {"device", first.device == Device::Cpu ? "cpu" : "opencl"}}},
                {"threads", first.threads}};
}

Object describeVariant(FuncOp function, const std::map<std::string, int64_t> &dims) {
  Array inputs, outputs, kernels, elided;
  for (mlir::BlockArgument input : function.getArguments())
    inputs.push_back(describePort(input, function.getArgAttrDict(input.getArgNumber())));
  for (auto [number, output] : llvm::enumerate(function.front().getTerminator()->getOperands()))
    outputs.push_back(describePort(output, function.getResultAttrDict(number)));

  llvm::StringSet<> launched;
  for (Operation &op : function.front()) {
    if (isKernel(&op)) {
      kernels.push_back(describeKernel(&op));
      launched.insert_range(nodesOf(op.getLoc()));
    }
  }
  if (auto nodes = function->getAttrOfType<mlir::ArrayAttr>(nodesAttr))
    for (StringRef node : nodes.getAsValueRange<mlir::StringAttr>())
      if (!launched.contains(node))
        elided.push_back(text(node));

  Object sizes;
  for (const auto &[name, size] : dims)
    sizes[text(name)] = size;
  return Object{
      {"dims", std::move(sizes)},
      {"inputs", std::move(inputs)},
      {"outputs", std::move(outputs)},
      {"arena_bytes", function->getAttrOfType<mlir::IntegerAttr>(arenaBytesAttr).getInt()},
      {"kernels", std::move(kernels)},
      {"elided", std::move(elided)}};
}

} // namespace tenon
