// Appends to a decoder's key or value cache, in which each sequence of the batch has its own
// length.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// Where the new rows go in a cache [batch, head, position, feature].
struct CacheAppend {
  Tensor lengths; ///< [batch]: each entry's length with the new rows, minus 1
  Extent rows;    ///< the new tokens of each entry
  Extent total;   ///< a bound on all lengths. If it equals `rows`, this is a first prompt
  Extent past;    ///< the cache's capacity before this step

  /// The first new position of each entry, as int64 [batch]. The run fails unless all fit.
  Tensor offsets() const;

  /// `cache`, which may be absent, with the new rows, and at least `total` positions. `firstRows`
  /// gives as many of the new rows as it is asked for. What follows an entry's rows is 0, except in
  /// a cache that is part of the state: that stays in place, and keeps what no entry reaches.
  Tensor appendTo(const Tensor &cache, function_ref<Tensor(Extent)> firstRows) const;
};

} // namespace tenon::onnx
