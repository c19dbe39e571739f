// Resizing along one axis. The source positions and weights are small tensors of their own, which
// are folded where the sizes are fixed.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

struct ResizedAxis {
  int64_t number;
  Extent from, to;

  /// The scale, as a fraction of float64 scalars so that exact ties stay exact.
  Tensor numerator, denominator;

  bool isByScale = false;  ///< the node gave a float32 scale, and not a size
  Tensor roiStart, roiEnd; ///< float64 scalars, for "tf_crop_and_resize"
};

/// The attributes of ONNX's Resize.
struct ResizeMethod {
  StringRef mode, coordinates, rounding;
  double cubicA = 0, extrapolation = 0;
  bool antialias = false, excludeOutside = false;
};

Tensor resizeAxis(const Tensor &x, const ResizedAxis &axis, const ResizeMethod &method);

} // namespace tenon::onnx
