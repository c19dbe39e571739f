#include "compiler/onnx/routines/Padding.h"

#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// Pads with the elements that `mode` finds for positions outside `x`.
Tensor padFromItself(const Tensor &x, int64_t axis, Extent before, Extent after, StringRef mode) {
  Extent extent = x.extent(axis), period = maximum(2 * extent - 2, 1);
  auto margin = [&](Extent first, Extent count) {
    require(*x.graph, isAtLeast(extent, 1).unlessEqual(count, 0),
            "an empty axis cannot be padded in mode '{0}'", mode);
    Tensor sources = map(iota(*x.graph, count), [&](Expr offset) {
      Expr position = offset + first;
      if (mode == "edge")
        return clamp(position, 0, extent - 1);
      Expr phase =
          flooredRemainder(DType::Int64, position, offset.like(mode == "wrap" ? extent : period));
      return select(phase < extent, phase, period - phase);
    });
    return gather(x, sources, axis);
  };
  return concat({margin(-before, before), x, margin(extent, after)}, axis);
}

Tensor padAxis(const Tensor &x, int64_t axis, Extent before, Extent after, StringRef mode,
               const Tensor &filler) {
  if (mode == "constant")
    return pad(x, axis, before, after, filler);
  Tensor cropped = pad(x, axis, minimum(before, 0), minimum(after, 0));
  return padFromItself(cropped, axis, maximum(before, 0), maximum(after, 0), mode);
}

/// `padded`, with one symbol for its extent along `axis`, which the scalar `total` holds too. With
/// pads from data that extent is a sum of five terms, and a count of elements multiplies such sums
/// out: to 625 terms at rank 4.
Tensor withSymbolForExtent(const Tensor &padded, int64_t axis, const Tensor &total) {
  // A negative total is for `pad` to report.
  Extent symbol = sizeFrom(map(total, [](Expr it) { return maximum(it, 0); }), "the padded extent",
                           {.typical = padded.extent(axis).typical()});
  return assumeShape(padded, withExtent(padded, axis, symbol));
}

} // namespace

Tensor padAxes(Tensor x, ArrayRef<int64_t> axes, const Tensor &leading, const Tensor &trailing,
               StringRef mode, const Tensor &filler) {
  auto leadingFormulas = formulasOf(leading), trailingFormulas = formulasOf(trailing);
  Shape before = offsetsFrom(leading, "a pad"), after = offsetsFrom(trailing, "a pad");
  for (int64_t entry = 0; entry < std::ssize(axes); ++entry) {
    int64_t axis = axes[entry];
    Extent unpadded = x.extent(axis);
    x = padAxis(x, axis, before[entry], after[entry], mode, filler);
    if (!leadingFormulas[entry] || !trailingFormulas[entry])
      x = withSymbolForExtent(x, axis,
                              pick(leading, 0, entry) + pick(trailing, 0, entry) + unpadded);
  }
  return x;
}

} // namespace tenon::onnx
