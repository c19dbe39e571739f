// Convolution as a product whose rows are output pixels, and whose depth runs over the window and
// the channels. The left matrix is never built: it is an overlapping layout of a padded band.
//
//   fill the band of input rows that this block's pixels see
//   emit the block
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/gemm/Gemm.h"

namespace tenon {
namespace {

/// A convolution's spatial side, with a second dimension of extent 1 if it had only one.
struct Geometry {
  explicit Geometry(ConvOp conv)
      : input(shapeOf(conv.getInput()).drop_front(2)), output(shapeOf(conv).drop_front(2)),
        window(shapeOf(conv.getWeight()).drop_front(2)), strides(conv.getStrides()),
        dilations(conv.getDilations()), pads(conv.getPads()),
        channels(shapeOf(conv.getWeight())[1]) {
    if (input.size() == 1) {
      for (Shape *shape : {&input, &output, &window, &strides, &dilations})
        shape->push_back(1);
      pads.push_back(0);
    }
  }

  /// How many input positions `count` outputs along `dimension` see.
  Index reach(int64_t dimension, const Index &count) const {
    return (count - 1) * strides[dimension] + (window[dimension] - 1) * dilations[dimension] + 1;
  }

  Extent rowPixels() const { return countOf(output) / output[0]; }

  /// The most output rows that a block touches.
  Extent rowsOfBlock(const GemmPlan &plan) const {
    Extent pixels = ceilDiv(plan.rowTiles.count(), plan.rowBlocks) * plan.rowTiles.largest();
    return std::min(output[0], ceilDiv(pixels - 1, rowPixels()) + 1);
  }

  Shape bandShape(Extent rows) const {
    Shape shape;
    for (int64_t d = 0; d < std::ssize(output); ++d)
      shape.push_back(reach(d, d == 0 ? rows : output[d]).constant);
    shape.push_back(channels);
    return shape;
  }

  /// The band as [pixels, window and channels].
  Layout windowsOf(const Layout &band, Extent rows) const {
    Layout windows;
    auto add = [&](Extent extent, size_t dimension, int64_t step) {
      windows.dimensions.emplace_back();
      if (extent > 1)
        windows.dimensions.back().push_back({extent, band.dimensions[dimension][0].stride * step});
    };
    for (size_t d = 0; d < output.size(); ++d)
      add(d == 0 ? rows : output[d], d, strides[d]);
    for (size_t d = 0; d < output.size(); ++d)
      add(window[d], d, dilations[d]);
    add(channels, output.size(), 1);
    return *windows.reshaped({rows * rowPixels(), countOf(window) * channels});
  }

  Shape input, output, window, strides, dilations, pads;
  Extent channels; ///< that a group reads
};

class DirectConv : public GemmAlgorithm {
  StringRef name() const override { return "direct"; }

  bool applies(Workload workload) const override {
    return isa<ConvOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
  }

  GemmShape gemmOf(Operation *op) const override {
    auto conv = cast<ConvOp>(op);
    Geometry geometry(conv);
    auto groups = static_cast<int64_t>(conv.getGroups());
    return {shapeOf(conv)[0] * groups, countOf(geometry.output),
            countOf(geometry.window) * geometry.channels, shapeOf(conv)[1] / groups,
            countOf(geometry.bandShape(geometry.output[0])) * 4};
  }

  double stagingCycles(Workload workload, const GemmPlan &plan) const override {
    Geometry geometry(cast<ConvOp>(workload.op));
    Shape band = geometry.bandShape(geometry.rowsOfBlock(plan));
    band.back() = ceilDiv(band.back(), workload.target.lanes);
    return 1.5 * static_cast<double>(countOf(band) * plan.rowBlocks);
  }

  LayoutPreferences preferences(Workload workload, const Schedule &schedule) const override {
    auto conv = cast<ConvOp>(workload.op);
    return {.result = channelBlocked(shapeOf(conv), schedule["channel_block"], workload.target),
            .packing = packingOf(workload, schedule, static_cast<int64_t>(conv.getGroups()))};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    auto conv = cast<ConvOp>(kernel.op);
    Geometry geometry(conv);
    GemmPlan plan(gemmOf(conv), kernel.target, schedule);
    auto groups = static_cast<int64_t>(conv.getGroups());
    Point task = kernel.task({shapeOf(conv)[0], plan.rowBlocks, groups, plan.columnBlocks});
    Index image = task[0], group = task[2];
    Range rowTiles = kernel.share(task[1], plan.rowBlocks, plan.rowTiles.count());

    Extent rowPixels = geometry.rowPixels(), mostRows = geometry.rowsOfBlock(plan);
    Index firstRow = kernel.divide(kernel.startOf(plan.rowTiles, rowTiles.begin), rowPixels).first;
    Index lastRow = kernel.divide(kernel.startOf(plan.rowTiles, rowTiles.end) - 1, rowPixels).first;
    Buffer band = kernel.scratch(geometry.bandShape(mostRows));
    Buffer input = kernel.arguments[0].fixed(0, image);
    Shape inputShape{input.extent(0)};
    llvm::append_range(inputShape, geometry.input);
    fillBand(kernel,
             input.viewed(*input.layout().reshaped(inputShape)).from(0, group * geometry.channels),
             band, geometry.pads, firstRow * geometry.strides[0],
             geometry.reach(0, lastRow - firstRow + 1));

    Index firstColumn = group * plan.shape.columns;
    Buffer right = kernel.arguments[1];
    if (!choiceOf(conv).preferences.packing)
      right = right.viewed(weightMatrix(conv, right.layout())).fixed(0, 0).from(1, firstColumn);
    Epilogue epilogue = kernel.epilogue().viewed([&](const Buffer &tensor) {
      Buffer one = tensor.fixed(0, image);
      return one.viewed(*one.layout().reshaped({one.extent(0), plan.shape.rows}))
          .transposed({1, 0})
          .from(1, firstColumn);
    });
    emitBlock(
        kernel, plan,
        band.viewed(geometry.windowsOf(band.layout(), mostRows)).from(0, firstRow * -rowPixels),
        right, group, epilogue, rowTiles,
        kernel.share(task[3], plan.columnBlocks, plan.panels.count()));
  }
};

} // namespace

const CpuAlgorithm &directConv() {
  static const DirectConv algorithm;
  return algorithm;
}

} // namespace tenon
