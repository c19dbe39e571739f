// Loops over tensors, for Loop, Scan and the recurrent layers.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// What one trip of a loop gives.
struct Trip {
  std::vector<Tensor> carried; ///< for the next trip; they may change shape, or be sequences
  std::vector<Tensor> scanned; ///< to be stacked over all trips
  Tensor again;                ///< a bool scalar, if the loop has a condition
};

struct Loop {
  std::optional<Extent> trips; ///< at most
  Tensor condition;            ///< a bool scalar, if there is one: whether to make the first trip
  std::vector<Tensor> initial;

  /// Builds the trip that has `counter` others before it. It may be called any number of times.
  function_ref<Trip(Extent counter, ArrayRef<Tensor> carried)> body;
};

/// The last carried values, and then the scanned ones along a new first axis. It is a `tenon.loop`,
/// but for a few trips, or for a body that needs to know its trip: those are unrolled.
std::vector<Tensor> build(Graph &graph, const Loop &loop);

/// `x` as a bool scalar.
Tensor asCondition(const Tensor &x);

} // namespace tenon::onnx
