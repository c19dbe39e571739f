#include "schedules/gpu/Taps.h"

#include "ir/SumType.h"
#include "ir/weights/Packing.h"
#include "schedules/Window.h"
#include "schedules/emit/StagedInput.h"

namespace tenon::gpu {

namespace {

Expr outsideOf(const Kernel &kernel, Combiner combiner, int64_t width) {
  Type element = kernel.arguments[0].element();
  if (multipliesBytes(kernel.op))
    return paddingOf(kernel, sumTypeOf(element), width);
  return identityOf(kernel.builder, kernel.location, combiner, kernel.vectorOf(element, width));
}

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
  Expr element =
      kernel.splat(asFactors(kernel, kernel.arguments[0].load(point, {1, width, width}), 0), width);
  if (!inside)
    return element;
  return select(*inside, element, outsideOf(kernel, padding, width));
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
  return kernel.loop(reads, {outsideOf(kernel, padding, width)},
                     [&](const Index &, const Values &) {
                       return Values{loadClamped(kernel, pixel, tap, width, padding)};
                     })[0];
}

} // namespace tenon::gpu
