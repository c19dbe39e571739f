// Convolution as an implicit GEMM, whose rows are output pixels, and whose K runs over the window
// and the channels. A is never built: it is an overlapping layout of a padded band of the input.
//
//   fill the band of input rows that this block's pixels see
//   compute the block of the GEMM
#include "schedules/Window.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/gemm/GemmBlock.h"

namespace tenon {
namespace {

/// The padded band of the input that some rows of the output see. A convolution of one dimension
/// gets a second of extent 1, so that it has rows too.
struct BandGeometry {
  explicit BandGeometry(ConvOp conv) : BandGeometry(Window(conv), shapeOf(conv.getWeight())[1]) {}
  BandGeometry(const Window &of, Extent channels)
      : input(asExtents(of.input)), output(asExtents(of.output)), window(asExtents(of.extents)),
        strides(of.strides), dilations(of.dilations), pads(of.pads), channels(channels) {
    if (input.size() == 1) {
      for (Shape *shape : {&input, &output, &window})
        shape->push_back(1);
      strides.push_back(1);
      dilations.push_back(1);
      pads.push_back(0);
    }
  }

  /// How many input positions `count` outputs along `dimension` see.
  Index reach(int64_t dimension, const Index &count) const {
    return (count - 1) * strides[dimension] + (window[dimension] - 1) * dilations[dimension] + 1;
  }

  Extent rowPixels() const { return productOf(output) / output[0]; }

  /// The most output rows that a block touches.
  Extent rowsOfBlock(const GemmPlan &plan) const {
    int64_t pixels =
        (ceilDiv(plan.rowTiles.count(), plan.rowBlocks) * plan.rowTiles.largest()).fixed();
    return minimum(output[0], ceilDiv(pixels - 1, rowPixels()) + 1);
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
    return unwrap(windows.reshaped({rows * rowPixels(), productOf(window) * channels}));
  }

  Shape input, output, window;
  Integers strides, dilations, pads;
  Extent channels; ///< that a group reads
};

class DirectConv : public GemmAlgorithm {
  StringRef name() const override { return "direct"; }

  bool applies(Workload workload) const override { return isa<ConvOp>(workload.op); }

  /// Each image is a product of its own.
  GemmProblem problemOf(Operation *op) const override {
    auto conv = cast<ConvOp>(op);
    BandGeometry geometry(conv);
    GemmShape shape = GemmShape::of(conv);
    shape.batch *= shapeOf(conv)[0].fixed();
    shape.m = productOf(geometry.output);
    Type element = elementOf(conv.getInput());
    return {shape, element, countOf(geometry.bandShape(geometry.output[0])) * bytesOf(element)};
  }

  double copyingCycles(Workload workload, const GemmPlan &plan) const override {
    BandGeometry geometry(cast<ConvOp>(workload.op));
    Shape band = geometry.bandShape(geometry.rowsOfBlock(plan));
    band.back() = ceilDiv(band.back(), workload.target.lanes);
    return real(countOf(band) * plan.rowBlocks) * workload.target.machine.copyCyclesPerVector;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    auto conv = cast<ConvOp>(workload.op);
    GemmPlan plan(problemOf(conv), workload.target, knobs);
    return {.result = channelBlocked(shapeOf(conv), knobs.channelBlock, workload.target),
            .packing = panelPackingOf(workload, plan, GemmShape::of(conv).batch.fixed())};
  }

  /// Copies the input rows that `rowTiles` see, and gives them as the GEMM's A.
  static Buffer gatherA(Kernel &kernel, const GemmPlan &plan, const Index &image,
                        const Index &group, const Range &rowTiles) {
    BandGeometry geometry(cast<ConvOp>(kernel.op));
    Extent rowPixels = geometry.rowPixels(), mostRows = geometry.rowsOfBlock(plan);
    Index firstRow = kernel.divide(kernel.startOf(plan.rowTiles, rowTiles.begin), rowPixels).first;
    Index lastRow = kernel.divide(kernel.startOf(plan.rowTiles, rowTiles.end) - 1, rowPixels).first;
    Buffer band = kernel.scratch(Layout::plain(geometry.bandShape(mostRows)), plan.problem.element);

    Buffer input = kernel.arguments[0].fixed(0, image);
    Shape inputShape{input.extent(0)};
    llvm::append_range(inputShape, geometry.input);
    input = input.viewed(unwrap(input.layout().reshaped(inputShape)));
    fillBand(kernel, input.from(0, group * geometry.channels), band, geometry.pads,
             firstRow * geometry.strides[0], geometry.reach(0, lastRow - firstRow + 1));
    return band.viewed(geometry.windowsOf(band.layout(), mostRows)).from(0, firstRow * -rowPixels);
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    auto conv = cast<ConvOp>(kernel.op);
    GemmPlan plan(problemOf(conv), kernel.target, knobs);
    int64_t groups = GemmShape::of(conv).batch.fixed();
    Point task = kernel.task({shapeOf(conv)[0], plan.rowBlocks, groups, plan.columnBlocks});
    Index image = task[0], rowBlock = task[1], group = task[2], columnBlock = task[3];
    Range rowTiles = kernel.share(rowBlock, plan.rowBlocks, plan.rowTiles.count());
    Buffer a = gatherA(kernel, plan, image, group, rowTiles);

    Index firstColumn = group * plan.problem.n;
    Buffer b = kernel.arguments[1];
    if (!packedNarrowingOf(kernel))
      b = b.viewed(weightMatrix(conv, b.layout())).fixed(0, 0).from(1, firstColumn);
    Epilogue epilogue = kernel.epilogue().viewed([&](const Buffer &tensor) {
      Buffer one = tensor.fixed(0, image);
      return one.viewed(unwrap(one.layout().reshaped({one.extent(0), plan.problem.m})))
          .transposed({1, 0})
          .from(1, firstColumn);
    });
    Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
    emitGemmBlock(kernel, plan, {a, b, group, epilogue}, rowTiles, panels);
  }
};

} // namespace

const CpuAlgorithm &directConv() {
  static const DirectConv algorithm;
  return algorithm;
}

} // namespace tenon
