// Replaces each weight by the form that its kernel asks for. packing/ has a file for each.
#include "ir/Attributes.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/lowering/packing/Packers.h"
#include "passes/lowering/packing/TiedTables.h"

namespace tenon {
namespace {

Value pack(Operation *kernel, const Packing &packing) {
  OpBuilder builder(kernel);
  GraphBuilder graph(builder, kernel->getLoc());
  Type type = kernel->getOperand(1).getType();
  WeightMatrix matrix(unwrap(packableWeight(kernel)));
  auto asPacked = [&](Value data) -> Value {
    return PackedOp::create(builder, graph.location, type, data);
  };
  return std::visit(
      llvm::makeVisitor(
          [&](const BsrPacking &bsr) { return packBsr(graph, type, matrix, bsr); },
          [&](const WinogradPacking &winograd) {
            return asPacked(packData(graph, matrix, winograd, cast<ConvOp>(kernel)));
          },
          [&](const auto &dense) { return asPacked(packData(graph, matrix, dense)); }),
      packing);
}

} // namespace

void packWeights(FuncOp function, ShouldStop shouldStop) {
  // Kernels of one kind that ask for the same packing of a weight share it. Winograd's also
  // depends on the strides.
  using Format = std::tuple<mlir::OperationName, mlir::Attribute, mlir::Attribute>;
  llvm::DenseMap<Value, llvm::SmallDenseMap<Format, Value>> packed;
  for (Fusible kernel : opsOf<Fusible>(function)) {
    std::optional<Packing> packing = choiceOf(kernel).preferences.packing;
    if (!packing)
      continue;
    if (shouldStop())
      return;
    Value weight = kernel->getOperand(1);
    mlir::Attribute strides;
    if (std::holds_alternative<WinogradPacking>(*packing))
      strides = cast<ConvOp>(*kernel).getStridesAttr();
    Value &shared = packed[weight][{kernel->getName(), kernel->getAttr(packingAttr), strides}];
    if (!shared)
      shared = pack(kernel, *packing);
    kernel->setOperand(1, shared);
    if (weight.use_empty()) {
      packed.erase(weight);
      eraseWithOperands(weight.getDefiningOp());
    }
  }
  shareTiedTables(function);
}

} // namespace tenon
