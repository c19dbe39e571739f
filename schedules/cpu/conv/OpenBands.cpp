#include "schedules/cpu/conv/OpenBands.h"

#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/gemm/Gemm.h"
#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// `index` as one value, which keeps the formulas of its bounds short.
Index within(const Emitter &emitter, const Index &index, Extent low, Extent high) {
  return index.isConstant() ? index : Index::of(emitter.value(index), low, high);
}

/// Pads `count` columns from the first of `line` on, in whole vectors.
void fillPadding(const Kernel &kernel, const Buffer &line, const Index &count) {
  int64_t lanes = kernel.target.lanes;
  Buffer flat = line.viewed(Layout::plain({largestSize}));
  Index vectors = kernel.divide(count * line.extent(1) + (lanes - 1), lanes).first;
  kernel.loop({0, vectors}, [&](const Index &number) {
    flat.store(paddingOf(kernel, line.element(), lanes), {number * lanes}, {0, lanes, lanes});
  });
}

/// Whether `conv` is a small layer over frames of sound, as in a detector of speech or of keywords.
/// Those mostly get a few frames at a time.
bool isLikelyStreamed(Operation *conv) {
  constexpr int64_t samples = 1 << 16, shortestFrame = 64, smallWeight = 512 << 10;
  Extent length = shapeOf(conv->getResult(0)).back();
  Extent frames = length.substituted([&](Extent) { return samples; });
  return frames.fixed() <= samples / shortestFrame &&
         bytesOf(conv->getOperand(1)).highest() <= smallWeight;
}

/// The result of `conv` with `images` in the batch's symbols, and `side` in the others.
Shape shapeAt(Operation *conv, int64_t images, int64_t side) {
  ArrayRef<Extent> result = shapeOf(conv->getResult(0));
  Shape shape;
  for (Extent extent : result) {
    int64_t wanted = shape.empty() ? images : side;
    shape.push_back(
        maximum(extent.substituted([&](Extent symbol) { return plannedSize(symbol, wanted); }), 1));
  }
  // A line may be sound that strides have shortened, of which so few samples would leave nothing.
  if (result.size() == 3 && result.back().isOpen() && !isLikelyStreamed(conv))
    shape.back() = maximum(shape.back(), side);
  return shape;
}

} // namespace

bool hasOpenSizes(Operation *conv) {
  return !isFixed(shapeOf(conv->getOperand(0))) || !isFixed(shapeOf(conv->getResult(0)));
}

Time timeOverSizes(Operation *conv, function_ref<Time(ArrayRef<Extent>)> timeAt) {
  // A network spends about this share of its time on a middling image whatever the size, since it
  // reads its weights. Each size weighs as one over the network's time.
  constexpr double constantShare = 0.15;
  ArrayRef<Extent> result = shapeOf(conv->getResult(0));
  std::array shapes{shapeAt(conv, 1, 64), shapeAt(conv, 1, 224), shapeAt(conv, 4, 256)};
  Time sum;
  double elements = 0;
  for (const Shape &shape : shapes) {
    double weight = 1 / (real(productOf(shape)) + constantShare * real(productOf(shapes[1])));
    Time time = timeAt(shape) * weight;
    // Memory hides behind arithmetic at each size on its own, so only its excess is summed.
    double memory = std::exchange(time.memory, 0), hidden = time.cycles() - time.launch;
    sum.compute += time.compute;
    sum.cache += time.cache + std::hypot(hidden, memory) - hidden;
    sum.crossCore += time.crossCore;
    sum.imbalance += time.imbalance;
    sum.scheduling += time.scheduling;
    sum.launch += time.launch;
    elements += weight * real(productOf(shape));
  }
  return sum * (std::max(real(productOf(result)), 1.0) / elements);
}

Range pixelsOf(const Emitter &emitter, const Chunks &rowTiles, const Range &some) {
  return {within(emitter, emitter.startOf(rowTiles, some.begin), 0, rowTiles.extent),
          within(emitter, emitter.startOf(rowTiles, some.end), 1, rowTiles.extent)};
}

void forEachLine(const Emitter &emitter, const Range &pixels, Extent width,
                 function_ref<void(const Index &, const Range &)> body) {
  Index first = emitter.divide(pixels.begin, width).first;
  Index last = emitter.divide(pixels.end - 1, width).first;
  emitter.loop({first, last + 1}, [&](const Index &line) {
    Expr start = emitter.value(line * width);
    body(line, {Index::of(maximum(emitter.value(pixels.begin) - start, 0), 0, width - 1),
                Index::of(minimum(emitter.value(pixels.end) - start, width), 1, width)});
  });
}

Buffer scratchForLines(Kernel &kernel, int64_t lines, Extent columns, Extent channels,
                       Type element) {
  // The stride is an odd number of cache lines, as `offCacheSets` makes it.
  Extent stride = roundUp(columns * channels + overrunOfCopy(kernel.target), 32) + 16;
  Buffer memory = kernel.scratch(Layout::plain({lines, stride}), element);
  Layout layout = Layout::plain({lines, columns, channels});
  layout.dimensions[0] = memory.layout().dimensions[0];
  return memory.viewed(layout);
}

void stageLines(const Kernel &kernel, const Buffer &image, const Buffer &staged,
                const Point &corner, ArrayRef<int64_t> counts, ArrayRef<int64_t> steps,
                const Index &columns) {
  Expr first = kernel.value(corner.back()), length = kernel.value(columns);
  Expr before = minimum(maximum(-first, 0), length);
  Expr inside = maximum(minimum(image.extent(std::ssize(corner)) - first, length) - before, 0);
  auto asIndex = [](Expr count) { return Index::of(count, 0, largestSize); };

  kernel.loop(llvm::product_of(counts), [&](const Index &number) {
    Buffer source = image, line = staged.fixed(0, number);
    Expr copied = inside;
    for (auto [d, tap] : llvm::enumerate(kernel.split(number, asExtents(counts)))) {
      Expr position = kernel.value(corner[d] + tap * steps[d]);
      copied = select((position >= 0) & (position < source.extent(1)), copied, copied.like(0));
      source = source.fixed(1, asIndex(position));
    }
    fillPadding(kernel, line, asIndex(before));
    source = source.from(1, asIndex(first + before));
    copyPixels(kernel, source, line.from(0, asIndex(before)), asIndex(copied));
    fillPadding(kernel, line.from(0, asIndex(before + copied)), asIndex(length - before - copied));
  });
}

} // namespace tenon
