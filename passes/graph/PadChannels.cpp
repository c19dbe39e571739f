#include "ir/Quantization.h"
#include "ir/support/Invariant.h"
#include "ir/weights/Packing.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

namespace tenon {
namespace {

/// The floats of a GPU's widest load.
constexpr int64_t vectorChannels = 4;

/// With fewer, the zeros would cost more arithmetic than the wider loads save.
constexpr int64_t fewestChannels = 3;

Value paddedInput(const GraphBuilder &graph, Value input, int64_t channels) {
  Shape shape(shapeOf(input));
  Extent existing = std::exchange(shape[1], channels);
  return graph.map(shape, {}, input, [&](const Body &body) {
    auto point =
        llvm::map_to_vector(llvm::seq(std::ssize(shape)), [&](int64_t d) { return body.index(d); });
    Expr channel = std::exchange(point[1], minimum(point[1], existing - 1));
    Expr element = body.read(body.tables[0], point);
    return select(channel < existing, element, element.like(0));
  });
}

Value paddedWeight(const GraphBuilder &graph, Value weight, int64_t channels) {
  Shape shape(shapeOf(weight));
  std::vector<float> elements(countOf(shape));
  unwrap(viewConstant(weight)).copyTo(reinterpret_cast<char *>(elements.data()));
  int64_t filter = countOf(ArrayRef(shape).drop_front());
  shape[1] = channels;
  int64_t paddedFilter = countOf(ArrayRef(shape).drop_front());
  std::vector<float> padded(countOf(shape));
  for (int64_t output = 0; output < shape[0].fixed(); ++output)
    std::copy_n(&elements[output * filter], filter, &padded[output * paddedFilter]);
  Value result =
      createConstant(graph.builder, graph.location, withShape(weight, shape), std::move(padded));
  if (mlir::Attribute narrow = rootOf(weight).getDefiningOp()->getAttr(widenedFromAttr))
    result.getDefiningOp()->setAttr(widenedFromAttr, narrow);
  return result;
}

} // namespace

void padChannels(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (ConvOp conv : opsOf<ConvOp>(function)) {
    if (conv.getGroups() != 1 || !constantWeight(conv))
      continue;
    int64_t channels = shapeOf(conv.getWeight())[1].fixed();
    if (channels < fewestChannels || channels % vectorChannels == 0)
      continue;
    channels = roundUp(channels, vectorChannels);
    GraphBuilder graph = GraphBuilder::before(builder, conv);
    conv.getInputMutable().assign(paddedInput(graph, conv.getInput(), channels));
    conv.getWeightMutable().assign(paddedWeight(graph, conv.getWeight(), channels));
  }
  eliminateDeadCode(function);
}

} // namespace tenon
