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

/// The float `whole` as an index. It saturates at 32 bits, so arithmetic on it cannot overflow.
Expr indexOf(Expr whole) {
  DType type = whole.type().isF32() ? DType::Float32 : DType::Float64;
  return convert(convert(whole, type, DType::Int32), DType::Int32, DType::Int64);
}

/// How positions outside the image are read.
enum class Border { Zeros, Edge, MirrorAtCentres, MirrorAtEdges };

Tap tapAt(Expr index, Expr weight, Extent extent, Border border) {
  if (border == Border::MirrorAtCentres || border == Border::MirrorAtEdges) {
    bool atEdges = border == Border::MirrorAtEdges;
    Extent period = atEdges ? 2 * extent : maximum(2 * extent - 2, 1);
    Expr phase = flooredRemainder(DType::Int64, index, index.like(period));
    index = select(phase < extent, phase, period - atEdges - phase);
  }
  Expr clamped = clamp(index, 0, extent - 1);
  return {clamped, weight, equal(clamped, border == Border::Zeros ? index : clamped)};
}

/// The 1, 2 or 4 pixels around `position`: nearest, linear or cubic.
Taps tapsAround(Expr position, int count, Extent extent, Border border) {
  // An infinite position is outside like any other, and a NaN makes the weights NaN.
  if (border == Border::Zeros || border == Border::Edge)
    position = clamp(position, -4, extent + 4);
  if (count == 1) {
    Expr weight = select(isNan(position), position, position.like(1));
    return {tapAt(indexOf(roundEven(position)), weight, extent, border)};
  }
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

void requirePixels(const Tensor &x) {
  for (Extent extent : spatialOf(x))
    if (extent.isOpen())
      require(*x.graph, isAtLeast(extent, 1), "its image is empty");
}

ArrayRef<Extent> imageOf(const Tensor &x) {
  requirePixels(x);
  require(spatialOf(x).size() <= 3, "it has {0} spatial dimensions, but at most 3 are supported",
          spatialOf(x).size());
  return spatialOf(x);
}

Tensor gridSample(const Node &node) {
  Tensor x = node.floatInput(0), grid = precisionOf(x, node.floatInput(1));
  ArrayRef<Extent> image = imageOf(x);
  checkRank(grid, x.rank(), "the grid");
  grid = conform(
      grid, joined(x.extent(0), grid.shape().slice(1, image.size()), Extent(std::ssize(image))),
      "the grid");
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
  Shape size = node.extentList("size", 1);
  require(size.size() == 4 || size.size() == 5, "the size must have 4 or 5 numbers");
  ArrayRef<Extent> image = ArrayRef(size).drop_front(2);
  int64_t rank = std::ssize(image);
  bool aligned = node.flag("align_corners");
  std::vector<Tensor> coordinates;
  for (int64_t d = rank - 1; d >= 0; --d) {
    Extent steps = maximum(image[d] - aligned, 1);
    Tensor units = map(castTo(iota(node.graph(), image[d]), DType::Float64),
                       [&](Expr index) { return (2 * index + !aligned) / steps - 1; });
    coordinates.push_back(broadcast(along(precisionOf(theta, units), d, rank), image));
  }
  coordinates.push_back(fill(node.graph(), theta.type, image, 1));
  Tensor points = merge(stack(coordinates, -1), 0, rank);
  return reshape(matmul(points, swapLast(theta)), joined(size[0], image, {rank}));
}

/// The samples of one bin of a RoiAlign along one dimension.
struct BinSide {
  Expr start, length, count;

  Taps tapsOf(Expr sample, Extent extent) const {
    Expr position = start + (realOf(sample, start) + 0.5) * length / realOf(count, start);
    Taps taps = tapsAround(clamp(position, 0, extent - 1), 2, extent, Border::Edge);
    for (Tap &tap : taps)
      tap.inside = (position >= -1) & (position <= extent);
    return taps;
  }
};

/// The average or the maximum of the samples of a bin, in the image that `plane` indexes.
Expr poolBin(const Body &body, ArrayRef<Expr> plane, const BinSide &rows, const BinSide &columns,
             Combiner combiner) {
  ArrayRef<Extent> image = shapeOf(body.tables[0]).take_back(2);
  Expr zero = rows.start.like(0), begin = body.integer(0), samples = rows.count * columns.count;
  auto addRow = [&](Expr row, ArrayRef<Expr> before) {
    Taps vertical = rows.tapsOf(row, image[0]);
    return body.loop(begin, columns.count, before, [&](Expr column, ArrayRef<Expr> total) {
      Expr value = sample(body, plane, {vertical, columns.tapsOf(column, image[1])}, combiner);
      return SmallVector<Expr>{combine(combiner, total[0], value)};
    });
  };
  Expr identity = identityOf(body.builder, body.location, combiner, zero.type());
  Expr total = body.loop(begin, rows.count, identity, addRow)[0];
  Expr pooled = combiner == Combiner::Max ? total : total / realOf(samples, total);
  // A region with a NaN has no sample inside the image, and must not pass for an empty one.
  return select(isNan(rows.length) | isNan(columns.length), zero.like(NAN),
                select(samples > 0, pooled, zero));
}

/// A program and not a map, since the number of samples depends on the region. The channels of a
/// bin share their positions and weights, and can run in vectors.
Tensor roiAlign(const Node &node) {
  /// Samples along one side of a bin; it bounds the time that a huge region takes.
  constexpr int64_t mostSamples = 1024;
  Tensor x = node.floatInput(0), rois = precisionOf(x, node.floatInput(1));
  checkRank(x, 4, "the input");
  checkRank(rois, 2, "the regions");
  requirePixels(x);
  Shape bins{node.size("output_height", 1), node.size("output_width", 1)};
  Combiner combiner = node.choice("mode", {"avg", "max"}) == "avg" ? Combiner::Sum : Combiner::Max;
  bool shifted =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  int64_t ratio = std::min(node.integer("sampling_ratio", 0), mostSamples);
  Tensor corners =
      sliceWithin(rois, 1, 0, 4) * node.real("spatial_scale", 1) + (shifted ? -0.5 : 0);
  Tensor batches = checkBetween(node.input(2), 0, x.extent(0) - 1, "a batch index");
  batches = broadcast(flatten(batches), rois.extent(0));

  Shape grid = joined(rois.extent(0), bins, x.extent(1));
  Tensor y = program(grid, {x, corners, batches}, ResultType{x.type, grid}, [&](const Body &body) {
    SmallVector<Expr> point = positionIn(body, 4);
    auto sideAlong = [&](int d) { // the corners are x1, y1, x2, y2
      Expr first = body.read(body.tables[1], {point[0], body.integer(1 - d)});
      Expr whole = body.read(body.tables[1], {point[0], body.integer(3 - d)}) - first;
      Expr length = (shifted ? whole : maximum(whole, 1)) / bins[d];
      Expr count = ratio > 0 ? body.integer(ratio) : clamp(indexOf(ceil(length)), 0, mostSamples);
      return BinSide{first + realOf(point[1 + d], length) * length, length, count};
    };
    BinSide rows = sideAlong(0), columns = sideAlong(1);
    Expr batch = body.read(body.tables[2], point[0]);
    body.write(poolBin(body, {batch, point[3]}, rows, columns, combiner), body.tables[3], point);
  })[0];
  return moveAxis(y, 3, 1);
}

/// A copy of `x` as [N, groups, channels, spatial...], with the channels adjacent in memory.
Tensor withChannelsInnermost(const Tensor &x, int64_t groups) {
  Tensor planes = merge(x, 2, x.rank());
  Extent channels = divide(x, 1, groups).extent(2);
  Shape shape{x.extent(0), groups, planes.extent(2), channels};
  Tensor pixels = generate(*x.graph, x.type, shape, {}, planes, [&](const Body &body) {
    SmallVector<Expr> at = positionIn(body, 4);
    return body.read(body.tables[0], {at[0], at[1] * channels + at[3], at[2]});
  });
  return regroup(swapLast(pixels), 3, 4, spatialOf(x));
}

/// Samples each window into a row, which leaves a matrix product. The channels of an offset group
/// share their positions and weights, and so are innermost.
Tensor deformConv(const Node &node) {
  Tensor x = node.floatInput(0), weight = node.input(1);
  ArrayRef<Extent> image = imageOf(x);
  Window window = Window::over(node, image, spatialOf(weight));
  Extent batch = x.extent(0), taps = productOf(window.kernel);
  int64_t rank = std::ssize(image);
  int64_t groups = node.size("group", 1), offsetGroups = node.size("offset_group", 1);
  Tensor pixels = withChannelsInnermost(x, offsetGroups);
  // From [N, offset group, tap, `count`, output...] to [N, output..., tap, offset group, `count`].
  auto perSample = [&](const Tensor &given, Extent count) {
    Tensor all = reshape(given, joined({batch, offsetGroups, taps, count}, window.output));
    return transpose(all, joined(0, axesBetween(4, 4 + rank), {2, 1, 3}));
  };
  Shape shape = joined(batch, window.output, {taps, offsetGroups, pixels.extent(2)});
  std::vector<Tensor> offsets =
      split(perSample(precisionOf(x, node.input(2)), rank), -1, Shape(rank, 1));
  Tensor samples = generate(node.graph(), x.type, shape, offsets, pixels, [&](const Body &body) {
    SmallVector<Expr> at = positionIn(body, rank + 4);
    std::vector<Taps> around;
    for (int64_t d = 0; d < rank; ++d) {
      Extent later = productOf(ArrayRef(window.kernel).drop_front(d + 1));
      Expr tap = at[rank + 1] / later % window.kernel[d];
      Expr regular = at[1 + d] * window.strides[d] - window.leading(d);
      regular = realOf(regular + tap * window.dilations[d], body.inputs[d]);
      around.push_back(tapsAround(regular + body.inputs[d], 2, image[d], Border::Zeros));
    }
    return sample(body, {at[0], at[rank + 2], at[rank + 3]}, around);
  });
  if (Tensor mask = node.optional(4))
    samples = samples * perSample(mask, 1);
  // [group, N * output..., tap * channel] by [group, tap * channel, output channel]
  samples = divide(merge(merge(samples, 0, rank + 1), 2, 4), 2, groups);
  Tensor rows = merge(moveAxis(samples, 2, 0), 2, 4);
  Tensor filters = transpose(divide(merge(weight, 2, 2 + rank), 0, groups), {0, 3, 2, 1});
  Tensor y = moveAxis(matmul(rows, merge(filters, 1, 3)), 0, 1);
  y = reshape(y, joined(batch, window.output, weight.extent(0)));
  return plusPerChannel(moveAxis(y, -1, 1), node.optional(3));
}

} // namespace

Family samplingOperators() {
  return {"Sampling",
          {{"AffineGrid", affineGrid},
           {"DeformConv", deformConv, "", "Up to 3 spatial dimensions."},
           {"GridSample", gridSample, "", "Up to 3 spatial dimensions."},
           {"RoiAlign", roiAlign, "", "Up to 1024 samples along a side of a bin."}}};
}

} // namespace tenon::onnx
