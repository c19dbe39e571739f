#include "schedules/emit/MapBuffers.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/ScalarBody.h"

namespace tenon {
namespace {

/// Views all buffers through `view`, unless it fails on one.
bool viewAll(Elementwise &buffers, function_ref<std::optional<Layout>(const Layout &)> view) {
  Elementwise viewed = buffers;
  for (Buffer &buffer :
       llvm::concat<Buffer>(viewed.sources, llvm::MutableArrayRef(viewed.destination))) {
    std::optional<Layout> layout = view(buffer.layout());
    if (!layout)
      return false;
    buffer = buffer.viewed(*layout);
  }
  buffers = std::move(viewed);
  return true;
}

/// Makes the dimensions of an elementwise map the longest runs that all its buffers share.
void followMemory(Elementwise &buffers) {
  Shape digits;
  for (const Factors &factors : buffers.destination.layout().dimensions)
    for (Factor factor : factors)
      digits.push_back(factor.extent);
  viewAll(buffers, [&](const Layout &layout) { return layout.reshaped(digits); });
  SmallVector<int64_t> order = memoryOrder(buffers.destination.layout());
  viewAll(buffers, [&](const Layout &layout) { return layout.transposed(order); });

  for (int64_t d = std::ssize(order) - 2; d >= 0; --d) {
    Shape merged = buffers.destination.layout().shape();
    merged[d] *= merged[d + 1];
    merged.erase(merged.begin() + d + 1);
    viewAll(buffers, [&](const Layout &layout) {
      std::optional<Layout> flat = layout.reshaped(merged);
      return flat && flat->dimensions[d].size() <= 1 ? flat : std::nullopt;
    });
  }
}

} // namespace

MapBuffers::MapBuffers(const Kernel &kernel)
    : buffers{{}, kernel.arguments.back()}, kernel_(kernel) {
  auto map = cast<MapOp>(kernel.op);
  ArrayRef<Buffer> operands = ArrayRef(kernel.arguments).drop_back();
  tables_ = operands.drop_front(map.getInputs().size());
  llvm::append_range(buffers.sources, operands.drop_back(tables_.size()));
  if (isElementwise(map))
    followMemory(buffers);
  // Trailing dimensions of extent 1 give every map two sides, and move no index.
  viewAll(buffers, [](Layout layout) {
    layout.dimensions.resize(std::max<size_t>(layout.dimensions.size(), 2));
    return layout;
  });

  SmallVector<int64_t> order = memoryOrder(buffers.destination.layout());
  across = order.pop_back_val();
  down = order.back();
  for (const Buffer &source : buffers.sources)
    if (auto inner = source.layout().innerDimension();
        inner && source.isAcross(*inner, across) && inner != across)
      down = *inner;
}

Expr MapBuffers::operator()(ArrayRef<Expr> elements, const Point &point, Lanes lanes) const {
  return unwrap(emitBody(kernel_, kernel_.op->getRegion(0), elements,
                         {tables_, point, lanes, [&](Expr holds) { kernel_.check(holds); }}));
}

bool MapBuffers::isVectorizableAlong(int64_t dimension) const {
  Region &body = kernel_.op->getRegion(0);
  SmallVector<Value> varying;
  for (auto [argument, source] : llvm::zip(body.getArguments(), buffers.sources))
    if (!source.layout().isUniformAlong(dimension))
      varying.push_back(argument);
  return !LaneAnalysis(body, dimension, varying).diverges();
}

void emitPosition(const Kernel &kernel, const Point &point) {
  auto check = [&](Expr holds) { kernel.check(holds); };
  Region &body = kernel.op->getRegion(0);
  auto map = dyn_cast<MapOp>(kernel.op);
  if (!map) {
    emitBody(kernel, body, {}, {kernel.arguments, point, oneLane, check});
    return;
  }
  ArrayRef<Buffer> operands = ArrayRef(kernel.arguments).drop_back();
  Values elements;
  for (const Buffer &input : operands.take_front(map.getInputs().size()))
    elements.push_back(input.load(point));
  ArrayRef<Buffer> tables = operands.drop_front(elements.size());
  kernel.arguments.back().store(
      unwrap(emitBody(kernel, body, elements, {tables, point, oneLane, check})), point);
}

SmallVector<int64_t> memoryOrder(const Layout &layout) {
  auto stride = [&](int64_t d) {
    return layout.dimensions[d].empty() ? INT64_MAX : orderOf(layout.dimensions[d].back().stride);
  };
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(layout.dimensions)));
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(stride(b), a) < std::pair(stride(a), b);
  });
  return order;
}

} // namespace tenon
