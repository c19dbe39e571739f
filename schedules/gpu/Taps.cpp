#include "schedules/gpu/Taps.h"

#include "schedules/Window.h"

namespace tenon::gpu {

Expr loadTap(const Kernel &kernel, const Point &pixel, ArrayRef<Index> tap, int64_t width,
             Combiner padding) {
  Window window(kernel.op);
  Point point{pixel[0], pixel[1]};
  std::optional<Expr> inside;
  for (auto [d, extent] : llvm::enumerate(window.input)) {
    Index wanted = pixel[d + 2] * window.strides[d] + tap[d] * window.dilations[d] - window.pads[d];
    point.push_back(kernel.min(kernel.max(wanted, 0), extent - 1));
    if (wanted.low() < 0 || wanted.high() >= extent) {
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

} // namespace tenon::gpu
