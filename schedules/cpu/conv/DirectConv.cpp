// Convolution as an implicit GEMM, whose rows are output pixels, and whose K runs over the window
// and the channels. A is never built: it is an overlapping layout of a padded band of the input.
//
//   fill the band of input rows that this block's pixels see
//   compute the block of the GEMM
//
// With fixed sizes each image is a product of its own. With open ones all the pixels of the batch
// make one, whose bands are those of OpenBands.h.
#include "schedules/cpu/conv/DirectConv.h"

#include "schedules/Window.h"
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/gemm/GemmBlock.h"
#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// The padded band of the input that some rows of the output see. A convolution of one dimension
/// gets a second of extent 1, so that it has rows too.
struct BandGeometry {
  explicit BandGeometry(ConvOp conv) : BandGeometry(Window(conv), shapeOf(conv.getWeight())[1]) {}
  BandGeometry(const Window &of, Extent channels)
      : input(of.input), output(of.output), window(asExtents(of.extents)), strides(of.strides),
        dilations(of.dilations), pads(of.pads), channels(channels) {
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

/// Copies the input rows that `rowTiles` see, and gives them as the GEMM's A.
Buffer gatherA(Kernel &kernel, const GemmPlan &plan, const Index &image, const Index &group,
               const Range &rowTiles) {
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

/// The same for open sizes. Each line of the output stages its own input lines, one for each row of
/// the window, and after those of the line before. Gives them as the GEMM's A.
Buffer gatherOpenA(Kernel &kernel, const GemmPlan &plan, const Index &group,
                   const Range &rowTiles) {
  Window window(kernel.op);
  Extent channels = shapeOf(kernel.op->getOperand(1))[1], width = window.output.back();
  Shape lines{kernel.arguments[0].extent(0)};
  llvm::append_range(lines, window.output.drop_back());
  int64_t stride = window.strides.back(), halo = window.span() - stride;
  Extent pitch = width * stride + halo;

  Extent mostPixels = minimum(plan.mostRowsInBlock(), plan.problem.m);
  Extent mostLines = minimum(minimum(mostPixels, mostPixels / width + 2), productOf(lines));
  Buffer band = scratchForLines(kernel, window.tapRows(),
                                mostPixels * stride + mostLines * std::max<int64_t>(halo, 0),
                                channels, plan.problem.element);
  Range pixels = pixelsOf(kernel, plan.rowTiles, rowTiles);
  auto [firstLine, firstColumn] = kernel.divide(pixels.begin, width);
  band = band.from(1, (firstLine * pitch + firstColumn * stride) * -1);

  forEachLine(kernel, pixels, width, [&](const Index &line, const Range &columns) {
    Point place = kernel.split(line, lines), corner;
    place.push_back(columns.begin);
    for (size_t d = 0; d < window.output.size(); ++d)
      corner.push_back(place[d + 1] * window.strides[d] - window.pads[d]);
    stageLines(kernel, kernel.arguments[0].fixed(0, place[0]).from(0, group * channels),
               band.from(1, line * pitch + columns.begin * stride), corner,
               window.extents.drop_back(), window.dilations,
               (columns.end - columns.begin) * stride + halo);
  });

  auto merged = [](ArrayRef<Factor> factors) {
    Layout layout;
    for (Factor factor : factors)
      if (factor.extent != 1)
        layout.dimensions.push_back({factor});
    return unwrap(layout.reshaped(productOf(layout.shape()))).dimensions[0];
  };
  Extent lineStride = window.tapRows() > 1 ? band.layout().dimensions[0][0].stride : 0;
  return band.viewed({{merged({{productOf(lines), pitch * channels}, {width, stride * channels}}),
                       merged({{window.tapRows(), lineStride},
                               {window.extents.back(), window.dilations.back() * channels},
                               {channels, 1}})}});
}

/// [images, channels, spatial...] as [pixels of all images, channels].
Buffer asPixels(const Buffer &tensor) {
  Layout pixels = tensor.layout();
  pixels.dimensions.erase(pixels.dimensions.begin() + 1);
  Layout matrix = unwrap(pixels.reshaped(productOf(pixels.shape())));
  matrix.dimensions.push_back(tensor.layout().dimensions[1]);
  return tensor.viewed(matrix);
}

/// The input positions that an open band holds for each of its pixels.
int64_t stagedForPixel(Operation *conv) {
  Window window(conv);
  return window.tapRows() * window.strides.back();
}

class DirectConv : public GemmAlgorithm {
public:
  explicit DirectConv(Dot dot) : GemmAlgorithm("direct", dot) {}

private:
  bool applies(Workload workload) const override {
    return isa<ConvOp>(workload.op) && hasFixedWindow(workload.op) && suitsDot(workload);
  }

  GemmProblem problemOf(Operation *op) const override {
    auto conv = cast<ConvOp>(op);
    if (!isForBytes())
      return directProblemOf(conv);
    // A row of the window is adjacent in the band, unless it is dilated.
    Window window(conv);
    int64_t taps = window.dilations.back() == 1 ? window.extents.back() : 1;
    return inSteps(directProblemOf(conv), conv, dot, shapeOf(conv.getWeight())[1] * taps);
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    Estimate estimate = GemmAlgorithm::estimate(workload, knobs);
    if (!hasOpenSizes(workload.op))
      return estimate;
    GemmProblem problem = problemOf(workload.op), planned = problem.planned();
    Time ofPlanned = estimate.time * (1 / problem.typicalShare());
    estimate.time = timeOverSizes(workload.op, [&](ArrayRef<Extent> result) {
      Time time = ofPlanned * (real(productOf(result) / result[1]) / real(planned.m));
      time.memory = ofPlanned.memory;
      time.launch = ofPlanned.launch;
      return time;
    });
    return estimate;
  }

  double copyingCycles(Workload workload, const GemmPlan &plan) const override {
    BandGeometry geometry(cast<ConvOp>(workload.op));
    int64_t width = valuesInVector(workload.target, plan.problem.element);
    if (hasOpenSizes(workload.op)) {
      Extent vectors = ceilDiv(plannedSize(geometry.channels, 128), width);
      return real(plan.problem.m * stagedForPixel(workload.op) * vectors) *
             workload.target.machine.copyCyclesPerVector;
    }
    Shape band = geometry.bandShape(geometry.rowsOfBlock(plan));
    band.back() = ceilDiv(band.back(), width);
    return real(countOf(band) * plan.rowBlocks) * workload.target.machine.copyCyclesPerVector;
  }

  LayoutPreferences preferences(Workload workload, const Knobs &knobs) const override {
    auto conv = cast<ConvOp>(workload.op);
    GemmPlan plan(problemOf(conv), workload.target, knobs);
    return {.result = channelBlocked(shapeOf(conv), knobs.channelBlock, workload.target),
            .packing = panelPackingOf(workload, plan, GemmShape::of(conv).batch.fixed())};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    auto conv = cast<ConvOp>(kernel.op);
    GemmPlan plan(problemOf(conv), kernel.target, knobs);
    int64_t groups = GemmShape::of(conv).batch.fixed();
    bool isOpen = hasOpenSizes(conv);
    plan.limitTasks(kernel);
    Point task =
        kernel.task({isOpen ? 1 : shapeOf(conv)[0], plan.rowBlocks, groups, plan.columnBlocks});
    emitDirectBlock(kernel, plan, task[0], task[2], task[1], task[3]);
  }
};

} // namespace

GemmProblem directProblemOf(ConvOp conv) {
  BandGeometry geometry(conv);
  GemmShape shape = GemmShape::of(conv);
  Type element = elementOf(conv.getInput());
  if (hasOpenSizes(conv))
    return {shape, element, shape.m * stagedForPixel(conv) * geometry.channels * bytesOf(element)};
  shape.batch *= shapeOf(conv)[0].fixed();
  shape.m = productOf(geometry.output);
  return {shape, element, countOf(geometry.bandShape(geometry.output[0])) * bytesOf(element)};
}

void emitDirectBlock(Kernel &kernel, const GemmPlan &plan, const Index &image, const Index &group,
                     const Index &rowBlock, const Index &columnBlock) {
  auto conv = cast<ConvOp>(kernel.op);
  bool isOpen = hasOpenSizes(conv);
  Range rowTiles = kernel.share(rowBlock, plan.rowBlocks, plan.rowTiles.count());
  Buffer a = isOpen ? gatherOpenA(kernel, plan, group, rowTiles)
                    : gatherA(kernel, plan, image, group, rowTiles);

  Index firstColumn = group * plan.problem.n;
  Buffer b = kernel.arguments[1];
  if (!packedNarrowingOf(kernel))
    b = b.viewed(weightMatrix(conv, b.layout())).fixed(0, 0).from(1, firstColumn);
  Epilogue epilogue = kernel.epilogue().viewed([&](const Buffer &tensor) {
    if (isOpen)
      return asPixels(tensor).from(1, firstColumn);
    Buffer one = tensor.fixed(0, image);
    return one.viewed(unwrap(one.layout().reshaped({one.extent(0), plan.problem.m})))
        .transposed({1, 0})
        .from(1, firstColumn);
  });
  Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
  emitGemmBlock(kernel, plan, {a, b, group, epilogue}, rowTiles, panels);
}

const CpuAlgorithm &directConv(Dot dot) { return instanceFor<DirectConv>(dot); }

} // namespace tenon
