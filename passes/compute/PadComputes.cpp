#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/compute/Accesses.h"

namespace tenon {
namespace {

/// Puts as much of its fill around the tensor as `access` reaches.
void pad(const GraphBuilder &graph, Access &access, ArrayRef<Extent> extents) {
  auto single = tensorOf({}, access.fill.getType());
  auto elements = mlir::DenseElementsAttr::get(single, mlir::Attribute(access.fill));
  Value fill = ConstantOp::create(graph.builder, graph.location, single, elements, nullptr);
  for (auto [d, index] : llvm::enumerate(access.indices)) {
    Shape shape(shapeOf(access.tensor));
    Extent before = maximum(-index.low(extents), 0);
    Extent after = maximum(index.high(extents) + 1 - shape[d], 0);
    SmallVector<Value> parts;
    auto addMargin = [&](Extent width) {
      shape[d] = width;
      if (width != 0)
        parts.push_back(graph.broadcast(fill, shape));
    };
    addMargin(before);
    parts.push_back(access.tensor);
    addMargin(after);
    access.tensor = graph.concat(parts, static_cast<int64_t>(d));
    index.offset += before;
  }
  access.fill = nullptr;
}

} // namespace

void padComputes(FuncOp function) {
  OpBuilder builder(function.getContext());
  for (ComputeOp op : opsOf<ComputeOp>(function)) {
    Computation computation = Computation::of(op);
    auto padded = llvm::make_filter_range(computation.accesses,
                                          [](const Access &access) { return access.fill; });
    if (padded.empty() || !op.getEpilogue().empty())
      continue;
    GraphBuilder graph = GraphBuilder::before(builder, op);
    for (Access &access : padded)
      pad(graph, access, computation.extents);
    replace(op, computation.build(graph, [&](const Body &body) {
      auto point = llvm::map_to_vector(llvm::seq(computation.axisCount()),
                                       [&](int64_t axis) { return body.index(axis); });
      return inlineTerm(body, op, body.builder.getBlock()->getArguments(), point);
    }));
  }
}

} // namespace tenon
