// Convolutions and pools: computes that read an input at `stride * position + dilation * tap -
// pad`.
#include "ir/SumType.h"
#include "passes/compute/Matchers.h"

#include "mlir/IR/Matchers.h"

namespace tenon {
namespace {

/// The windows that slide over one input.
struct Windows {
  /// Null unless there is one, and each other dimension stays in range. A dimension that needs
  /// padding is a window of one tap. No window slides along an axis of `weight`.
  static std::optional<Windows> of(const Computation &computation, const Access &access,
                                   const Access &weight = {});

  /// The input as [the product of each of `groups` of axes..., spatial...].
  Value image(const GraphBuilder &graph, ArrayRef<Integers> groups) const;

  Integers positions, taps; ///< the axes; a window of one tap has none
  Integers sizes, strides, dilations, pads;

  /// The access with each window's whole dimension in its place, along the axis of its position.
  Access whole;
  Shape wholeExtents;

private:
  bool add(const Computation &computation, int64_t dimension);
};

bool Windows::add(const Computation &computation, int64_t dimension) {
  AffineIndex &index = whole.indices[dimension];
  Integers axes = index.axes();
  if (axes.empty() || computation.isReduction(axes[0]) || index.offset.isOpen())
    return false;
  Extent size = axes.size() == 2 ? computation.extents[axes[1]] : 1;
  if (axes.size() > 2 || size.isOpen() || *llvm::min_element(index.coefficients) < 0)
    return false;
  int64_t position = axes[0], skipped = std::max<int64_t>(index.offset.fixed(), 0);
  wholeExtents[position] = shapeOf(whole.tensor)[dimension] - skipped;
  positions.push_back(position);
  llvm::append_range(taps, llvm::drop_begin(axes));
  sizes.push_back(size.fixed());
  strides.push_back(index.coefficients[position]);
  dilations.push_back(axes.size() == 2 ? index.coefficients[axes[1]] : 1);
  pads.push_back(skipped - index.offset.fixed());
  index = {AffineIndex::of(position, index.coefficients.size()).coefficients, skipped};
  return skipped == 0 || isSurelyAtMost(1, wholeExtents[position]);
}

std::optional<Windows> Windows::of(const Computation &computation, const Access &access,
                                   const Access &weight) {
  Windows windows{.whole = access, .wholeExtents = computation.extents};
  auto isReduction = [&](int64_t axis) { return computation.isReduction(axis); };
  for (auto [d, index] : llvm::enumerate(access.indices)) {
    auto dimension = static_cast<int64_t>(d);
    Integers axes = index.axes();
    bool slides =
        axes.size() == 2 && llvm::count_if(axes, isReduction) == 1 && !weight.uses(axes[0]);
    bool isPadded = !access.staysInside(dimension, computation.extents);
    if ((slides || isPadded) &&
        ((axes.size() > 1 && !slides) || !windows.add(computation, dimension)))
      return std::nullopt;
  }
  windows.whole.fill = nullptr;
  auto isOnlyTap = [&](int64_t tap) { return access.dimensionsAlong(tap).size() == 1; };
  if (windows.taps.empty() || !llvm::all_of(windows.taps, isOnlyTap) ||
      !isViewable(windows.whole, windows.wholeExtents))
    return std::nullopt;
  return windows;
}

/// A view of `access` whose first dimensions each merge one of `groups`, and whose others are
/// `rest`, which the axes `last` fill.
Value grouped(const GraphBuilder &graph, const Access &access, ArrayRef<Extent> extents,
              ArrayRef<Integers> groups, ArrayRef<int64_t> last, ArrayRef<Extent> rest) {
  Integers axes;
  Shape shape;
  for (const Integers &group : groups) {
    axes.append(group);
    shape.push_back(productOf(extentsAlong(extents, group)));
  }
  llvm::append_range(axes, last);
  llvm::append_range(shape, rest);
  return graph.reshape(viewOf(graph, access, extents, axes), shape);
}

Value Windows::image(const GraphBuilder &graph, ArrayRef<Integers> groups) const {
  return grouped(graph, whole, wholeExtents, groups, positions,
                 extentsAlong(wholeExtents, positions));
}

Integers joined(ArrayRef<int64_t> a, ArrayRef<int64_t> b, ArrayRef<int64_t> c = {}) {
  return llvm::to_vector_of<int64_t, 5>(llvm::concat<const int64_t>(a, b, c));
}

/// [batch, channels, positions...].
Shape resultShape(const Computation &computation, ArrayRef<int64_t> batch,
                  ArrayRef<int64_t> channels, const Windows &windows) {
  Shape shape{productOf(extentsAlong(computation.extents, batch)),
              productOf(extentsAlong(computation.extents, channels))};
  shape.append(extentsAlong(computation.extents, windows.positions));
  return shape;
}

/// Runs each reduction axis forwards in the input, as a convolution in the strict sense does not.
Product withRisingTaps(const Computation &computation, Product product) {
  for (int64_t axis = computation.rank; axis < computation.axisCount(); ++axis) {
    auto falls = [&](const AffineIndex &index) { return index.coefficients[axis] < 0; };
    if (llvm::none_of(product.input.indices, falls))
      continue;
    for (AffineIndex &index :
         llvm::concat<AffineIndex>(product.input.indices, product.weight.indices)) {
      index.offset += (computation.extents[axis] - 1) * index.coefficients[axis];
      index.coefficients[axis] *= -1;
    }
  }
  return product;
}

/// The axes of a convolution apart from its windows'.
struct ConvAxes {
  Integers batch, groups, inputs, outputs;

