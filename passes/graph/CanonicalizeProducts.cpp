#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

bool isPointwise(ConvOp conv) {
  ArrayRef<Extent> input = shapeOf(conv.getInput()).drop_front(2);
  for (auto [in, out, stride, pad] :
       llvm::zip(input, shapeOf(conv).drop_front(2), conv.getStrides(), conv.getPads()))
    if (pad != 0 || (out - 1) * stride >= in)
      return false;
  return conv.getGroups() == 1 && countOf(shapeOf(conv.getWeight()).drop_front(2)) == 1;
}

/// Pixels become rows, so a plain result is channels-last.
Value asMatmul(const GraphBuilder &graph, ConvOp conv) {
  ArrayRef<Extent> weight = shapeOf(conv.getWeight());
  Shape sampled(shapeOf(conv)), steps{1, 1};
  sampled[1] = weight[1];
  llvm::append_range(steps, conv.getStrides());
  Value input = graph.slice(conv.getInput(), Shape(sampled.size(), 0), steps, sampled);

  auto channelsLast = llvm::to_vector(llvm::seq<int64_t>(rankOf(conv)));
  std::rotate(channelsLast.begin() + 1, channelsLast.begin() + 2, channelsLast.end());
  Value rows = graph.reshape(graph.transpose(input, channelsLast),
                             {countOf(sampled) / weight[1], weight[1]});
  Value matrix = graph.transpose(graph.reshape(conv.getWeight(), weight.take_front(2)), {1, 0});
  Value result = graph.reshape(graph.matmul(rows, matrix),
                               mlir::applyPermutation(shapeOf(conv), channelsLast));
  return graph.transpose(result, mlir::invertPermutationVector(channelsLast));
}

Value swapLastTwo(const GraphBuilder &graph, Value tensor) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(rankOf(tensor)));
  std::swap(order.end()[-1], order.end()[-2]);
  return graph.transpose(tensor, order);
}

/// `lhs` by `rhs`, with the batch joining the rows if one constant matrix serves all of it.
Value multiply(const GraphBuilder &graph, Value lhs, Value rhs) {
  std::optional<ConstantView> weight = viewConstant(rhs);
  int64_t batchRank = rankOf(rhs) - 2;
  if (!weight || !llvm::all_of(llvm::seq(batchRank),
                               [&](int64_t d) { return weight->layout.isUniformAlong(d); }))
    return graph.matmul(lhs, rhs);
  Shape matrix(shapeOf(rhs).take_back(2)), result(shapeOf(lhs));
  for (int64_t d = 0; d < batchRank; ++d)
    rhs = graph.sliceAlong(rhs, d, 0, 1);
  result.back() = matrix[1];
  Value rows = graph.reshape(lhs, {countOf(shapeOf(lhs).drop_back()), matrix[0]});
  return graph.reshape(graph.matmul(rows, graph.reshape(rhs, matrix)), result);
}

} // namespace

void canonicalizeProducts(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (MatmulOp matmul : opsOf<MatmulOp>(function)) {
    GraphBuilder graph = GraphBuilder::before(builder, matmul);
    Value lhs = matmul.getLhs(), rhs = matmul.getRhs();
    if (!matmul.getEpilogue().empty())
      continue;
    if (viewConstant(lhs) && !viewConstant(rhs))
      matmul.replaceAllUsesWith(
          swapLastTwo(graph, multiply(graph, swapLastTwo(graph, rhs), swapLastTwo(graph, lhs))));
    else if (rankOf(rhs) > 2)
      matmul.replaceAllUsesWith(multiply(graph, lhs, rhs));
  }
  for (ConvOp conv : opsOf<ConvOp>(function))
    if (conv.getEpilogue().empty() && isPointwise(conv))
      conv.replaceAllUsesWith(asMatmul(GraphBuilder::before(builder, conv), conv));
  eliminateDeadCode(function);
}

} // namespace tenon
