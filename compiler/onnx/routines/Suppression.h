// Non-maximum suppression: of boxes that overlap much, only the one with the best score stays.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// All are float32, but for `mostPerClass`.
struct Detections {
  Tensor boxes;    ///< [batch, boxes, 4]: two opposite corners, or a centre and a size
  Tensor scores;   ///< [batch, classes, boxes]
  bool isCentered; ///< which of the two
  Tensor mostPerClass, overlapThreshold, scoreThreshold; ///< scalars; the last may be absent
};

/// [count, 3]: the batch, the class and the number of each box that stays. A class's best come
/// first, and the earliest among equals. A score that is NaN never stays.
Tensor suppress(const Detections &detections);

} // namespace tenon::onnx
