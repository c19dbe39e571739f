#include "schedules/gpu/window/Taps.h"

#include "ir/SumType.h"
#include "ir/weights/Packing.h"
#include "schedules/Window.h"
#include "schedules/emit/StagedInput.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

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
    if (isSurelyAtMost(0, wanted.low()) && isSurelyBelow(wanted.high(), extent)) {
      point.push_back(wanted);
      continue;
    }
    // Taken as unsigned, a position before the start is past the end too.
    Expr position = kernel.value(wanted);
    Expr isInside = kernel.expr(mlir::arith::CmpIOp::create(kernel.builder, kernel.location,
                                                            mlir::arith::CmpIPredicate::ult,
                                                            position, kernel.value(extent)));
    point.push_back(Index::of(select(isInside, position, position.like(0)), 0, extent - 1));
    inside = inside ? *inside & isInside : isInside;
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
  // With padding, an empty input still has an output, and then there is no element to clamp to. So
  // the load goes in a loop that runs once, or for an empty input not at all.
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
