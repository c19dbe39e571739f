// Reads a constant weight, of float32 or of bytes, as matrices.
#pragma once

#include "ir/weights/Constants.h"

namespace tenon {

inline bool isZeroAt(const ConstantView &view, int64_t offset) {
  return view.elementBytes == 1 ? view.at<int8_t>(offset) == 0 : view.at<float>(offset) == 0;
}

/// [batch, K, N], as `packableWeight` gives it.
class WeightMatrix {
public:
  explicit WeightMatrix(const ConstantView &view)
      : view(view), first_(view.layout.offset.fixed()), batchOffsets_(view.offsetsAlong(0)),
        kOffsets_(view.offsetsAlong(1)), nOffsets_(view.offsetsAlong(2)) {}

  int64_t batch() const { return std::ssize(batchOffsets_); }
  int64_t k() const { return std::ssize(kOffsets_); }
  int64_t n() const { return std::ssize(nOffsets_); }

  float operator()(int64_t b, int64_t k, int64_t n) const {
    if (view.elementBytes == 1)
      return byte(b, k, n);
    return view.at<float>(offsetOf(b, k, n));
  }

  /// Only for a weight of bytes.
  int8_t byte(int64_t b, int64_t k, int64_t n) const { return view.at<int8_t>(offsetOf(b, k, n)); }

  ConstantView view;

private:
  int64_t offsetOf(int64_t b, int64_t k, int64_t n) const {
    return first_ + batchOffsets_[b] + kOffsets_[k] + nOffsets_[n];
  }

  int64_t first_;
  std::vector<int64_t> batchOffsets_, kOffsets_, nOffsets_;
};

} // namespace tenon
