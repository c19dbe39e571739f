// Replaces each weight by the form that its kernel asks for. packing/ has a file for each.
#include "ir/Attributes.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/lowering/packing/Packers.h"
#include "passes/lowering/packing/TiedTables.h"

namespace tenon {
namespace {

/// Null unless the packing is Winograd's in one dimension.
const WinogradPacking *asLines(Operation *kernel, const Packing &packing) {
  return rankOf(kernel->getOperand(1)) == 3 ? std::get_if<WinogradPacking>(&packing) : nullptr;
}

Value pack(Operation *kernel, const Packing &packing) {
  OpBuilder builder(kernel);
  GraphBuilder graph(builder, kernel->getLoc());
  Type type = kernel->getOperand(1).getType();
  WeightMatrix matrix(unwrap(packableWeight(kernel)));
  if (const WinogradPacking *lines = asLines(kernel, packing)) {
    TapGroups groups(cast<ConvOp>(kernel), lines->tile);
    return PackedOp::create(builder, graph.location, type,
                            packLines(graph, matrix, lines->width, groups));
  }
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
  // Kernels of one kind that ask for the same packing of a weight share it. The groups of a line's
  // taps also depend on its stride.
  using Format = std::tuple<mlir::OperationName, mlir::Attribute, int64_t>;
  llvm::DenseMap<Value, llvm::SmallDenseMap<Format, Value>> packed;
  for (Fusible kernel : opsOf<Fusible>(function)) {
    std::optional<Packing> packing = choiceOf(kernel).preferences.packing;
    if (!packing)
      continue;
    if (shouldStop())
      return;
    Value weight = kernel->getOperand(1);
    int64_t stride = asLines(kernel, *packing) ? cast<ConvOp>(*kernel).getStrides()[0] : 1;
    Value &shared = packed[weight][{kernel->getName(), kernel->getAttr(packingAttr), stride}];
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
