// Replaces each weight by the form that its kernel asks for. packing/ has a file for each.
#include "ir/Attributes.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/lowering/packing/Packers.h"

namespace tenon {
namespace {

Value pack(Operation *kernel, const Packing &packing) {
  OpBuilder builder(kernel);
  GraphBuilder graph(builder, kernel->getLoc());
  Type type = kernel->getOperand(1).getType();
  WeightMatrix matrix(unwrap(packableWeight(kernel)));
  return std::visit(
      llvm::makeVisitor([&](const BsrPacking &bsr) { return packBsr(graph, type, matrix, bsr); },
                        [&](const auto &dense) -> Value {
                          return PackedOp::create(builder, graph.location, type,
                                                  packData(graph, matrix, dense));
                        }),
      packing);
}

} // namespace

void packWeights(FuncOp function, ShouldStop shouldStop) {
  // Kernels of one kind that ask for the same packing of a weight share it.
  using Format = std::pair<mlir::OperationName, mlir::Attribute>;
  llvm::DenseMap<Value, llvm::SmallDenseMap<Format, Value>> packed;
  for (Fusible kernel : opsOf<Fusible>(function)) {
    std::optional<Packing> packing = choiceOf(kernel).preferences.packing;
    if (!packing)
      continue;
    if (shouldStop())
      return;
    Value weight = kernel->getOperand(1);
    Value &shared = packed[weight][{kernel->getName(), kernel->getAttr(packingAttr)}];
    if (!shared)
      shared = pack(kernel, *packing);
    kernel->setOperand(1, shared);
    if (weight.use_empty()) {
      packed.erase(weight);
      eraseWithOperands(weight.getDefiningOp());
    }
  }
}

} // namespace tenon
