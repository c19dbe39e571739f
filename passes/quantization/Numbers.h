// A small constant tensor, such as a scale or a bias, for arithmetic at compile time.
#pragma once

#include "ir/builders/GraphBuilder.h"

namespace tenon {

/// Its extent is 1 along the dimensions where it does not vary, and arithmetic broadcasts.
class Numbers {
public:
  /// The same everywhere, in a tensor of any rank.
  Numbers(double number = 0) : values_{number} {}

  /// Null unless `tensor` is a constant of f32 or of integers, which are read as `isUnsigned` says,
  /// and is no larger than a parameter of each channel would be.
  static std::optional<Numbers> of(Value tensor, bool isUnsigned = false);

  /// The number, if there is only one.
  std::optional<double> scalar() const;

  /// The largest magnitude. It is infinite if any is NaN.
  double largest() const;

  int64_t count() const { return std::ssize(values_); }

  /// Empty if there is one number.
  ArrayRef<int64_t> shape() const { return shape_; }

  /// A number for each position of `shape`, which this broadcasts to, in row-major order.
  std::vector<double> over(ArrayRef<int64_t> shape) const;

  Numbers combined(const Numbers &other, function_ref<double(double, double)> formula) const;

  friend Numbers operator+(const Numbers &a, const Numbers &b) {
    return a.combined(b, std::plus());
  }
  friend Numbers operator-(const Numbers &a, const Numbers &b) {
    return a.combined(b, std::minus());
  }
  friend Numbers operator*(const Numbers &a, const Numbers &b) {
    return a.combined(b, std::multiplies());
  }
  friend Numbers operator/(const Numbers &a, const Numbers &b) {
    return a.combined(b, std::divides());
  }

  /// Constants of `rank`, whose elements are f32 and i32.
  Value asFloats(const GraphBuilder &graph, int64_t rank) const;
  Value asIntegers(const GraphBuilder &graph, int64_t rank) const;

private:
  Numbers(Integers shape, std::vector<double> values);

  template <typename T>
  Value asConstant(const GraphBuilder &graph, int64_t rank, Type element) const;

  Integers shape_;
  std::vector<double> values_;
};

/// The number, if `tensor` is a constant whose elements are all that.
std::optional<double> scalarOf(Value tensor);

} // namespace tenon
