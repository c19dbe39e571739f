// The members' panels are laid end to end, so each result is a slice that starts with a panel.
#include "ir/BlockQuantization.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

bool canBeFused(BlockMatmulOp matmul) {
  // A shared weight would be stored twice.
  return matmul.getPrologue().empty() && matmul.getEpilogue().empty() && !matmul.getEpsilon() &&
         matmul.getWeight().getDefiningOp<ConstantOp>() && matmul.getWeight().hasOneUse();
}

bool areSiblings(BlockMatmulOp a, BlockMatmulOp b) {
  return a.getInput() == b.getInput() && packingOf(a) == packingOf(b) &&
         a.getInt8Activations() == b.getInt8Activations();
}

/// If all that is done with the result of `matmul` is to add a constant to each column, takes that
/// sum out of the graph, and leaves the constants in `biases`. Returns the sum, which is then dead.
Operation *takeBias(BlockMatmulOp matmul, llvm::MutableArrayRef<float> biases) {
  Value product = matmul;
  while (product.hasOneUse() && isa<ReshapeOp>(*product.user_begin()))
    product = product.user_begin()->getResult(0);
  auto map = product.hasOneUse() ? dyn_cast<MapOp>(*product.user_begin()) : nullptr;
  auto sum = llvm::dyn_cast_or_null<mlir::arith::AddFOp>(soleOperationOf(map));
  if (!sum || map.getInputs().size() != 2 || sum.getLhs() == sum.getRhs() ||
      !llvm::all_of(sum.getOperands(), llvm::IsaPred<mlir::BlockArgument>))
    return nullptr;
  std::optional<ConstantView> bias = viewConstant(map.getInputs()[map.getInputs()[0] == product]);
  std::optional<Layout> layout = bias ? bias->layout.reshaped(shapeOf(matmul)) : std::nullopt;
  if (!layout || !layout->isUniformAlong(0))
    return nullptr;
  for (int64_t column = 0; column < shapeOf(matmul)[1].fixed(); ++column)
    biases[column] = bias->at<float>(layout->offsetOf({0, column}).fixed());
  map.replaceAllUsesWith(product);
  return map;
}

Value concatWeights(const GraphBuilder &graph, ArrayRef<BlockMatmulOp> members) {
  BlockMatmulOp first = members.front();
  Shape shape(shapeOf(first.getWeight()));
  shape[0] = 0;
  std::vector<char> bytes;
  for (BlockMatmulOp member : members) {
    Value weight = member.getWeight();
    shape[0] += shapeOf(weight)[0];
    size_t start = bytes.size();
    bytes.resize(start + bytesOf(weight).fixed());
    unwrap(viewConstant(weight)).copyTo(&bytes[start]);
  }
  return createConstant(graph.builder, graph.location, withShape(first.getWeight(), shape),
                        std::move(bytes));
}

void fuse(ArrayRef<BlockMatmulOp> members) {
  BlockMatmulOp first = members.front();
  BlockPacking packing = packingOf(first);
  SmallVector<Operation *> fusedOps(members);
  Integers starts;
  std::vector<float> biases;
  for (BlockMatmulOp member : members) {
    starts.push_back(std::ssize(biases));
    biases.resize(starts.back() + roundUp(shapeOf(member)[1].fixed(), packing.width), -0.0F);
    if (Operation *sum = takeBias(member, llvm::MutableArrayRef(biases).drop_front(starts.back())))
      fusedOps.push_back(sum);
  }

  OpBuilder builder(first);
  GraphBuilder graph(builder, locationOf(fusedOps));
  int64_t columns = std::ssize(biases);
  Value fused =
      createBlockMatmul(builder, graph.location, first.getInput(), concatWeights(graph, members),
                        packing, columns, first.getInt8Activations());
  if (fusedOps.size() > members.size()) {
    Value bias =
        createConstant(builder, graph.location, withShape(fused, {1, columns}), std::move(biases));
    fused = graph.map(shapeOf(fused), {fused, bias}, {},
                      [](const Body &body) { return body.inputs[0] + body.inputs[1]; });
  }
  for (auto [position, start] : llvm::enumerate(starts)) {
    BlockMatmulOp member = members[position];
    member.replaceAllUsesWith(graph.sliceAlong(fused, 1, start, shapeOf(member)[1]));
  }
  for (BlockMatmulOp member : members)
    eraseWithOperands(member);
}

} // namespace

void fuseBlockMatmulsHorizontally(FuncOp function) {
  SmallVector<SmallVector<BlockMatmulOp, 3>> families;
  for (BlockMatmulOp matmul : function.getOps<BlockMatmulOp>()) {
    if (!canBeFused(matmul))
      continue;
    auto *family =
        llvm::find_if(families, [&](const auto &each) { return areSiblings(each[0], matmul); });
    (family == families.end() ? families.emplace_back() : *family).push_back(matmul);
  }
  for (ArrayRef<BlockMatmulOp> members : families)
    if (members.size() > 1)
      fuse(members);
  if (!families.empty())
    eliminateDeadCode(function);
}

} // namespace tenon
