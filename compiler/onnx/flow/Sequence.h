// Sequences of tensors. They exist only at compile time, as lists of the tensors that hold them.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Neighbouring items of a sequence.
struct Items {
  enum Form {
    Single,  ///< `tensor` is the one item
    Stacked, ///< they are the positions along the first axis of `tensor`
    Joined,  ///< their extents along `axis` differ, and `tensor` is them end to end
    Earlier  ///< in a loop's body: all that the sequence held before this trip
  };

  Tensor tensor;
  Form form = Single;
  Extent count = 1;
  int64_t axis = 0;
  Tensor starts, sizes; ///< if they are joined: int64 [count], the place of each along `axis`
};

struct Sequence {
  std::vector<Items> parts;

  static Sequence of(ArrayRef<Tensor> items);

  /// As an operand.
  Tensor in(Graph &graph) const;

  /// Whether each part is a single item.
  bool isListed() const;

  /// These refuse where the form of a part does not allow them.
  std::vector<Tensor> listed() const;
  Extent length() const;
  Tensor stacked() const;
  Tensor joined(int64_t axis) const;
};

} // namespace tenon::onnx
