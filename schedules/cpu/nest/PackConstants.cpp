#include "schedules/cpu/nest/PackConstants.h"

#include "ir/Choices.h"
#include "ir/weights/Constants.h"
#include "schedules/Knobs.h"
#include "schedules/cpu/nest/NestPlan.h"

namespace tenon {
namespace {

/// A dimension, and how many of its positions lie side by side.
using Panels = std::pair<int64_t, int64_t>;

/// The offsets of the elements at the start of `dimension`, in row-major order.
std::vector<int64_t> offsetsAcross(const ConstantView &constant, int64_t dimension) {
  std::vector<int64_t> offsets{constant.layout.offset.fixed()};
  for (int64_t d = 0; d < std::ssize(constant.layout.dimensions); ++d) {
    if (d == dimension)
      continue;
    std::vector<int64_t> steps = constant.offsetsAlong(d);
    for (int64_t outer : std::exchange(offsets, {}))
      for (int64_t step : steps)
        offsets.push_back(outer + step);
  }
  return offsets;
}

/// Stores `tensor` as [panel][the other dimensions][width], and gives a view of that with the
/// dimensions of `tensor`. Zeros fill up the last panel, and so the view may be longer.
Value inPanels(const GraphBuilder &graph, Value tensor, Panels panels) {
  auto [dimension, width] = panels;
  ConstantView constant = unwrap(viewConstant(tensor));
  std::vector<int64_t> along = constant.offsetsAlong(dimension);
  std::vector<int64_t> rows = offsetsAcross(constant, dimension);
  int64_t length = std::ssize(along), bytes = constant.elementBytes;
  std::vector<char> data(roundUp(length, width) * rows.size() * bytes);
  char *next = data.data();
  for (int64_t first = 0; first < length; first += width)
    for (int64_t row : rows)
      for (int64_t n = first; n < first + width; ++n, next += bytes)
        if (n < length)
          std::memcpy(next, constant.data + (row + along[n]) * bytes, bytes);

  Shape shape(shapeOf(tensor));
  int64_t count = ceilDiv(length, width), before = countOf(ArrayRef(shape).take_front(dimension));
  auto type = withShape(tensor, {count, before, std::ssize(rows) / before, width});
  Value packed = createConstant(graph.builder, graph.location, type, std::move(data));
  shape[dimension] = count * width;
  return graph.reshape(graph.transpose(packed, {1, 0, 3, 2}), shape);
}

/// Null if input number `input` of `op` is to stay as it is.
std::optional<Panels> panelsFor(ComputeOp op, size_t input, const Target &target) {
  Computation computation = Computation::of(op);
  const Access &access = computation.accesses[input];
  std::optional<ConstantView> constant = viewConstant(access.tensor);
  if (!constant || !constant->layout.isFixed() || productOf(shapeOf(access.tensor)) == 0)
    return std::nullopt;
  if (Schedule schedule = choiceOf(op).schedule; schedule.name == "nest") {
    Tiling tiling = tilingOf(op, computation, fromSchedule<NestKnobs<int64_t>>(schedule), target);
    if (int64_t axis = tiling.vectors.axis; isPacked(tiling, access))
      return Panels(access.dimensionsAlong(axis).front(), tiling.sizeAlong(axis));
  }
  std::optional<int64_t> rows = Layout::plain(shapeOf(access.tensor)).innerDimension();
  if (!rows || constant->layout.runAlong(*rows) != 1 || constant->layout.isUniformAlong(*rows))
    return std::nullopt;
  return Panels(*rows, shapeOf(access.tensor)[*rows].fixed());
}

} // namespace

void packComputeConstants(FuncOp function, const Target &target) {
  OpBuilder builder(function.getContext());
  llvm::DenseMap<Value, std::map<Panels, Value>> packed;
  for (ComputeOp op : llvm::to_vector(function.getOps<ComputeOp>())) {
    for (size_t input = 0; input < op.getInputs().size(); ++input) {
      std::optional<Panels> panels = panelsFor(op, input, target);
      if (!panels)
        continue;
      Value tensor = op->getOperand(input), &shared = packed[tensor][*panels];
      if (!shared)
        shared = inPanels(GraphBuilder::before(builder, op), tensor, *panels);
      op->setOperand(input, shared);
      if (tensor.use_empty()) {
        packed.erase(tensor);
        eraseWithOperands(tensor.getDefiningOp());
      }
    }
  }
}

} // namespace tenon