  static std::optional<ConvAxes> of(const Computation &computation, const Product &product,
                                    const Windows &windows) {
    ConvAxes axes;
    for (int64_t axis = 0; axis < computation.axisCount(); ++axis) {
      bool inInput = product.input.uses(axis), inWeight = product.weight.uses(axis);
      bool isReduction = computation.isReduction(axis);
      bool isPosition = llvm::is_contained(windows.positions, axis);
      if (computation.extents[axis] == 1 || (isPosition && !inWeight))
        continue;
      if (isPosition || !(isReduction ? inInput && inWeight : inInput || inWeight))
        return std::nullopt;
      if (!isReduction)
        (!inWeight ? axes.batch : inInput ? axes.groups : axes.outputs).push_back(axis);
      else if (!llvm::is_contained(windows.taps, axis))
        axes.inputs.push_back(axis);
    }
    return axes;
  }
};

bool isZero(mlir::TypedAttr number) {
  return mlir::matchPattern(number, mlir::m_AnyZeroFloat()) ||
         mlir::matchPattern(number, mlir::m_Zero());
}

/// Whether `fill` changes no result, as the positions that a pool skips do not.
bool isNeutral(mlir::FloatAttr fill, Combiner combiner) {
  double number = fill.getValueAsDouble();
  return combiner == Combiner::Sum   ? number == 0
         : combiner == Combiner::Max ? number == -HUGE_VAL
                                     : number == HUGE_VAL;
}

} // namespace

Value matchConv(const GraphBuilder &graph, const Computation &computation, const Product &given) {
  ArrayRef<Extent> extents = computation.extents;
  Product product = withRisingTaps(computation, given);
  Type element = elementOf(product.input.tensor);
  std::optional<Windows> windows = Windows::of(computation, product.input, product.weight);
  if (!windows || !isViewable(product.weight, extents) ||
      !(element.isF32() || element.isInteger(8)) ||
      (product.input.fill && !isZero(product.input.fill)))
    return nullptr;
  std::optional<ConvAxes> axes = ConvAxes::of(computation, product, *windows);
  if (!axes || !isFixed(extentsAlong(extents, joined(axes->groups, axes->inputs, axes->outputs))))
    return nullptr;

  Integers channels = joined(axes->groups, axes->outputs);
  Value input = windows->image(graph, {axes->batch, joined(axes->groups, axes->inputs)});
  Value weight = grouped(graph, product.weight, extents, {channels, axes->inputs}, windows->taps,
                         asExtents(windows->sizes));
  auto type =
      tensorOf(resultShape(computation, axes->batch, channels, *windows), sumTypeOf(element));
  auto conv = ConvOp::create(graph.builder, graph.location, type, input, weight, windows->strides,
                             windows->dilations, windows->pads,
                             countOf(extentsAlong(extents, axes->groups)), ValueRange());
  conv.setUnsignedInput(product.isInputUnsigned);
  return inAxisOrder(graph, conv, joined(axes->batch, channels, windows->positions),
                     computation.shape());
}

Value matchPool(const GraphBuilder &graph, const Computation &computation) {
  const Access &access = computation.accesses.front();
  std::optional<Windows> windows = Windows::of(computation, access);
  if (!windows || !elementOf(access.tensor).isF32() || computation.combiner == Combiner::Product ||
      (access.fill && !isNeutral(cast<mlir::FloatAttr>(access.fill), computation.combiner)))
    return nullptr;
  Integers batch, channels;
  for (int64_t axis = 0; axis < computation.axisCount(); ++axis) {
    if (computation.extents[axis] == 1 ||
        llvm::is_contained(joined(windows->positions, windows->taps), axis))
      continue;
    if (computation.isReduction(axis) || !access.uses(axis))
      return nullptr;
    batch.push_back(axis);
  }
  if (!batch.empty())
    channels.push_back(batch.pop_back_val());

  Value input = windows->image(graph, {batch, channels});
  Value pool = PoolOp::create(graph.builder, graph.location,
                              withShape(input, resultShape(computation, batch, channels, *windows)),
                              computation.combiner, input, windows->sizes, windows->strides,
                              windows->dilations, windows->pads, ValueRange());
  return inAxisOrder(graph, pool, joined(batch, channels, windows->positions), computation.shape());
}

} // namespace tenon
