#include "ir/Exactness.h"
#include "ir/builders/Matrices.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

/// A matmul that takes the place of `original`, and is exact if that is.
Value matmulFor(const GraphBuilder &graph, Operation *original, Value lhs, Value rhs) {
  Value result = graph.matmul(lhs, rhs);
  if (isExact(original))
    markExact(result.getDefiningOp());
  result.getDefiningOp<MatmulOp>().setUnsignedInput(original->hasAttr("unsigned_input"));
  return result;
}

/// True for a 1x1 convolution of one group that reads no padding.
bool isPointwise(ConvOp conv) {
  ArrayRef<Extent> input = shapeOf(conv.getInput()).drop_front(2);
  for (auto [in, out, stride, pad] :
       llvm::zip(input, shapeOf(conv).drop_front(2), conv.getStrides(), conv.getPads()))
    if (pad != 0 || !isSurelyBelow((out - 1) * stride, in))
      return false;
  return conv.getGroups() == 1 && productOf(shapeOf(conv.getWeight()).drop_front(2)) == 1;
}

/// Pixels become rows, so a plain result is channels-last.
Value asMatmul(const GraphBuilder &graph, ConvOp conv) {
  ArrayRef<Extent> weight = shapeOf(conv.getWeight());
  Shape sampled(shapeOf(conv));
  Integers steps{1, 1};
  sampled[1] = weight[1];
  llvm::append_range(steps, conv.getStrides());
  Value input = graph.slice(conv.getInput(), Shape(sampled.size(), 0), steps, sampled);

  auto channelsLast = llvm::to_vector(llvm::seq<int64_t>(rankOf(conv)));
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  Value rows = graph.reshape(graph.transpose(input, channelsLast),
                             {sampled[0] * productOf(ArrayRef(sampled).drop_front(2)), weight[1]});
  Value matrix = graph.transpose(graph.reshape(conv.getWeight(), weight.take_front(2)), {1, 0});
  Value result = graph.reshape(matmulFor(graph, conv, rows, matrix),
                               mlir::applyPermutation(shapeOf(conv), channelsLast));
  return graph.transpose(result, mlir::invertPermutationVector(channelsLast));
}

/// `lhs` by `rhs`. If the whole batch shares one constant B, the batch is collapsed into M.
Value multiply(const GraphBuilder &graph, MatmulOp original, Value lhs, Value rhs) {
  std::optional<ConstantView> weight = viewConstant(rhs);
  int64_t batchRank = rankOf(rhs) - 2;
  if (!weight || !llvm::all_of(llvm::seq(batchRank),
                               [&](int64_t d) { return weight->layout.isUniformAlong(d); }))
    return matmulFor(graph, original, lhs, rhs);
  Shape matrix(shapeOf(rhs).take_back(2)), result(shapeOf(lhs));
  // An open batch may be empty, but the constant behind it is not.
  for (int64_t d = 0; d < batchRank; ++d)
    rhs = graph.sliceAlong(rhs, d, 0, 1);
  result.back() = matrix[1];
  Value rows = graph.reshape(lhs, {productOf(shapeOf(lhs).drop_back()), matrix[0]});
  return graph.reshape(matmulFor(graph, original, rows, graph.reshape(rhs, matrix)), result);
}

} // namespace

void canonicalizeMatmuls(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    GraphBuilder graph = GraphBuilder::before(builder, matmul);
    Value lhs = matmul.getLhs(), rhs = matmul.getRhs();
    if (!matmul.getEpilogue().empty())
      continue;
    if (viewConstant(lhs) && !viewConstant(rhs) && !matmul.getUnsignedInput()) {
      // A B = (B' A')'
      Value a = swapLastTwo(graph, rhs), b = swapLastTwo(graph, lhs);
      matmul.replaceAllUsesWith(swapLastTwo(graph, multiply(graph, matmul, a, b)));
    } else if (rankOf(rhs) > 2) {
      matmul.replaceAllUsesWith(multiply(graph, matmul, lhs, rhs));
    }
  }
  for (ConvOp conv : opsOf<ConvOp>(function))
    if (conv.getEpilogue().empty() && isPointwise(conv))
      conv.replaceAllUsesWith(asMatmul(GraphBuilder::before(builder, conv), conv));
  eliminateDeadCode(function);
}

} // namespace tenon
