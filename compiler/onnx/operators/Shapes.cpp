// Operators that only rearrange elements. Most are views, and launch nothing.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Padding.h"
#include "compiler/onnx/sizes/Broadcasting.h"
#include "compiler/onnx/tensors/DataAxes.h"
#include "compiler/onnx/tensors/Ranges.h"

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
    shape.push_back(formula ? *formula
                            : sizeFrom(pick(sizes, 0, static_cast<int64_t>(d)), "a size in 'shape'",
                                       {.max = x.count().lowest() > 0 ? x.count() : largestSize}));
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
    if (others == 0 || (isFixed({x.count(), others}) && x.count() % others != 0))
      refuse("shape {0} cannot be reshaped to {1}", toString(x.shape()), toString(given));
    *inferred = x.count() / others;
  }
  return reshape(x, shape);
}

Tensor flattenAt(const Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  axis = axis == x.rank() ? axis : x.axis(axis);
  return reshape(x, {productOf(x.shape().take_front(axis)), productOf(x.shape().drop_front(axis))});
}

/// The input with the node's axes, if they are known only at run time.
Tensor axesFromData(const Node &node, size_t input) {
  Tensor axes = node.optional(input);
  return axes && axes.count() != 0 && !isKnown(axes) ? axes : Tensor();
}

/// Whether a Squeeze without axes drops this one. A module's ranks are fixed, so an open extent
/// either always is 1 or never.
bool isSqueezed(Graph &graph, Extent extent) {
  if (isSurelyAtMost(extent, 1) && extent.typical() == 1)
    return true;
  if (mayBeOne(extent))
    require(graph, isEqual(ifEqual(extent, 1, 1, 0), 0),
            "{0} is 1, so a Squeeze without axes would change the rank. Name the axes, or compile "
            "for that size with dims=",
            toString(extent));
  return false;
}

Tensor squeeze(const Node &node) {
  Tensor x = node.input(0);
  if (Tensor axes = axesFromData(node, 1))
    return reshape(x, shapeWithout(x, axes));
  Integers axes = checkAxes(node.list("axes", 1, Integers()), x.rank());
  Shape shape, own(x.shape());
  for (auto [d, extent] : llvm::enumerate(own)) {
    if (axes.empty() ? !isSqueezed(node.graph(), extent) : !llvm::is_contained(axes, d)) {
      shape.push_back(extent);
      continue;
    }
    require(node.graph(), isEqual(extent, 1), "axis {0} has extent {1}, and cannot be squeezed", d,
            extent);
    extent = 1;
  }
  return reshape(assumeShape(x, own), shape);
}

Tensor unsqueezeAt(const Node &node) {
  Tensor x = node.input(0);
  if (Tensor axes = axesFromData(node, 1))
    return reshape(x, shapeWithNew(x, axes));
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
  Tensor given = node.input(1);
  require(node.graph(), isEqual(given.count(), x.rank()), "it needs {0} repeats, but has {1}",
          x.rank(), given.count());
  Shape repeats = sizesFrom(reshape(given, {x.rank()}), "a repeat", {.typical = 2}), spaced, wide,
        shape;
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

/// The int64 vector that older opsets give as the attribute `name`, and newer ones as an input.
Tensor vectorOf(const Node &node, StringRef name, size_t input) {
  Tensor given = node.optional(input);
  return given ? flatten(castTo(given, DType::Int64))
               : constant(node.graph(), node.list(name, input));
}

Tensor sliceRanges(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0), starts = vectorOf(node, "starts", 1), ends = vectorOf(node, "ends", 2);
  Tensor steps =
      node.optional(4) ? vectorOf(node, "steps", 4) : fill(graph, DType::Int64, starts.shape(), 1);
  int64_t count = fixedSize(graph, starts.count(), "the number of starts");
  limitRank(count);
  for (const Tensor &other : {ends, steps})
    require(graph, isEqual(other.count(), count), "it has {0} starts, {1} ends and {2} steps",
            count, ends.count(), steps.count());
  Integers axes;
  if (Tensor given = axesFromData(node, 3)) {
    given = reshape(given, {count});
    starts = perAxis(starts, given, x.rank(), 0);
    ends = perAxis(ends, given, x.rank(), limits::elements);
    steps = node.optional(4) ? perAxis(steps, given, x.rank(), 1)
                             : fill(graph, DType::Int64, {x.rank()}, 1);
    axes = axesBetween(0, x.rank());
  } else {
    axes = axesFor(node, 3, count);
  }
  for (int64_t entry = 0; entry < std::ssize(axes); ++entry)
    x = sliceClamped(x, axes[entry], pick(starts, 0, entry), pick(ends, 0, entry),
                     pick(steps, 0, entry));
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
      sizes.push_back(minimum(maximum(x.extent(axis) - part * each, 0), each));
  }
  require(sizes.size() == node.outputCount(), "it has {0} outputs, but sizes for {1}",
          node.outputCount(), sizes.size());
  std::vector<Tensor> parts = split(x, axis, sizes);
  return {parts.begin(), parts.end()};
}

Tensor concatenate(const Node &node) { return concat(node.inputs(), node.integer("axis", 1)); }

Tensor padTensor(const Node &node) {
  Tensor x = node.input(0), filler = node.optional(2);
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Tensor pads = vectorOf(node, node.opset() < 2 ? "paddings" : "pads", 1);
  int64_t count = node.optional(3) ? countOfAxes(node.input(3)) : x.rank();
  require(node.graph(), isEqual(pads.count(), 2 * count), "it needs {0} pads, but has {1}",
          2 * count, pads.count());
  pads = reshape(pads, {2, count});
  if (!filler || filler.count() == 0)
    filler = fill(node.graph(), x.type, {}, node.real("value", 0));
  Tensor given = axesFromData(node, 3);
  auto side = [&](int64_t row) {
    Tensor counts = pick(pads, 0, row);
    return given ? perAxis(counts, given, x.rank(), 0) : counts;
  };
  Tensor leading = side(0), trailing = side(1);
  Integers axes = given ? axesBetween(0, x.rank()) : axesFor(node, 3, count);
  return padAxes(x, axes, leading, trailing, mode, filler);
}

Tensor centerCropPad(const Node &node) {
  Tensor x = node.input(0);
  Shape shape = node.extentList("shape", 1);
  checkShape(shape);
  for (auto [axis, extent] : llvm::zip(axesFor(node, 2, std::ssize(shape)), shape)) {
    Extent growth = extent - x.extent(axis);
    Extent before = maximum(growth, 0) / 2 - maximum(-growth, 0) / 2;
    x = pad(x, axis, before, growth - before);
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
          {{"CenterCropPad", centerCropPad},
           {"Concat", concatenate},
           {"DepthToSpace", depthToSpace},
           {"Expand", expand},
           {"Flatten", flattenAt},
           {"Identity", identity},
           {"Pad", padTensor},
           {"Reshape", reshapeTo, "", "An open size that turns out to be 0 stays 0."},
           {"Slice", sliceRanges},
           {"SpaceToDepth", spaceToDepth},
           {"Split", splitAlong},
           {"Squeeze", squeeze, "", "Without axes, an open extent must not be 1."},
           {"Tile", tile},
           {"Transpose", permute},
           {"Unsqueeze", unsqueezeAt}}};
}

} // namespace tenon::onnx
