// Sliding windows over [N, C, spatial...]: their geometry, convolution and pooling.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

class Node;

/// Each member has an entry for each spatial dimension.
struct Window {
  Shape kernel;
  Integers strides, dilations;
  Integers before, after; ///< padding
  Shape output;

  /// More padding in front, which depends on an open size; empty if there is none. Ops take only
  /// fixed padding, so `shifted` adds this to their input.
  Shape shift;

  /// The attributes as `node` gives them, checked. `output` is left empty.
  static Window read(const Node &node, ArrayRef<Extent> kernel);

  /// The same, with automatic padding and the output worked out for the extents `input`.
  static Window over(const Node &node, ArrayRef<Extent> input, ArrayRef<Extent> kernel);

  /// A window of step 1 without padding.
  static Window dense(ArrayRef<Extent> kernel, ArrayRef<Extent> output);

  /// All the padding in front.
  Extent leading(size_t d) const { return before[d] + (shift.empty() ? 0 : shift[d]); }

  /// `x` with `shift` copies of the scalar `filler`, or of 0, in front.
  Tensor shifted(const Tensor &x, const Tensor &filler = {}) const;

  /// From the first tap to the last.
  Extent span(size_t d) const { return (kernel[d] - 1) * dilations[d] + 1; }
};

/// The spatial extents of `x`, which must have some.
ArrayRef<Extent> spatialOf(const Tensor &x);

Tensor convolve(const Tensor &x, const Tensor &weight, const Window &window, int64_t groups);

/// With the window and groups that the attributes of `node` give.
Tensor convolve(const Node &node, const Tensor &x, const Tensor &weight);

Tensor pool(Combiner combiner, const Tensor &x, const Window &window);

/// Adds to each channel its element of `bias`, if there is one.
Tensor plusPerChannel(const Tensor &x, const Tensor &bias);

} // namespace tenon::onnx
