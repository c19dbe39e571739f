#include "schedules/gpu/Taps.h"

#include "schedules/Window.h"

namespace tenon::gpu {

namespace {

Expr loadClamped(const Kernel &kernel, const Point &pixel, ArrayRef<Index> tap, int64_t width,
                 Combiner padding) {
  Window window(kernel.op);
  Point point{pixel[0], pixel[1]};
  std::optional<Expr> inside;
  for (auto [d, extent] : llvm::enumerate(window.input)) {
    Index wanted = pixel[d + 2] * window.strides[d] + tap[d] * window.dilations[d] - window.pads[d];
    point.push_back(kernel.min(kernel.max(wanted, 0), extent - 1));
    if (!isSurelyAtMost(0, wanted.low()) || !isSurelyBelow(wanted.high(), extent)) {
      Expr unmoved = equal(kernel.value(wanted), kernel.value(point.back()));
      inside = inside ? *inside & unmoved : unmoved;
    }
  }
  Expr element = kernel.splat(kernel.arguments[0].load(point, {1, width, width}), width);
  if (!inside)
    return element;
  return select(*inside, element,
                identityOf(kernel.builder, kernel.location, padding, element.type()));
}

} // namespace

Expr loadTap(const Kernel &kernel, const Point &pixel, ArrayRef<Index> tap, int64_t width,
             Combiner padding) {
  // Padding can make an output of an empty input, which has no nearest element to read instead.
  Window window(kernel.op);
  Extent reads = 1;
  for (auto [input, output] : llvm::zip(window.input, window.output))
    if (!isSurelyAtMost(output, input))
      reads = minimum(reads, input);
  if (reads == 1)
    return loadClamped(kernel, pixel, tap, width, padding);
  Expr identity = identityOf(kernel.builder, kernel.location, padding,
                             kernel.vectorOf(kernel.arguments[0].element(), width));
  return kernel.loop(reads, {identity}, [&](const Index &, const Values &) {
    return Values{loadClamped(kernel, pixel, tap, width, padding)};
  })[0];
}

} // namespace tenon::gpu
