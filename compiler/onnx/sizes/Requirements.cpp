#include "compiler/onnx/sizes/Requirements.h"

#include "compiler/onnx/sizes/Symbols.h"
#include "ir/ControlFlow.h"
#include "ir/extents/Formula.h"
#include "ir/support/CheckMessage.h"

namespace tenon::onnx {
namespace {

/// The symbols of `extent`. One that a branch gives stands for those that pick the branch, if any.
SmallVector<Extent> decidingSymbols(const Graph &graph, Extent extent) {
  SmallVector<Extent> symbols;
  extent.collectSymbols(symbols);
  FuncOp function = graph.function;
  for (BranchOp branch : function.getOps<BranchOp>())
    if (std::optional<Extent> test = branch.getTest())
      for (Value output : branch.getOutputs())
        for (Extent own : shapeOf(output))
          if (own.symbol() && !graph.symbols.isOfInput(own) && llvm::is_contained(symbols, own)) {
            llvm::erase(symbols, own);
            test->collectSymbols(symbols);
          }
  return symbols;
}

} // namespace

bool Relation::surelyHolds() const {
  return (low == -unbounded || isSurelyAtMost(low, value)) &&
         (high == unbounded || isSurelyAtMost(value, high));
}

bool Relation::surelyFails() const {
  return (low != -unbounded && isSurelyAtMost(value, low - 1)) ||
         (high != unbounded && isSurelyAtMost(high, value - 1)) ||
         (low == high && low.isFixed() && value.isOpen() &&
          (low - value.fixedPart()) % commonDivisorOf(value - value.fixedPart()) != 0);
}

Relation Relation::substituted(function_ref<Extent(Extent)> replace) const {
  return {value.substituted(replace), low.substituted(replace), high.substituted(replace)};
}

Relation Relation::unlessEqual(Extent a, Extent b) const {
  return {ifEqual(a, b, low == -unbounded ? high : low, value), low, high};
}

std::string Wording::operator()(StringRef text) const {
  return atRunTime_ ? escapeBraces(text) : text.str();
}

std::string Wording::operator()(Extent extent) const {
  if (atRunTime_ && extent.isOpen())
    for (auto [known, placeholder] :
         {std::pair(relation_.value, "{value}"), std::pair(relation_.low, "{low}"),
          std::pair(relation_.high, "{high}")})
      if (extent == known)
        return placeholder;
  return (*this)(toString(extent));
}

std::string Wording::operator()(ArrayRef<Extent> shape) const {
  return "[" + llvm::join(llvm::map_range(shape, std::ref(*this)), ", ") + "]";
}

void requireWorded(Graph &graph, const Relation &relation,
                   function_ref<std::string(const Wording &)> word) {
  auto [value, low, high] = relation;
  if (value.lowest() >= low.highest() && value.highest() <= high.lowest())
    return;
  mlir::Attribute key = ExtentsAttr::get(graph.builder.getContext(), Shape{value, low, high});
  if (graph.required.contains(key))
    return;
  if (relation.surelyFails())
    refuse("{0}", word(Wording(relation, false)));
  graph.required.insert(key);
  if (relation.surelyHolds())
    return;
  if (!graph.isConditional)
    graph.symbols.learn(relation);
  RequireOp::create(graph.builder, graph.location, value, low, high, word(Wording(relation, true)));
}

void requireShape(Graph &graph, ArrayRef<Extent> shape) {
  checkShape(shape);
  for (Extent extent : shape) {
    if (extent.isFixed())
      continue;
    require(graph, isAtLeast(extent, 0), "shape {0} has a negative extent", shape);
    if (extent.typical() < 1)
      graph.symbols.prefer(isAtLeast(extent, 1));
  }
}

Tensor conform(const Tensor &x, ArrayRef<Extent> shape, StringRef role) {
  checkRank(x, std::ssize(shape), role);
  for (auto [has, needs] : llvm::zip(x.shape(), shape))
    require(*x.graph, isEqual(has, needs), "{0} must have shape {1}, but has {2}", role, shape,
            x.shape());
  return assumeShape(x, shape);
}

Tensor conform(const Tensor &x, int64_t axis, Extent extent, StringRef role) {
  Shape shape(x.shape());
  shape[x.axis(axis)] = extent;
  return conform(x, shape, role);
}

Extent simplerOf(Extent a, Extent b) {
  if (a.isFixed() || b.isFixed())
    return a.isFixed() ? a : b;
  return b.formula()->depth < a.formula()->depth ? b : a;
}

int64_t fixedSize(const Graph &graph, Extent extent, StringRef role) {
  if (extent.isFixed())
    return extent.fixed();
  SmallVector<std::string> entries, flags;
  for (Extent each : decidingSymbols(graph, extent)) {
    require(graph.symbols.isOfInput(each),
            "{0} must be known at compile time, but depends on the data", role);
    entries.push_back("'" + each.symbol()->name + "': N");
    flags.push_back("--dim " + each.symbol()->name + "=N");
  }
  refuse("{0} must be known at compile time, but is {1}. Fix that with dims={{{2}} ({3})", role,
         toString(extent), llvm::join(entries, ", "), llvm::join(flags, " "));
}

} // namespace tenon::onnx
