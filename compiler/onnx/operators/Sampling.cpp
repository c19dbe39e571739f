// Operators that read an image between its pixels, at positions that the data gives.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/operators/Windows.h"

namespace tenon::onnx {
namespace {

/// One pixel along one dimension. Its index is in range, and it counts as 0 unless `inside`.
struct Tap {
  Expr index, weight, inside;
};
using Taps = SmallVector<Tap, 4>;

Expr realOf(Expr index, Expr like) { return index.to<mlir::arith::SIToFPOp>(like.type()); }

/// Far from overflowing, whatever `whole` is.
Expr indexOf(Expr whole) {
  DType type = whole.type().isF32() ? DType::Float32 : DType::Float64;
  return convert(convert(whole, type, DType::Int32), DType::Int32, DType::Int64);
}

/// How positions outside the image are read.
enum class Border { Zeros, Edge, MirrorAtCentres, MirrorAtEdges };

Tap tapAt(Expr index, Expr weight, Extent extent, Border border) {
  if (border == Border::MirrorAtCentres || border == Border::MirrorAtEdges) {
    bool atEdges = border == Border::MirrorAtEdges;
    Extent period = atEdges ? 2 * extent : std::max<Extent>(2 * extent - 2, 1);
    Expr phase = flooredRemainder(DType::Int64, index, index.like(period));
    index = select(phase < extent, phase, period - atEdges - phase);
  }
  Expr clamped = clamp(index, 0, extent - 1);
  return {clamped, weight, equal(clamped, border == Border::Zeros ? index : clamped)};
}

/// The 1, 2 or 4 pixels around `position`: nearest, linear or cubic.
Taps tapsAround(Expr position, int count, Extent extent, Border border) {
  if (count == 1)
    return {tapAt(indexOf(roundEven(position)), position.like(1), extent, border)};
  Expr below = floor(position), fraction = position - below, first = indexOf(below);
  auto near = [](Expr d) { return (1.25 * d - 2.25) * d * d + 1; };
  auto far = [](Expr d) { return (((d - 5) * d + 8) * d - 4) * -0.75; };
  SmallVector<Expr> weights{1 - fraction, fraction};
  if (count == 4)
    weights = {far(1 + fraction), near(fraction), near(1 - fraction), far(2 - fraction)};
  Taps taps;
  for (int tap = 0; tap < count; ++tap)
    taps.push_back(tapAt(first + (tap + 1 - count / 2), weights[tap], extent, border));
  return taps;
}

/// Joins the weighted pixels of the first table whose leading indices are `position`.
Expr sample(const Body &body, ArrayRef<Expr> position, ArrayRef<Taps> taps,
            Combiner combiner = Combiner::Sum) {
  if (taps.empty())
    return body.read(body.tables[0], position);
  std::optional<Expr> total;
  for (const Tap &tap : taps.front()) {
    SmallVector<Expr> deeper(position);
    deeper.push_back(tap.index);
    Expr term = sample(body, deeper, taps.drop_front(), combiner) * tap.weight;
    term = select(tap.inside, term, term.like(0));
    total = total ? combine(combiner, *total, term) : term;
  }
  return *total;
}

ArrayRef<Extent> imageOf(const Tensor &x) {
  require(spatialOf(x).size() <= 3, "it has {0} spatial dimensions, but at most 3 are supported",
          spatialOf(x).size());
  return spatialOf(x);
}

Tensor gridSample(const Node &node) {
  Tensor x = node.floatInput(0), grid = precisionOf(x, node.floatInput(1));
  ArrayRef<Extent> image = imageOf(x);
  if (grid.rank() != x.rank() || grid.extent(0) != x.extent(0) ||
      grid.extent(-1) != std::ssize(image))
    refuse("a grid of shape {0} does not fit an input of shape {1}", toString(grid.shape()),
           toString(x.shape()));
  StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool aligned = node.flag("align_corners");
  int count = mode == "nearest" ? 1 : mode.ends_with("linear") ? 2 : 4;
  Border mirror = aligned ? Border::MirrorAtCentres : Border::MirrorAtEdges;
  Border border = padding == "zeros" ? Border::Zeros : padding == "border" ? Border::Edge : mirror;

  std::vector<Tensor> coordinates;
  for (int64_t d = std::ssize(image) - 1; d >= 0; --d)
    coordinates.push_back(unsqueeze(pick(grid, -1, d), 1));
  Shape shape = joined(x.shape().take_front(2), grid.shape().slice(1, image.size()));
  return generate(node.graph(), x.type, shape, coordinates, x, [&](const Body &body) {
    std::vector<Taps> taps;
    for (auto [unit, extent] : llvm::zip(body.inputs, image)) {
      Expr position = aligned ? (unit + 1) * 0.5 * (extent - 1) : ((unit + 1) * extent - 1) * 0.5;
      taps.push_back(tapsAround(position, count, extent, border));
    }
    return sample(body, {body.index(0), body.index(1)}, taps);
  });
}

Tensor affineGrid(const Node &node) {
  Tensor theta = node.floatInput(0);
  Shape size = knownIntegers(node.input(1));
  require(size.size() == 4 || size.size() == 5, "the size must have 4 or 5 numbers");
  ArrayRef<Extent> image = ArrayRef(size).drop_front(2);
  int64_t rank = std::ssize(image);
  bool aligned = node.flag("align_corners");
  std::vector<Tensor> coordinates;
  for (int64_t d = rank - 1; d >= 0; --d) {
    auto steps = static_cast<double>(std::max<Extent>(image[d] - aligned, 1));
    Tensor units = map(castTo(iota(node.graph(), image[d]), DType::Float64),
                       [&](Expr index) { return (2 * index + !aligned) / steps - 1; });
    coordinates.push_back(broadcast(along(precisionOf(theta, units), d, rank), image));
  }
  coordinates.push_back(fill(node.graph(), theta.type, image, 1));
  Tensor points = merge(stack(coordinates, -1), 0, rank);
  return reshape(matmul(points, swapLast(theta)), joined(size[0], image, rank));
}

Tensor roiAlign(const Node &node) {
  /// Samples along one side of a bin; it bounds the time that a huge region takes.
  constexpr int64_t mostSamples = 1024;
  Tensor x = node.floatInput(0), rois = precisionOf(x, node.floatInput(1));
  checkRank(x, 4, "the input");
  checkRank(rois, 2, "the regions");
  Shape bins{node.size("output_height", 1), node.size("output_width", 1)};
  Combiner combiner = node.choice("mode", {"avg", "max"}) == "avg" ? Combiner::Sum : Combiner::Max;
  bool shifted =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  int64_t ratio = node.integer("sampling_ratio", 0);
  rois = rois * node.real("spatial_scale", 1) + (shifted ? -0.5 : 0);
  std::vector<Tensor> inputs;
  for (int64_t column : {1, 0, 3, 2})
    inputs.push_back(along(pick(rois, 1, column), 0, 4));
  inputs.push_back(along(checkBetween(node.input(2), 0, x.extent(0) - 1, "a batch index"), 0, 4));

  Shape shape = joined({rois.extent(0), x.extent(1)}, bins);
  return generate(node.graph(), x.type, shape, inputs, x, [&](const Body &body) {
    SmallVector<Expr> widths, counts;
    for (int d : {0, 1}) {
      Expr length = body.inputs[2 + d] - body.inputs[d];
      widths.push_back((shifted ? length : maximum(length, 1)) / bins[d]);
      counts.push_back(
          clamp(ratio > 0 ? body.integer(ratio) : indexOf(ceil(widths[d])), 0, mostSamples));
    }
    auto add = [&](Expr step, ArrayRef<Expr> total) {
      std::vector<Taps> taps;
      for (int d : {0, 1}) {
        Expr offset = realOf(d == 0 ? step / counts[1] : step % counts[1], total[0]) + 0.5;
        Expr position = body.inputs[d] + realOf(body.index(2 + d), offset) * widths[d];
        position = position + offset * widths[d] / realOf(counts[d], offset);
        Extent extent = x.extent(2 + d);
        taps.push_back(tapsAround(clamp(position, 0, extent - 1), 2, extent, Border::Edge));
        for (Tap &tap : taps.back())
          tap.inside = (position >= -1) & (position <= extent);
      }
      Expr value = sample(body, {body.inputs[4], body.index(1)}, taps, combiner);
      return SmallVector<Expr>{select(equal(step, 0), value, combine(combiner, total[0], value))};
    };
    Expr samples = counts[0] * counts[1];
    Expr total = body.loop(body.integer(0), samples, widths[0].like(0), add)[0];
    return combiner == Combiner::Max ? total : total / realOf(maximum(samples, 1), total);
  });
}

/// Samples each window into a column, which leaves a matrix product.
Tensor deformConv(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1);
  ArrayRef<Extent> image = imageOf(x);
  Window window = Window::over(node, image, spatialOf(weight));
  Extent batch = x.extent(0), taps = countOf(window.kernel), rank = std::ssize(image);
  Extent groups = node.size("group", 1), offsetGroups = node.size("offset_group", 1);
  Tensor grouped = divide(x, 1, offsetGroups);
  Shape perGroup = joined({batch, offsetGroups, 1, taps}, window.output), shape = perGroup;
  shape[2] = grouped.extent(2);
  Tensor offsets = reshape(precisionOf(x, node.input(2)),
                           joined({batch, offsetGroups, 1, taps, rank}, window.output));
  std::vector<Tensor> inputs;
  for (int64_t d = 0; d < rank; ++d)
    inputs.push_back(pick(offsets, 4, d));
  Tensor columns = generate(node.graph(), x.type, shape, inputs, grouped, [&](const Body &body) {
    std::vector<Taps> around;
    for (int64_t d = 0; d < rank; ++d) {
      Expr tap =
          body.index(3) / countOf(ArrayRef(window.kernel).drop_front(d + 1)) % window.kernel[d];
      Expr regular = body.index(4 + d) * window.strides[d] - window.before[d];
      regular = realOf(regular + tap * window.dilations[d], body.inputs[d]);
      around.push_back(tapsAround(regular + body.inputs[d], 2, image[d], Border::Zeros));
    }
    return sample(body, {body.index(0), body.index(1), body.index(2)}, around);
  });
  if (Tensor mask = node.optional(4))
    columns = columns * reshape(mask, perGroup);
  columns = divide(merge(merge(columns, 4, 4 + rank), 1, 4), 1, groups);
  Tensor y = matmul(divide(merge(weight, 1, 2 + rank), 0, groups), columns);
  return plusPerChannel(reshape(y, joined({batch, weight.extent(0)}, window.output)),
                        node.optional(3));
}

} // namespace

Family samplingOperators() {
  return {"Sampling",
          {{"AffineGrid", affineGrid, "size"},
           {"DeformConv", deformConv, "", "Up to 3 spatial dimensions."},
           {"GridSample", gridSample, "", "Up to 3 spatial dimensions."},
           {"RoiAlign", roiAlign, "", "Up to 1024 samples along a side of a bin."}}};
}

} // namespace tenon::onnx
