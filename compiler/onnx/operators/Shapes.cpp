// Operators that only rearrange elements. Most are views, and launch nothing.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

Tensor identity(const Node &node) {
  require(!node.operands().empty() && node.operands()[0], "input 0 is missing");
  return node.operands()[0];
}

/// What the sizes that a Reshape takes from data stand for, since any may be 0 or -1.
Shape resolveAtRunTime(const Tensor &x, const Tensor &given, bool allowsZero) {
  Graph &graph = *x.graph;
  SmallVector<std::optional<Extent>> formulas = formulasOf(given);
  Tensor sizes = flatten(castTo(given, DType::Int64));
  if (!allowsZero) {
    Shape own(x.shape());
    own.resize(formulas.size(), 0);
    sizes = map(sizes, constant(graph, own),
                [](Expr size, Expr old) { return select(equal(size, 0), old, size); });
  }
  if (!llvm::is_contained(formulas, -1)) {
    Tensor rest =
        reduce(Combiner::Product, map(sizes, [](Expr it) { return maximum(it, -it); }), 0);
    sizes = map(sizes, rest, [&](Expr size, Expr others) {
      return select(equal(size, -1), x.count() / maximum(others, 1), size);
    });
  }
  Shape shape;
  for (auto [d, formula] : llvm::enumerate(formulas))
    shape.push_back(formula
                        ? *formula
                        : sizeFrom(pick(sizes, 0, static_cast<int64_t>(d)), "a size in 'shape'"));
  return shape;
}

Tensor reshapeTo(const Node &node) {
  Tensor x = node.input(0), operand = node.optional(1);
  bool allowsZero = node.flag("allowzero");
  Shape given = operand && !isKnown(operand) ? resolveAtRunTime(x, operand, allowsZero)
                                             : node.extentList("shape", 1);
  // An open size that turns out to be 0 stays 0, as its exporter meant. ONNX would copy the
  // input's.
  Shape shape = given;
  for (auto [d, extent] : llvm::enumerate(shape))
    if (extent == 0 && !allowsZero)
      extent = x.extent(static_cast<int64_t>(d));
  if (Extent *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    requireShape(node.graph(), shape);
    Extent others = productOf(shape);
    const char *mismatch = "shape {0} cannot be reshaped to {1}";
    if (others == 0)
      refuse(mismatch, toString(x.shape()), toString(given));
    *inferred = x.count() / others;
    require(node.graph(), isEqual(x.count(), *inferred * others), mismatch, x.shape(), given);
  }
  return reshape(x, shape);
}

Tensor flattenAt(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.axis(axis);
  return reshape(x, {productOf(x.shape().take_front(axis)), productOf(x.shape().drop_front(axis))});
}

Tensor squeeze(const Node &node) {
  Tensor x = node.input(0);
  Integers axes = checkAxes(node.list("axes", 1, Integers()), x.rank());
  Shape shape;
  for (auto [d, extent] : llvm::enumerate(x.shape())) {
    if (axes.empty() ? extent != 1 : !llvm::is_contained(axes, d))
      shape.push_back(extent);
    else
      require(extent == 1, "axis {0} has extent {1}, and cannot be squeezed", d, extent);
  }
  return reshape(x, shape);
}

Tensor unsqueezeAt(const Node &node) {
  Tensor x = node.input(0);
  Integers axes = node.list("axes", 1);
  Shape shape(x.shape());
  require(std::ssize(axes) <= limits::rank, "{0} new axes pass the limit of {1} on rank",
          axes.size(), limits::rank);
  axes = checkAxes(axes, x.rank() + std::ssize(axes));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Tensor permute(const Node &node) {
  Tensor x = node.input(0);
  return transpose(x, node.integers("perm", Integers(llvm::reverse(llvm::seq(x.rank())))));
}

Tensor expand(const Node &node) {
  Tensor x = node.input(0);
  return broadcast(x, commonShape(node.graph(), x.shape(), node.extentList("shape", 1)));
}

Tensor tile(const Node &node) {
  Tensor x = node.input(0);
  Integers repeats = knownIntegers(node.input(1));
  Shape spaced, wide, shape;
  require(std::ssize(repeats) == x.rank(), "it needs {0} repeats, but has {1}", x.rank(),
          repeats.size());
  for (auto [times, extent] : llvm::zip(repeats, x.shape())) {
    spaced.append({1, extent});
    wide.append({times, extent});
    checkShape(wide);
    shape.push_back(times * extent);
  }
  return reshape(broadcast(reshape(x, spaced), wide), shape);
}

/// The axes that an operator's `count` parameters apply to: those given, or the first ones.
Integers axesFor(const Node &node, size_t input, int64_t count) {
  Integers axes = checkAxes(node.list("axes", input, axesBetween(0, count)), node.input(0).rank());
  require(std::ssize(axes) == count, "it has {0} axes, but parameters for {1}", axes.size(), count);
  return axes;
}

Tensor sliceRanges(const Node &node) {
  Tensor x = node.input(0);
  Integers starts = node.list("starts", 1), ends = node.list("ends", 2);
  Integers axes = axesFor(node, 3, std::ssize(starts));
  Integers steps = node.list("steps", 4, Integers(starts.size(), 1));
  require(ends.size() == starts.size() && steps.size() == starts.size(),
          "it has {0} starts, {1} ends and {2} steps", starts.size(), ends.size(), steps.size());
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    require(step != 0, "a step is 0");
    int64_t extent = x.extent(axis).fixed();
    if (extent == 0)
      continue;
    step = std::clamp(step, -extent, extent);
    int64_t last = step > 0 ? extent : extent - 1;
    start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
    end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
    int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
    x = slice(x, axis, start, ceilDiv(span, std::abs(step)), step);
  }
  return x;
}

