#include "ir/Layout.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

/// Appends an inner factor, keeping the form canonical.
void append(Factors &factors, Factor inner) {
  if (inner.extent == 1)
    return;
  if (!factors.empty() && factors.back().stride == inner.span())
    factors.back() = {factors.back().extent * inner.extent, inner.stride};
  else
    factors.push_back(inner);
}

Extent extentOf(ArrayRef<Factor> factors) {
  Extent extent = 1;
  for (Factor factor : factors)
    extent *= factor.extent;
  return extent;
}

Extent offsetAlong(ArrayRef<Factor> factors, Extent index) {
  if (factors.empty())
    return 0;
  Extent offset = 0;
  for (Factor factor : llvm::reverse(factors.drop_front())) {
    offset += index % factor.extent * factor.stride;
    index /= factor.extent;
  }
  return offset + index * factors.front().stride;
}

/// The factors of the positions start, start + step, ... of one dimension, counted from `start`.
std::optional<Factors> sliceAlong(ArrayRef<Factor> factors, Extent start, int64_t step,
                                  Extent count) {
  if (count == 1)
    return Factors{};
  // An open count of a dimension of extent 1 is 0 or 1.
  if (factors.empty())
    return Factors{{count, 1}};
  Factor outer = factors.front();
  Extent inside = extentOf(factors.drop_front());
  // Only the outermost digit changes.
  if (step % inside == 0)
    return Factors{{count, step / inside * outer.stride}};
  // The slice lies within one tile.
  if (start / inside == (start + (count - 1) * step) / inside)
    return sliceAlong(factors.drop_front(), start % inside, step, count);
  // Otherwise it must be a run of whole tiles.
  if (step != 1 || start % inside != 0 || count % inside != 0)
    return std::nullopt;
  Factors result;
  append(result, {count / inside, outer.stride});
  llvm::append_range(result, factors.drop_front());
  return result;
}

} // namespace

int64_t orderOf(Extent stride) {
  constexpr int64_t many = 64;
  if (stride == 0)
    return INT64_MAX;
  // Strided layers may leave only one position of the least or even the typical size.
  auto large = [&](Extent symbol) {
    return Extent(std::min(std::max(many, 4 * symbol.typical()), symbol.highest()));
  };
  int64_t order = std::abs(stride.substituted(large).fixed());
  // An extent that only some runs have may be 0 even then. What steps over it is further out.
  return order != 0 ? order : INT64_MAX / 2 + std::abs(commonDivisorOf(stride));
}

Layout Layout::plain(ArrayRef<Extent> shape) {
  Layout layout;
  layout.dimensions.resize(shape.size());
  Extent stride = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    append(layout.dimensions[d], {shape[d], stride});
    stride *= shape[d];
  }
  return layout;
}

Layout Layout::blocked(ArrayRef<Extent> shape, int64_t inner, Extent block, int64_t outerAt) {
  if (block == 0 || shape[inner] % block != 0)
    block = shape[inner];
  Layout layout;
  layout.dimensions.resize(shape.size());
  Extent stride = block;
  for (int64_t d = std::ssize(shape) - 1; d >= 0; --d) {
    if (d != inner) {
      append(layout.dimensions[d], {shape[d], stride});
      stride *= shape[d];
    }
    if (d == outerAt) {
      append(layout.dimensions[inner], {shape[inner] / block, stride});
      stride *= shape[inner] / block;
    }
  }
  append(layout.dimensions[inner], {block, 1});
  return layout;
}

std::string Layout::str() const {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const Factors &factors : dimensions) {
    out << '[';
    llvm::interleave(
        factors, out, [&](Factor factor) { out << factor.extent << ':' << factor.stride; }, " ");
    out << ']';
  }
  out << '+' << offset;
  return text;
}

Shape Layout::shape() const { return Shape(llvm::map_range(dimensions, extentOf)); }

bool Layout::isFixed() const {
  auto isOpen = [](Factor factor) { return factor.extent.isOpen() || factor.stride.isOpen(); };
  return offset.isFixed() && llvm::none_of(dimensions, [&](const Factors &factors) {
           return llvm::any_of(factors, isOpen);
         });
}

Extent Layout::offsetOf(ArrayRef<Extent> index) const {
  Extent result = offset;
  for (auto [factors, position] : llvm::zip(dimensions, index))
    result += offsetAlong(factors, position);
  return result;
}

std::optional<int64_t> Layout::innerDimension() const {
  for (int64_t d = std::ssize(dimensions) - 1; d >= 0; --d)
    if (runAlong(d).highest() > 1)
      return d;
  return std::nullopt;
}

Extent Layout::runAlong(int64_t dimension) const {
  const Factors &factors = dimensions[dimension];
  return !factors.empty() && factors.back().stride == 1 ? factors.back().extent : 1;
}

bool Layout::isUniformAlong(int64_t dimension) const {
  return llvm::all_of(dimensions[dimension], [](Factor factor) { return factor.stride == 0; });
}

Extent Layout::footprint() const {
  Extent count = 1;
  for (const Factors &factors : dimensions)
    for (Factor factor : factors)
      count *= factor.stride == 0 ? 1 : factor.extent;
  return count;
}

