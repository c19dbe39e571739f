// A scalar that follows from sizes, and the scalar ops on such.
#pragma once

#include "ir/Ops.h"

namespace tenon::onnx {

/// A formula over a positive number. An integer or a condition has the denominator 1; a float may
/// not, as when an exporter computes floor(height / 2.0). Like exporters, this takes it that sizes
/// fit whatever type they are cast to, of 32 bits or more.
class Fraction {
public:
  explicit Fraction(Extent numerator, int64_t denominator = 1)
      : numerator_(numerator), denominator_(denominator) {}

  static std::optional<Fraction> of(mlir::TypedAttr scalar);

  /// The result of a scalar op, if it follows from those of `operands` that are there.
  static std::optional<Fraction> apply(Operation &op, ArrayRef<std::optional<Fraction>> operands);
  static std::optional<Fraction> combine(Combiner combiner, Fraction a, Fraction b, Type type);

  /// Null unless it is exactly a whole number.
  std::optional<Extent> whole() const;

  /// Its value at the typical sizes.
  double estimate() const;

private:
  friend class Arithmetic;

  /// How the value that a kernel computes relates to the fraction.
  enum Accuracy {
    Exact,
    Rounded,    ///< it is the nearest float, which lies between the same whole numbers
    Approximate ///< it is only near
  };

  Extent numerator_;
  int64_t denominator_;
  Accuracy accuracy_ = Exact;
};

} // namespace tenon::onnx