Results splitAlong(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 0);
  Shape sizes = node.extentList("split", 1, Shape());
  if (sizes.empty()) {
    int64_t parts = node.size("num_outputs", node.outputCount());
    require(parts == static_cast<int64_t>(node.outputCount()), "it has {0} outputs, not {1}",
            node.outputCount(), parts);
    Extent each = ceilDiv(x.extent(axis), parts);
    for (int64_t part = 0; part < parts; ++part)
      sizes.push_back(std::clamp<Extent>(x.extent(axis) - part * each, 0, each));
  }
  require(sizes.size() == node.outputCount(), "it has {0} outputs, but sizes for {1}",
          node.outputCount(), sizes.size());
  std::vector<Tensor> parts = split(x, axis, sizes);
  return {parts.begin(), parts.end()};
}

Tensor concatenate(const Node &node) { return concat(node.inputs(), node.integer("axis", 1)); }

/// Pads with the elements that `mode` finds for positions outside `x`.
Tensor padFromItself(const Tensor &x, int64_t axis, Extent before, Extent after, StringRef mode) {
  Extent extent = x.extent(axis), period = maximum(2 * extent - 2, 1);
  auto margin = [&](Extent first, Extent count) {
    require(count == 0 || extent > 0, "an empty axis cannot be padded in mode '{0}'", mode);
    Tensor sources = map(iota(*x.graph, count), [&](Expr offset) {
      Expr position = offset + first;
      if (mode == "edge")
        return clamp(position, 0, extent - 1);
      Expr phase =
          flooredRemainder(DType::Int64, position, offset.like(mode == "wrap" ? extent : period));
      return select(phase < extent, phase, period - phase);
    });
    return gather(x, sources, axis);
  };
  return concat({margin(-before, before), x, margin(extent, after)}, axis);
}

Tensor padEdges(const Node &node) {
  Tensor x = node.input(0), filler = node.optional(2);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Integers pads = node.list(node.opset() < 2 ? "paddings" : "pads", 1);
  int64_t count = node.optional(3)
                      ? fixedSize(node.graph(), node.input(3).count(), "the number of axes")
                      : x.rank();
  require(std::ssize(pads) == 2 * count, "it needs {0} pads, but has {1}", 2 * count, pads.size());
  if (!filler || filler.count() == 0)
    filler = fill(node.graph(), x.type, {}, node.real("value", 0));
  for (auto [axis, before, after] :
       llvm::zip(axesFor(node, 3, count), pads, ArrayRef(pads).drop_front(count))) {
    if (mode == "constant") {
      x = pad(x, axis, before, after, filler);
      continue;
    }
    x = pad(x, axis, minimum(before, 0), minimum(after, 0));
    x = padFromItself(x, axis, maximum(before, 0), maximum(after, 0), mode);
  }
  return x;
}

Tensor centerCropPad(const Node &node) {
  Tensor x = node.input(0);
  Shape shape = knownExtents(node.input(1));
  checkShape(shape);
  for (auto [axis, extent] : llvm::zip(axesFor(node, 2, std::ssize(shape)), shape)) {
    Extent growth = extent - x.extent(axis);
    x = pad(x, axis, growth / 2, growth - growth / 2);
  }
  return x;
}

Tensor depthToSpace(const Node &node) {
  Tensor x = node.input(0);
  checkRank(x, 4, "the input");
  int64_t block = node.size("blocksize");
  if (node.choice("mode", {"DCR", "CRD"}) == "DCR")
    x = moveAxis(divide(x, 1, block * block), 1, 2);
  else
    x = divide(x, 1, x.extent(1) / (block * block));
  x = transpose(regroup(x, 2, 3, {block, block}), {0, 1, 4, 2, 5, 3});
  return merge(merge(x, 4, 6), 2, 4);
}

Tensor spaceToDepth(const Node &node) {
  Tensor x = node.input(0);
  checkRank(x, 4, "the input");
  int64_t block = node.size("blocksize");
  x = regroup(x, 2, 4, {x.extent(2) / block, block, x.extent(3) / block, block});
  bool channelLast = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return merge(transpose(x, channelLast ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4}),
               1, 4);
}

} // namespace

Family shapeOperators() {
  return {"Rearranging",
          {{"CenterCropPad", centerCropPad, "shape"},
           {"Concat", concatenate},
           {"DepthToSpace", depthToSpace},
           {"Expand", expand, "shape"},
           {"Flatten", flattenAt},
           {"Identity", identity},
           {"Pad", padEdges, "pads, axes"},
           {"Reshape", reshapeTo, "shape"},
           {"Slice", sliceRanges, "starts, ends, axes, steps"},
           {"SpaceToDepth", spaceToDepth},
           {"Split", splitAlong, "split"},
           {"Squeeze", squeeze, "axes"},
           {"Tile", tile, "repeats"},
           {"Transpose", permute},
           {"Unsqueeze", unsqueezeAt, "axes"}}};
}

} // namespace tenon::onnx