Layout Layout::compacted() const {
  Layout loose = *this;
  SmallVector<Factor *> order;
  for (Factors &factors : llvm::reverse(loose.dimensions))
    for (Factor &factor : llvm::reverse(factors))
      order.push_back(&factor);
  // Innermost first. Broadcast factors go outermost, and ties stay in row-major order.
  SmallVector<Factor *> rowMajor = order;
  auto rank = [&](Factor *factor) {
    return std::pair(orderOf(factor->stride), llvm::find(rowMajor, factor));
  };
  llvm::sort(order, [&](Factor *a, Factor *b) { return rank(a) < rank(b); });
  Extent stride = 1;
  for (Factor *factor : order)
    factor->stride = std::exchange(stride, stride * factor->extent);

  Layout layout;
  for (const Factors &factors : loose.dimensions) {
    layout.dimensions.emplace_back();
    for (Factor factor : factors)
      append(layout.dimensions.back(), factor);
  }
  return layout;
}

Layout Layout::transposed(ArrayRef<int64_t> permutation) const {
  Layout layout{{}, offset};
  for (int64_t from : permutation)
    layout.dimensions.push_back(dimensions[from]);
  return layout;
}

Layout Layout::broadcast(ArrayRef<Extent> shape) const {
  Layout layout = *this;
  for (auto [factors, extent] : llvm::zip(layout.dimensions, shape))
    if (factors.empty())
      append(factors, {extent, 0});
  return layout;
}

std::optional<Layout> Layout::reshaped(ArrayRef<Extent> shape) const {
  if (productOf(shape) == 0)
    return plain(shape);
  // Flatten the tensor, and then deal its factors out to the new dimensions, splitting as needed.
  Factors flat;
  for (const Factors &factors : dimensions)
    for (Factor factor : factors)
      append(flat, factor);

  // One run of memory takes any shape, even one whose count is known to agree only at run time.
  if (flat.size() <= 1) {
    Layout layout{{}, offset};
    for (const Factors &factors : plain(shape).dimensions) {
      layout.dimensions.emplace_back();
      for (auto [extent, stride] : factors)
        layout.dimensions.back().push_back({extent, stride * (flat.empty() ? 1 : flat[0].stride)});
    }
    return layout;
  }

  Layout layout{{}, offset};
  Factor *next = flat.begin();
  for (Extent wanted : shape) {
    Factors &factors = layout.dimensions.emplace_back();
    while (wanted != 1) {
      if (next == flat.end())
        return std::nullopt;
      Extent taken = wanted % next->extent == 0 ? next->extent : wanted;
      if (next->extent % taken != 0)
        return std::nullopt;
      wanted /= taken;
      next->extent /= taken;
      append(factors, {taken, next->span()});
      if (next->extent == 1)
        ++next;
    }
  }
  return next == flat.end() ? std::optional(layout) : std::nullopt;
}

std::optional<Layout> Layout::sliced(ArrayRef<Extent> starts, ArrayRef<int64_t> steps,
                                     ArrayRef<Extent> shape) const {
  if (productOf(shape) == 0)
    return plain(shape);
  Layout layout{{}, offsetOf(starts)};
  for (auto [factors, start, step, count] : llvm::zip(dimensions, starts, steps, shape)) {
    std::optional<Factors> kept = sliceAlong(factors, start, step, count);
    if (!kept)
      return std::nullopt;
    layout.dimensions.push_back(*kept);
  }
  return layout;
}

std::optional<Layout> Layout::through(Operation *view) const {
  ArrayRef<Extent> shape = shapeOf(view->getResult(0));
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return transposed(transpose.getPermutation());
  if (auto slice = dyn_cast<SliceOp>(view))
    return sliced(slice.getStarts(), slice.getSteps(), shape);
  if (isa<BroadcastOp>(view))
    return broadcast(shape);
  return reshaped(shape);
}

std::optional<Layout> Layout::before(Operation *view) const {
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return transposed(mlir::invertPermutationVector(transpose.getPermutation()));
  if (isa<ReshapeOp>(view))
    return reshaped(shapeOf(view->getOperand(0)));
  return std::nullopt;
}

Value rootOf(Value value) {
  while (isView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

SmallVector<Operation *> viewsOf(Value value) {
  SmallVector<Operation *> views;
  for (; isView(value.getDefiningOp()); value = views.back()->getOperand(0))
    views.push_back(value.getDefiningOp());
  std::ranges::reverse(views);
  return views;
}

std::optional<Layout> layoutFromRoot(Value value, const Layout &root) {
  std::optional<Layout> layout = root;
  for (Operation *view : viewsOf(value))
    if (layout)
      layout = layout->through(view);
  return layout;
}

std::optional<Layout> layoutFromPlainRoot(Value value) {
  return layoutFromRoot(value, Layout::plain(shapeOf(rootOf(value))));
}

std::optional<Layout> layoutBefore(ArrayRef<Operation *> views, const Layout &layout) {
  std::optional<Layout> needed = layout;
  for (Operation *view : llvm::reverse(views))
    if (needed)
      needed = needed->before(view);
  return needed;
}

} // namespace tenon
