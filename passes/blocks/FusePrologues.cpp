// A block matmul copies its activations into scratch in any case. Work on the way there saves a
// launch, which a step of one token cannot share among threads.
#include "ir/BlockQuantization.h"
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

bool normalizesRows(NormalizeOp norm, Value rows) {
  return static_cast<int64_t>(norm.getAxis()) == rankOf(norm) - 1 &&
         shapeOf(norm).back() == shapeOf(rows).back() && elementOf(norm.getInput()).isF32() &&
         llvm::all_of(viewsOf(rows), llvm::IsaPred<ReshapeOp>);
}

bool canFuse(Operation *producer, BlockMatmulOp matmul) {
  Value input = matmul.getInput();
  auto norm = llvm::dyn_cast_or_null<NormalizeOp>(producer);
  bool isPrologue = norm ? normalizesRows(norm, input)
                         : isElementwise(producer) && producer->getNumOperands() > 0;
  return isPrologue && matmul.getPrologue().empty() && !matmul.getEpsilon() && input.hasOneUse() &&
         isOnlyUsedBy(input, matmul) && viewsCommute(producer, input);
}

void fuse(Operation *producer, BlockMatmulOp matmul) {
  OpBuilder builder(matmul);
  GraphBuilder graph(builder, producer->getLoc());
  Value input = matmul.getInput();
  auto operands = llvm::map_to_vector(producer->getOperands(), [&](Value operand) {
    return replayViews(graph, viewsOf(input), operand);
  });
  matmul.getInputMutable().set(operands.front());
  matmul.getOthersMutable().append(ArrayRef(operands).drop_front());
  // The epilogue of a normalisation takes what the body of a map does: an element of each operand.
  matmul.getPrologue().takeBody(producer->getRegion(0));
  if (auto norm = dyn_cast<NormalizeOp>(producer)) {
    matmul.setEpsilonAttr(norm.getEpsilonAttr());
    matmul.setCentered(norm.getCentered());
  }
  matmul->setLoc(locationOf({producer, matmul}));
  eraseWithOperands(input.getDefiningOp());
}

} // namespace

void fusePrologues(FuncOp function) {
  for (BlockMatmulOp matmul : opsOf<BlockMatmulOp>(function))
    if (Operation *producer = rootOf(matmul.getInput()).getDefiningOp(); canFuse(producer, matmul))
      fuse(producer, matmul);
}

} // namespace tenon
