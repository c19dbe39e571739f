// A half float has 11 digits, and ends at 65504. That suits what a network's layers pass on, and
// not masks, positions, or sums of squares. So a tensor is stored so only if it derives from a
// product, and no softmax, reduction or scan reads it.
#include "ir/BlockQuantization.h"
#include "ir/Compute.h"
#include "ir/Exactness.h"
#include "ir/HalfStorage.h"
#include "ir/Quantization.h"
#include "passes/Passes.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace tenon {
namespace {

bool isProduct(Operation *op) { return isa<MatmulOp, BlockMatmulOp, ConvOp, AttentionOp>(op); }

/// Whether every op that reads `value`, through any views, can do with half floats.
bool canBeReadAsHalves(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    if (isView(user))
      return canBeReadAsHalves(user->getResult(0));
    return isa<ConcatOp>(user) ||
           (isKernel(user) && !isa<SoftmaxOp, ReduceOp, ComputeOp, RangeOp, ProgramOp>(user));
  });
}

bool canBeWrittenAsHalves(Operation *op) {
  return isa<ConcatOp>(op) ||
         (isKernel(op) && !isa<ReduceOp, ComputeOp, RangeOp, ProgramOp>(op) && !isExact(op));
}

} // namespace

void storeActivationsAsHalves(FuncOp function) {
  llvm::DenseSet<Value> activations;
  // A concat and its inputs are one piece of memory.
  llvm::EquivalenceClasses<void *> buffers;
  for (Operation &op : function.front()) {
    auto isActivation = [&](Value operand) { return activations.contains(operand); };
    if (isProduct(&op) || llvm::any_of(op.getOperands(), isActivation))
      activations.insert_range(op.getResults());
    if (isa<ConcatOp>(op))
      for (Value input : op.getOperands())
        buffers.unionSets(op.getResult(0).getAsOpaquePointer(), rootOf(input).getAsOpaquePointer());
  }

  auto qualifies = [&](void *member) {
    Value root = Value::getFromOpaquePointer(member);
    return activations.contains(root) && elementOf(root).isF32() &&
           canBeWrittenAsHalves(root.getDefiningOp()) && canBeReadAsHalves(root);
  };
  for (Operation &op : function.front()) {
    if (op.getNumResults() != 1)
      continue;
    void *result = op.getResult(0).getAsOpaquePointer();
    buffers.insert(result);
    if (llvm::all_of(buffers.members(result), qualifies))
      op.setAttr(halfStorageAttr, mlir::UnitAttr::get(op.getContext()));
  }
}

} // namespace tenon
