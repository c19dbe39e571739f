#include "compiler/onnx/sizes/Values.h"

#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/sizes/Tracer.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"
#include "ir/ControlFlow.h"
#include "ir/support/CheckMessage.h"

namespace tenon::onnx {
namespace {

/// The most elements of a tensor that is taken for sizes: pads at the largest rank.
constexpr int64_t mostSizes = 2 * limits::rank;

bool isSmall(const Tensor &x) { return x.count().isFixed() && x.count() <= mostSizes; }

/// "Range_7.size", after the node that reads it.
std::string symbolName(const Graph &graph) {
  SmallVector<StringRef> nodes = nodesOf(graph.location);
  return (nodes.empty() ? "size" : nodes.front().str()) + ".size";
}

} // namespace

Tensor scalarOf(Graph &graph, Extent extent) { return reshape(constant(graph, extent), {}); }

Tensor constant(Graph &graph, ArrayRef<Extent> extents) {
  if (isFixed(extents))
    return constant(graph, fixed(extents));
  return generate(graph, DType::Int64, Extent(std::ssize(extents)), {}, {}, [&](const Body &body) {
    Expr element = body.integer(extents.back());
    for (auto [position, extent] : llvm::enumerate(extents.drop_back()))
      element = select(equal(body.index(0), position), body.integer(extent), element);
    return element;
  });
}

SmallVector<std::optional<Extent>> formulasOf(const Tensor &x) {
  int64_t count = fixedSize(*x.graph, x.count(), "the length of a list of sizes");
  SmallVector<std::optional<Extent>> formulas;
  if (isKnown(x)) {
    llvm::append_range(formulas, knownExtents(x));
    return formulas;
  }
  require(count <= limits::steps, "a list of {0} sizes passes the limit of {1}", count,
          limits::steps);
  Value integers = castTo(x, DType::Int64).value;
  for (int64_t position = 0; position < count; ++position)
    formulas.push_back(x.graph->tracer().wholeNumberAt({integers, position}));
  return formulas;
}

std::optional<Shape> extentsIfKnown(const Tensor &x) {
  if (!isSmall(x))
    return std::nullopt;
  Shape extents;
  for (int64_t position = 0; position < x.count(); ++position) {
    std::optional<Extent> formula = x.graph->tracer().wholeNumberAt({x.value, position});
    // The tracer reads every integer as signed.
    if (!formula || (isUnsigned(x.type) && formula->isFixed() && *formula < 0))
      return std::nullopt;
    extents.push_back(*formula);
  }
  return extents;
}

Extent newSymbol(Graph &graph, StringRef name, const SizeRange &range) {
  int64_t typical = range.typical.value_or(std::min(typicalLength, range.max.typical()));
  return graph.symbols.create(name, range.min.lowest(), range.max.highest(), typical);
}

Shape sizesFrom(const Tensor &x, StringRef role, const SizeRange &range) {
  Graph &graph = *x.graph;
  Tensor integers = flatten(castTo(x, DType::Int64));
  Shape sizes;
  for (auto [position, formula] : llvm::enumerate(formulasOf(integers))) {
    Element element{integers.value, static_cast<int64_t>(position)};
    if (!formula) // it may repeat an earlier one
      formula = graph.tracer().wholeNumberAt(element);
    if (!formula) {
      // A range of one number would leave no symbol to check.
      SizeRange wide{range.min, std::max(range.max.highest(), range.min.lowest() + 1),
                     range.typical};
      if (std::optional<int64_t> estimate = graph.tracer().estimateAt(element))
        wide.typical = estimate;
      formula = newSymbol(graph, symbolName(graph), wide);
      SizeOp::create(graph.builder, graph.location, pick(integers, 0, element.position).value,
                     *formula,
                     escapeBraces(role) + " is {value}, but must be from {low} to {high}");
      graph.tracer().bind(element, *formula);
    }
    Extent max = range.max == largestSize ? unbounded : range.max;
    if (max == unbounded)
      require(graph, isAtLeast(*formula, range.min), "{0} is {1}, but must be at least {2}", role,
              *formula, range.min);
    else
      require(graph, isBetween(*formula, range.min, max), "{0} is {1}, but must be from {2} to {3}",
              role, *formula, range.min, max);
    sizes.push_back(*formula);
  }
  return sizes;
}

Extent sizeFrom(const Tensor &x, StringRef role, const SizeRange &range) {
  return sizesFrom(reshape(x, {}), role, range)[0];
}

Shape offsetsFrom(const Tensor &x, StringRef role) {
  Shape offsets;
  for (auto [position, formula] : llvm::enumerate(formulasOf(x))) {
    if (formula) {
      offsets.push_back(*formula);
      continue;
    }
    // No symbol is negative, so this takes one for each sign.
    Tensor element = castTo(pick(flatten(x), 0, static_cast<int64_t>(position)), DType::Int64);
    Tensor above = map(element, [](Expr it) { return maximum(it, 0); });
    Extent positive = sizeFrom(above, role, {.typical = 1});
    offsets.push_back(positive - sizeFrom(above - element, role, {.typical = 0}));
  }
  return offsets;
}

std::optional<Series> seriesOf(const Tensor &x) {
  Value line = x.value;
  while (auto view = line.getDefiningOp<BroadcastOp>())
    line = view.getInput();
  Extent count = productOf(shapeOf(line));
  if (isFloat(x.type) || isUnsigned(x.type) || count.isFixed())
    return std::nullopt;
  Extent place = Extent::of(x.value.getContext(), {-1, "place"});
  std::optional<Extent> element = x.graph->tracer().wholeNumberAt({line, place});
  if (!element)
    return std::nullopt;
  auto at = [&](Extent position) {
    return element->substituted([&](Extent it) { return it == place ? position : it; });
  };
  Extent start = at(0), step = at(1) - start;
  if (step.isOpen() || step == 0 || *element != start + step * place)
    return std::nullopt;
  return Series{start, step.fixed(), Shape(shapeOf(line))};
}

Tensor simplified(const Tensor &x) {
  if (!x.value || !x.graph->symbols.any() || isHalf(x.type) || isKnown(x))
    return x;
  std::optional<Shape> extents = extentsIfKnown(x);
  if (!extents || extents->empty())
    return x;
  return reshape(castTo(constant(*x.graph, *extents), x.type), x.shape());
}

} // namespace tenon::onnx
