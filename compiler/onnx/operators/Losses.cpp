// Classification losses.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

Tensor lossOf(const Node &node, const Tensor &logProbabilities) {
  Graph &graph = node.graph();
  Tensor targets = castTo(node.integerInput(1), DType::Int64), classWeights = node.optional(2);
  Tensor zero = fill(graph, logProbabilities.type, {}, 0);
  Tensor counted = fill(graph, DType::Bool, targets.shape(), 1);
  if (node.has("ignore_index")) {
    int64_t ignored = node.integer("ignore_index");
    counted =
        mapTo(DType::Bool, targets, [&](ArrayRef<Expr> it) { return notEqual(it[0], ignored); });
    targets = where(counted, targets, fill(graph, DType::Int64, {}, 0));
  }
  Extent classes = logProbabilities.extent(1);
  targets = checkBetween(targets, 0, classes - 1, "a target");
  Tensor weights = classWeights ? gather(reshape(classWeights, classes), targets, 0) : zero + 1;
  Tensor chosen = pick(gatherElements(logProbabilities, unsqueeze(targets, 1), 1), 1, 0);
  Tensor losses = where(counted, chosen * weights * -1, zero);

  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  auto total = [](const Tensor &x) { return reshape(reduce(Combiner::Sum, flatten(x), 0), {}); };
  if (reduction == "none")
    return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(where(counted, weights, zero));
}

Tensor negativeLogLikelihood(const Node &node) { return lossOf(node, node.floatInput(0)); }

Results softmaxCrossEntropy(const Node &node) {
  Tensor logProbabilities = logSoftmax(node.input(0), 1);
  return {lossOf(node, logProbabilities), logProbabilities};
}

} // namespace

Family lossOperators() {
  return {"Losses",
          {{"NegativeLogLikelihoodLoss", negativeLogLikelihood},
           {"SoftmaxCrossEntropyLoss", softmaxCrossEntropy}}};
}

} // namespace tenon::onnx
