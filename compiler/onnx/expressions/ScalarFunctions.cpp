#include "compiler/onnx/expressions/Expression.h"

namespace tenon::onnx {
namespace {

using Operands = ArrayRef<Expr>;
using enum ScalarFunction::Kind;

template <Expr (*function)(Expr)>
Expr unary(DType, Operands x) {
  return function(x[0]);
}

template <Expr (*function)(DType, Expr, Expr)>
Expr binary(DType type, Operands x) {
  return function(type, x[0], x[1]);
}

/// As Python's `//`.
Expr flooredQuotient(DType type, Expr a, Expr b) {
  Expr exact = quotient(type, a - flooredRemainder(type, a, b), b);
  return isFloat(type) ? roundEven(exact) : exact;
}

Expr atMost(DType type, Expr a, Expr b) { return isUnsigned(type) ? less(type, b, a) ^ 1 : a <= b; }

Expr magnitude(DType type, Operands x) {
  if (isFloat(type))
    return abs(x[0]);
  return isUnsigned(type) ? x[0] : maximum(x[0], -x[0]);
}

const ScalarFunction functions[] = {
    {"add", OfNumbers, 2, [](DType, Operands x) { return x[0] + x[1]; }},
    {"subtract", OfNumbers, 2, [](DType, Operands x) { return x[0] - x[1]; }},
    {"multiply", OfNumbers, 2, [](DType, Operands x) { return x[0] * x[1]; }},
    {"divide", OfFloats, 2, binary<quotient>},
    {"floor_divide", OfNumbers, 2, binary<flooredQuotient>},
    {"mod", OfNumbers, 2, binary<flooredRemainder>},
    {"minimum", OfNumbers, 2, binary<smaller>},
    {"maximum", OfNumbers, 2, binary<larger>},
    {"negative", OfNumbers, 1, [](DType, Operands x) { return -x[0]; }},
    {"abs", OfNumbers, 1, magnitude},
    {"less", Comparison, 2, binary<less>},
    {"less_equal", Comparison, 2, binary<atMost>},
    {"equal", Comparison, 2, [](DType, Operands x) { return equal(x[0], x[1]); }},
    {"not_equal", Comparison, 2, [](DType, Operands x) { return notEqual(x[0], x[1]); }},
    {"and", OfBits, 2, [](DType, Operands x) { return x[0] & x[1]; }},
    {"or", OfBits, 2, [](DType, Operands x) { return x[0] | x[1]; }},
    {"xor", OfBits, 2, [](DType, Operands x) { return x[0] ^ x[1]; }},
    {"not", OfBits, 1, [](DType, Operands x) { return x[0] ^ -1; }},
    {"pow", OfFloats, 2, [](DType, Operands x) { return pow(x[0], x[1]); }},
    {"atan", OfFloats, 1, unary<atan>},
    {"ceil", OfFloats, 1, unary<ceil>},
    {"cos", OfFloats, 1, unary<cos>},
    {"erf", OfFloats, 1, unary<erf>},
    {"exp", OfFloats, 1, unary<exp>},
    {"expm1", OfFloats, 1, unary<expm1>},
    {"floor", OfFloats, 1, unary<floor>},
    {"log", OfFloats, 1, unary<log>},
    {"log1p", OfFloats, 1, unary<log1p>},
    {"round", OfFloats, 1, unary<roundEven>},
    {"sigmoid", OfFloats, 1, unary<sigmoid>},
    {"sin", OfFloats, 1, unary<sin>},
    {"sqrt", OfFloats, 1, unary<sqrt>},
    {"tan", OfFloats, 1, unary<tan>},
    {"tanh", OfFloats, 1, unary<tanh>},
};

} // namespace

const ScalarFunction *findScalarFunction(StringRef name) {
  const auto *found = llvm::find_if(functions, [&](const auto &it) { return it.name == name; });
  return found == std::end(functions) ? nullptr : found;
}

} // namespace tenon::onnx
