// Arithmetic on SSA values that reads like the formula. It works on scalars and vectors alike.
#pragma once

#include "ir/Ops.h"

namespace tenon {

/// A value, with the builder and location at which operations on it are emitted.
/// Integers count as signed; `apply` reaches the unsigned and the rarer ops.
class Expr {
public:
  Expr(OpBuilder &builder, Location location, Value value)
      : builder_(&builder), location_(location), value_(value) {}

  /// `number` as a constant of `type`, which may be a vector.
  static Expr constant(OpBuilder &builder, Location location, Type type, double number);
  static Expr integer(OpBuilder &builder, Location location, Type type, int64_t number);
  static Expr extent(OpBuilder &builder, Location location, Type type, Extent extent);

  operator Value() const { return value_; }
  Value value() const { return value_; }
  Type type() const { return value_.getType(); }
  bool isFloat() const;
  OpBuilder &builder() const { return *builder_; }
  Location location() const { return location_; }

  /// Another value at the same builder and location.
  Expr with(Value value) const { return {*builder_, location_, value}; }

  /// `number` in this value's type.
  template <typename T>
  Expr like(T number) const {
    if constexpr (std::is_same_v<T, Extent>)
      return extent(*builder_, location_, type(), number);
    else if constexpr (std::is_integral_v<T>)
      return integer(*builder_, location_, type(), number);
    else
      return constant(*builder_, location_, type(), number);
  }

  template <typename Op, typename... Rest>
  Expr apply(const Rest &...rest) const {
    return with(Op::create(*builder_, location_, value_, Value(rest)...));
  }

  /// The cast `Op` to `element`, or to a vector of it as wide as this value.
  template <typename Op>
  Expr to(Type element) const {
    auto vector = dyn_cast<mlir::VectorType>(type());
    return with(Op::create(*builder_, location_, vector ? vector.clone(element) : element, value_));
  }

private:
  OpBuilder *builder_;
  Location location_;
  Value value_;
};

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_same_v<T, Extent>;

#define TENON_BINARY(name)                                                                         \
  Expr name(Expr a, Expr b);                                                                       \
  Expr name(Expr a, Number auto b) { return name(a, a.like(b)); }                                  \
  Expr name(Number auto a, Expr b) { return name(b.like(a), b); }

TENON_BINARY(operator+)
TENON_BINARY(operator-)
TENON_BINARY(operator*)
TENON_BINARY(operator/)
TENON_BINARY(operator%)
TENON_BINARY(operator&)
TENON_BINARY(operator|)
TENON_BINARY(operator^)
TENON_BINARY(operator<<)
TENON_BINARY(operator>>)
// Comparisons are false on NaN, but for `notEqual`.
TENON_BINARY(operator<)
TENON_BINARY(operator<=)
TENON_BINARY(operator>)
TENON_BINARY(operator>=)
TENON_BINARY(equal)
TENON_BINARY(notEqual)
// A NaN on either side is the result.
TENON_BINARY(minimum)
TENON_BINARY(maximum)
#undef TENON_BINARY

Expr operator-(Expr a);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

/// Joins two partial results of a reduction.
Expr combine(Combiner combiner, Expr a, Expr b);

/// The value that `combine` leaves any other alone with.
Expr identityOf(OpBuilder &builder, Location location, Combiner combiner, Type type);

} // namespace tenon
