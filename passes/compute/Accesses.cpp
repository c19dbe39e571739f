#include "passes/compute/Accesses.h"

#include "ir/weights/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tenon {
namespace {

/// The axes of `index`, the one with the longest step first.
Integers digitsOf(const AffineIndex &index) {
  Integers axes = index.axes();
  llvm::sort(axes, [&](int64_t a, int64_t b) {
    return std::abs(index.coefficients[a]) > std::abs(index.coefficients[b]);
  });
  return axes;
}

/// Whether the axes count through evenly spaced elements, as the digits of a number do.
bool isMixedRadix(const AffineIndex &index, ArrayRef<Extent> extents) {
  Integers digits = digitsOf(index);
  for (size_t inner = 1; inner < digits.size(); ++inner)
    if (extents[digits[inner]] * index.coefficients[digits[inner]] !=
        index.coefficients[digits[inner - 1]])
      return false;
  return true;
}

} // namespace

Integers axesOf(const Access &access) {
  Integers axes;
  for (const AffineIndex &index : access.indices)
    llvm::append_range(axes, digitsOf(index));
  return axes;
}

Shape extentsAlong(ArrayRef<Extent> extents, ArrayRef<int64_t> axes) {
  return Shape(llvm::map_range(axes, [&](int64_t axis) { return extents[axis]; }));
}

bool isViewable(const Access &access, ArrayRef<Extent> extents) {
  Integers axes = axesOf(access);
  return llvm::all_of(axes, [&](int64_t axis) { return llvm::count(axes, axis) == 1; }) &&
         llvm::all_of(llvm::seq(rankOf(access.tensor)), [&](int64_t d) {
           return access.staysInside(d, extents) && isMixedRadix(access.indices[d], extents);
         });
}

Value viewOf(const GraphBuilder &graph, const Access &access, ArrayRef<Extent> extents,
             ArrayRef<int64_t> axes) {
  Shape starts, counts;
  Integers steps;
  for (const AffineIndex &index : access.indices) {
    Integers digits = digitsOf(index);
    starts.push_back(index.offset);
    steps.push_back(digits.empty() ? 1 : index.coefficients[digits.back()]);
    counts.push_back(productOf(extentsAlong(extents, digits)));
  }
  Integers own = axesOf(access), order;
  Shape ranked;
  for (int64_t axis : axes) {
    const int64_t *found = llvm::find(own, axis);
    if (found != own.end())
      order.push_back(found - own.begin());
    ranked.push_back(found != own.end() ? extents[axis] : 1);
  }
  Value view = graph.slice(access.tensor, starts, steps, counts);
  view = graph.transpose(graph.reshape(view, extentsAlong(extents, own)), order);
  return graph.broadcast(graph.reshape(view, ranked), extentsAlong(extents, axes));
}

Value inAxisOrder(const GraphBuilder &graph, Value tensor, ArrayRef<int64_t> axes,
                  ArrayRef<Extent> shape) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(axes)));
  llvm::sort(order, [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
  tensor = graph.reshape(tensor, extentsAlong(shape, axes));
  return graph.reshape(graph.transpose(tensor, order), shape);
}

bool isPointwise(ComputeOp op) {
  return op.getTables().empty() &&
         llvm::none_of(op.getBody().front(), llvm::IsaPred<IndexOp, CheckOp>);
}

void replace(ComputeOp op, Value value) {
  op.replaceAllUsesWith(value);
  eraseWithOperands(op);
}

} // namespace tenon
