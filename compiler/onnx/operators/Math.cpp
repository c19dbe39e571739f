// Elementwise functions of one operand.
#include "compiler/onnx/operators/Operators.h"

#include <numbers>

namespace tenon::onnx {
namespace {

using std::numbers::ln2;

/// Beyond this, x * x + 1 is x * x in either precision, and may overflow.
constexpr double huge = 0x1p28;

Expr reciprocal(Expr x) { return 1 / x; }
Expr asin(Expr x) { return atan(x / sqrt((1 - x) * (1 + x))); }
Expr acos(Expr x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }

/// e^x / 2, also where e^x alone overflows.
Expr halfExp(Expr x) {
  Expr root = exp(x * 0.5);
  return select(x < 80, exp(x) * 0.5, root * 0.5 * root);
}

Expr sinh(Expr x) {
  Expr size = abs(x), less = expm1(size);
  return copySign(select(size < 20, (less + less / (less + 1)) * 0.5, halfExp(size)), x);
}

Expr cosh(Expr x) {
  Expr half = halfExp(abs(x));
  return half + 0.25 / half;
}

Expr asinh(Expr x) {
  Expr size = abs(x), square = x * x, large = size > huge;
  Expr result = log1p(select(large, size - 1, size + square / (1 + sqrt(square + 1))));
  return copySign(select(large, result + ln2, result), x);
}

Expr acosh(Expr x) {
  Expr excess = x - 1, large = x > huge;
  Expr result = log1p(select(large, excess, excess + sqrt(excess) * sqrt(x + 1)));
  return select(large, result + ln2, result);
}

Expr atanh(Expr x) {
  Expr size = abs(x);
  return copySign(log1p(2 * size / (1 - size)) * 0.5, x);
}

template <Expr (*formula)(Expr)>
Tensor ofFloats(const Node &node) {
  return map(node.floatInput(0), formula);
}

Tensor errorFunction(const Node &node) {
  Tensor x = node.input(0);
  return isFloat(x.type) ? map(x, erf) : castTo(map(castTo(x, DType::Float32), erf), x.type);
}

Tensor absolute(const Node &node) {
  Tensor x = node.input(0);
  if (isUnsigned(x.type))
    return x;
  return map(x, [](Expr it) { return it.isFloat() ? abs(it) : maximum(it, -it); });
}

Tensor negate(const Node &node) {
  return map(node.input(0), [](Expr x) { return -x; });
}

Tensor sign(const Node &node) {
  Tensor x = node.input(0);
  return map(x, [&](Expr it) {
    Expr zero = it.like(0), negative = select(less(x.type, it, zero), it.like(-1), it);
    return select(less(x.type, zero, it), it.like(1), negative);
  });
}

Tensor logicalNot(const Node &node) {
  return mapTo(DType::Bool, node.input(0), [](ArrayRef<Expr> it) { return isFalse(it[0]); });
}

Tensor bitwiseNot(const Node &node) {
  return map(node.integerInput(0), [](Expr x) { return x ^ -1; });
}

Tensor testNan(const Node &node) {
  return mapTo(DType::Bool, node.floatInput(0), [](ArrayRef<Expr> it) { return isNan(it[0]); });
}

Tensor testInfinity(const Node &node) {
  // Nothing equals NaN, so that turns a side off.
  double positive = node.flag("detect_positive", true) ? HUGE_VAL : NAN;
  double negative = node.flag("detect_negative", true) ? -HUGE_VAL : NAN;
  return mapTo(DType::Bool, node.floatInput(0),
               [&](ArrayRef<Expr> it) { return equal(it[0], positive) | equal(it[0], negative); });
}

} // namespace

Family mathOperators() {
  return {"Functions of one operand",
          {{"Abs", absolute},
           {"Acos", ofFloats<acos>},
           {"Acosh", ofFloats<acosh>},
           {"Asin", ofFloats<asin>},
           {"Asinh", ofFloats<asinh>},
           {"Atan", ofFloats<atan>},
           {"Atanh", ofFloats<atanh>},
           {"BitwiseNot", bitwiseNot},
           {"Ceil", ofFloats<ceil>},
           {"Cos", ofFloats<cos>},
           {"Cosh", ofFloats<cosh>},
           {"Erf", errorFunction},
           {"Exp", ofFloats<exp>},
           {"Expm1", ofFloats<expm1>},
           {"Floor", ofFloats<floor>},
           {"IsInf", testInfinity},
           {"IsNaN", testNan},
           {"Log", ofFloats<log>},
           {"Log1p", ofFloats<log1p>},
           {"Neg", negate},
           {"Not", logicalNot},
           {"Reciprocal", ofFloats<reciprocal>},
           {"Round", ofFloats<roundEven>},
           {"Sign", sign},
           {"Sin", ofFloats<sin>},
           {"Sinh", ofFloats<sinh>},
           {"Sqrt", ofFloats<sqrt>},
           {"Tan", ofFloats<tan>}}};
}

} // namespace tenon::onnx
