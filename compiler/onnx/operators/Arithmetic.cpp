// Elementwise operators of several operands, and casts.
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Quantized.h"

namespace tenon::onnx {
namespace {

namespace arith = mlir::arith;

using Formula = Expr (*)(DType, Expr, Expr);

Expr add(DType, Expr a, Expr b) { return a + b; }
Expr subtract(DType, Expr a, Expr b) { return a - b; }
Expr multiply(DType, Expr a, Expr b) { return a * b; }
Expr bitAnd(DType, Expr a, Expr b) { return a & b; }
Expr bitOr(DType, Expr a, Expr b) { return a | b; }
Expr bitXor(DType, Expr a, Expr b) { return a ^ b; }
Expr same(DType, Expr a, Expr b) { return equal(a, b); }
Expr greater(DType type, Expr a, Expr b) { return less(type, b, a); }
Expr atMost(DType type, Expr a, Expr b) { return less(type, a, b) | equal(a, b); }
Expr atLeast(DType type, Expr a, Expr b) { return atMost(type, b, a); }

/// The second operand. Before opset 7, `axis` could say where it lines up with the first.
Tensor second(const Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  checkSameType(a, b);
  if (node.opset() >= 7 || !node.has("axis"))
    return b;
  int64_t after = std::max<int64_t>(a.rank() - a.axis(node.integer("axis")) - b.rank(), 0);
  return reshape(b, joined(b.shape(), Shape(after, 1)));
}

template <Formula formula>
Tensor binary(const Node &node) {
  Tensor a = node.input(0);
  return map(a, second(node), [&](Expr x, Expr y) { return formula(a.type, x, y); });
}

template <Formula formula>
Tensor bitwise(const Node &node) {
  node.integerInput(0);
  return binary<formula>(node);
}

template <Formula formula>
Tensor comparison(const Node &node) {
  Tensor a = node.input(0);
  return mapTo(DType::Bool, {a, second(node)},
               [&](ArrayRef<Expr> it) { return formula(a.type, it[0], it[1]); });
}

template <Formula formula>
Tensor variadic(const Node &node) {
  std::vector<Tensor> inputs = node.inputs();
  Tensor result = inputs[0];
  for (const Tensor &next : llvm::drop_begin(inputs))
    result = map(result, next, [&](Expr a, Expr b) { return formula(result.type, a, b); });
  return result;
}

Tensor average(const Node &node) {
  return variadic<add>(node) / static_cast<double>(node.inputs().size());
}

/// The quotients or remainders of sizes that are not negative, as formulas; otherwise nothing. An
/// open divisor then cancels, though it may be 0.
Tensor divideSizes(const Node &node, function_ref<Extent(Extent, Extent)> divide) {
  Tensor a = node.input(0), b = node.input(1);
  if (isFloat(a.type) || isKnown(b) || a.count() != 1 || b.count() != 1)
    return {};
  std::optional<Shape> dividend = extentsIfKnown(a), divisor = extentsIfKnown(b);
  if (!dividend || !divisor || !isSurelyAtMost(0, dividend->front()) ||
      divisor->front().isFixed() || !isSurelyAtMost(0, divisor->front()))
    return {};
  Tensor result = scalarOf(node.graph(), divide(dividend->front(), divisor->front()));
  return reshape(castTo(result, a.type), (a.rank() < b.rank() ? b : a).shape());
}

Tensor division(const Node &node) {
  Tensor sizes = divideSizes(node, std::divides());
  return sizes ? sizes : binary<quotient>(node);
}

Tensor mod(const Node &node) {
  bool truncates = node.flag("fmod");
  if (Tensor sizes = divideSizes(node, std::modulus()))
    return sizes;
  return truncates ? binary<truncatedRemainder>(node) : binary<flooredRemainder>(node);
}

Tensor bitShift(const Node &node) {
  Tensor x = node.integerInput(0);
  bool left = node.choice("direction", {"RIGHT", "LEFT"}) == "LEFT";
  int width = bitsOf(x.type);
  return map(x, node.input(1), [&](Expr a, Expr count) {
    Expr safe = smaller(DType::UInt64, count, count.like(width - 1));
    if (!left && !isUnsigned(x.type))
      return a >> safe;
    return select(equal(safe, count), left ? a << safe : a.apply<arith::ShRUIOp>(safe), a.like(0));
  });
}

Expr multiplyOut(Expr x, int64_t times) {
  if (times <= 1)
    return times == 1 ? x : x.like(1);
  Expr half = multiplyOut(x * x, times / 2);
  return times % 2 ? half * x : half;
}

/// Wraps as multiplication does. A negative power is 0, but for those of 1 and -1.
Expr integerPower(Expr base, Expr exponent) {
  Expr product = base.like(1), square = base;
  for (int bit = 0; bit < 63; ++bit, square = square * square)
    product = select(isTrue(exponent & (int64_t{1} << bit)), product * square, product);
  return select((exponent >= 0) | equal(base, 1) | equal(base, -1), product, base.like(0));
}

Tensor power(const Node &node) {
  Tensor x = node.input(0), y = node.input(1);
  if (y.count() == 1 && isKnown(y)) {
    double exponent = knownReal(y);
    x = broadcast(x, commonShape(node.graph(), x.shape(), y.shape()));
    bool inverse = exponent < 0;
    double size = std::abs(exponent);
    if (isFloat(x.type) ? size == 0.5 || (size <= 8 && size == std::floor(size))
                        : !inverse && size <= 8 && size == std::floor(size))
      return map(x, [&](Expr base) {
        Expr result = size == 0.5 ? sqrt(base) : multiplyOut(base, std::llround(size));
        return inverse ? 1 / result : result;
      });
  }
  return mapTo(x.type, {x, y}, [&](ArrayRef<Expr> it) {
    if (!isFloat(x.type) && !isFloat(y.type))
      return integerPower(it[0], convert(it[1], y.type, DType::Int64));
    DType real = elementOf(x.value).isF32() ? DType::Float32 : DType::Float64;
    Expr result = pow(convert(it[0], x.type, real), convert(it[1], y.type, real));
    if (isFloat(x.type))
      return result;
    // A whole result must not be truncated from just below itself.
    Expr nearest = roundEven(result);
    return convert(select(abs(result - nearest) < abs(result) * 1e-13, nearest, result), real,
                   x.type);
  });
}

Tensor clip(const Node &node) {
  Tensor x = node.input(0);
  auto bound = [&](StringRef name, size_t input) {
    return node.has(name) ? fill(node.graph(), x.type, {}, node.real(name)) : node.optional(input);
  };
  if (Tensor low = bound("min", 1))
    x = map(x, low, [&](Expr a, Expr b) { return larger(x.type, a, b); });
  if (Tensor high = bound("max", 2))
    x = map(x, high, [&](Expr a, Expr b) { return smaller(x.type, a, b); });
  return x;
}

Tensor choose(const Node &node) { return where(node.input(0), node.input(1), node.input(2)); }

Tensor cast(const Node &node) {
  node.ignore({"saturate", "round_mode"}); // which are for float8
  Tensor x = node.input(0);
  DType to = dtypeOf(node.integer("to"));
  // A matrix of bytes is a quantised weight, which a plain conversion would leave as floats.
  bool isBytes = x.type == DType::Int8 || x.type == DType::UInt8;
  if (to == DType::Float32 && isBytes && x.rank() > 1 && isKnown(x))
    return dequantize(x, {fill(node.graph(), to, {}, 1)});
  return castTo(x, to);
}

Tensor castLike(const Node &node) {
  node.ignore({"saturate", "round_mode"});
  return castTo(node.input(0), node.input(1).type);
}

Tensor bitCast(const Node &node) {
  Tensor x = node.input(0);
  DType to = dtypeOf(node.integer("to"));
  require(bitsOf(to) == bitsOf(x.type) && bitsOf(to) >= 8, "the bits of {0} cannot be read as {1}",
          nameOf(x.type), nameOf(to));
  Value bits = toStored(x);
  Type element = storedElement(node.graph().builder, to);
  if (elementOf(bits) != element)
    bits = node.graph().ops().map(x.shape(), bits, {}, [&](const Body &body) {
      return body.inputs[0].to<arith::BitcastOp>(element);
    });
  return fromStored(node.graph(), bits, to);
}

} // namespace

Family arithmeticOperators() {
  return {
      "Arithmetic, logic and casts",
      {{"Add", binary<add>},
       {"And", bitwise<bitAnd>},
       {"BitCast", bitCast},
       {"BitShift", bitShift},
       {"BitwiseAnd", bitwise<bitAnd>},
       {"BitwiseOr", bitwise<bitOr>},
       {"BitwiseXor", bitwise<bitXor>},
       {"Cast", cast, "", "A float too large for a 32 or 64-bit integer saturates; NaN gives 0."},
       {"CastLike", castLike},
       {"Clip", clip},
       {"Div", division, "", "An integer divided by 0 gives 0."},
       {"Equal", comparison<same>},
       {"Greater", comparison<greater>},
       {"GreaterOrEqual", comparison<atLeast>},
       {"Less", comparison<less>},
       {"LessOrEqual", comparison<atMost>},
       {"Max", variadic<larger>},
       {"Mean", average},
       {"Min", variadic<smaller>},
       {"Mod", mod, "", "An integer's remainder by 0 is 0."},
       {"Mul", binary<multiply>},
       {"Or", bitwise<bitOr>},
       {"Pow", power},
       {"Sub", binary<subtract>},
       {"Sum", variadic<add>},
       {"Where", choose},
       {"Xor", bitwise<bitXor>}}};
}

} // namespace tenon::onnx
