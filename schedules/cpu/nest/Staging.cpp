#include "schedules/cpu/nest/Staging.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

/// The dimensions of `access`, with that of the vectors moved to the end.
Integers panelOrder(const Tiling &tiling, const Access &access) {
  Integers order = llvm::to_vector<5>(llvm::seq(rankOf(access.tensor)));
  int64_t along = access.dimensionsAlong(tiling.vectors.axis).front();
  llvm::erase(order, along);
  order.push_back(along);
  return order;
}

/// A part of `source` that goes to the corner of `destination`.
struct Copy {
  /// Makes one of the two dimensions before the last, if both are copied whole. Longer rows are
  /// transposed in fuller vectors.
  bool mergeRows() {
    size_t inner = start.size() - 2;
    auto isWhole = [&](size_t d) {
      return size[d].isConstant() && size[d].constant == source.layout().shape()[d];
    };
    if (inner == 0 || !isWhole(inner) || !isWhole(inner - 1))
      return false;
    auto merged = [&](const Buffer &buffer) {
      Shape shape = buffer.layout().shape();
      shape[inner - 1] *= shape[inner];
      shape.erase(shape.begin() + inner);
      std::optional<Layout> layout = buffer.layout().reshaped(shape);
      return layout && layout->dimensions[inner - 1].size() <= 1 ? layout : std::nullopt;
    };
    std::optional<Layout> from = merged(source), to = merged(destination);
    if (!from || !to)
      return false;
    source = source.viewed(*from);
    destination = destination.viewed(*to);
    start.erase(start.begin() + inner);
    size.erase(size.begin() + inner);
    start[inner - 1] = 0;
    size[inner - 1] = from->shape()[inner - 1];
    return true;
  }

  void emit(const Emitter &emitter) const {
    if (start.size() == 2)
      return copyMatrix(emitter, source.from(0, start[0]).from(1, start[1]), destination, size[0],
                        size[1]);
    emitter.loop({0, size[0]}, [&](const Index &position) {
      Copy{source.fixed(0, start[0] + position), destination.fixed(0, position),
           Point(llvm::drop_begin(start)), Point(llvm::drop_begin(size))}
          .emit(emitter);
    });
  }

  Buffer source, destination;
  Point start, size;
};

/// The first position that `index` takes in `box`, and how many there are up to the last.
std::pair<Index, Index> rangeOf(const AffineIndex &index, const Box &box) {
  Index first = indexAt(index, box.start), count = 1;
  for (int64_t axis : index.axes()) {
    int64_t step = index.coefficients[axis];
    first = first + (box.size[axis] - 1) * std::min<int64_t>(step, 0);
    count = count + (box.size[axis] - 1) * std::abs(step);
  }
  return {first, count};
}

} // namespace

InputPart InputPart::of(const Tiling &tiling, const Access &access, const Buffer &input,
                        const Box &box) {
  Integers order = panelOrder(tiling, access);
  InputPart panel{input.transposed(order), {}, {}};
  for (int64_t d : order) {
    auto [first, count] = rangeOf(access.indices[d], box);
    panel.start.push_back(first);
    panel.size.push_back(count);
  }
  return panel;
}

Staging::Staging(Kernel &kernel, const NestPlan &plan) : kernel_(kernel), plan_(plan) {
  for (auto [input, access] : llvm::enumerate(plan.tiling.computation.accesses)) {
    if (!plan.isStaged(access))
      continue;
    Integers order = panelOrder(plan.tiling, access);
    auto shape = mlir::applyPermutation(plan.panelOf(access), order);
    if (kernel.arguments[input].layout().runAlong(order.back()) != shape.back() ||
        shape.back() == 1)
      panels_.emplace(input, kernel.scratch(Layout::plain(shape), elementOf(access.tensor)));
  }
}

SmallVector<Buffer, 4> Staging::inputsFor(const Box &box) const {
  const Computation &computation = plan_.tiling.computation;
  SmallVector<Buffer, 4> inputs(
      ArrayRef(kernel_.arguments).take_front(computation.accesses.size()));
  for (const auto &[input, panel] : panels_) {
    const Access &access = computation.accesses[input];
    auto [source, start, size] = InputPart::of(plan_.tiling, access, inputs[input], box);
    Buffer staged = panel;
    for (auto [d, first] : llvm::enumerate(start))
      staged = staged.from(static_cast<int64_t>(d), first * -1);
    inputs[input] =
        staged.transposed(mlir::invertPermutationVector(panelOrder(plan_.tiling, access)));
    Copy copy{source, panel, start, size};
    while (copy.mergeRows())
      continue;
    // The indices of an empty reduction need not be in range.
    kernel_.ifInside(0, productOf(computation.reduction()), [&] { copy.emit(kernel_); });
  }
  return inputs;
}

} // namespace tenon
