#include "passes/folding/ScalarOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace arith = mlir::arith;
namespace math = mlir::math;

namespace tenon {
namespace {

using Unsigned = uint64_t;

/// The bits of the least normal number of `type`, held as a double, or 0 if it is no float.
Word leastNormal(Type type) {
  if (!isa<mlir::FloatType>(type))
    return 0;
  return type.isF32() ? toWord(std::numeric_limits<float>::min())
                      : toWord(std::numeric_limits<double>::min());
}

/// A float below `least` in magnitude becomes a zero of its sign, as it does in kernels.
Word flushed(Word word, Word least) { return (word & INT64_MAX) < least ? word & INT64_MIN : word; }

/// Applies `formula` to the operands of `op`, seen as `T`, and narrows to the result's type.
template <typename T, typename Formula>
void lanewise(Operation *op, int64_t lanes, Registers registerOf, Formula formula) {
  Type type = op->getResult(0).getType();
  Word *result = registerOf(op->getResult(0));
  const Word *a = registerOf(op->getOperand(0)), *b = registerOf(op->getOperands().back());
  Word kept = -1;
  if constexpr (std::is_unsigned_v<T>)
    kept = llvm::maskTrailingOnes<Unsigned>(op->getOperand(0).getType().getIntOrFloatBitWidth());
  bool keepsDenormals = isa<arith::BitcastOp, arith::NegFOp, math::AbsFOp, math::CopySignOp>(op);
  Word leastOperand = keepsDenormals ? 0 : leastNormal(op->getOperand(0).getType());
  auto operand = [=](Word word) {
    return fromWord<T>(std::is_floating_point_v<T> ? flushed(word, leastOperand) : word & kept);
  };
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if constexpr (std::is_invocable_v<Formula, T>)
      result[lane] = toWord(formula(operand(a[lane])));
    else
      result[lane] = toWord(formula(operand(a[lane]), operand(b[lane])));
  }
  if (Word least = keepsDenormals ? 0 : leastNormal(type))
    for (int64_t lane = 0; lane < lanes; ++lane)
      result[lane] = flushed(result[lane], least);
  if (type.isF32())
    for (int64_t lane = 0; lane < lanes; ++lane)
      result[lane] = toWord(fromWord<float>(result[lane]));
  else if (unsigned unusedBits = 64 - type.getIntOrFloatBitWidth())
    for (int64_t lane = 0; lane < lanes; ++lane)
      result[lane] = result[lane] << unusedBits >> unusedBits;
}

/// Bits 0 to 3 say whether the predicate holds for less, equal, greater and unordered.
unsigned outcomesOf(arith::CmpFPredicate predicate) {
  const llvm::APFloat one(1.0), sides[] = {llvm::APFloat(0.0), one, llvm::APFloat(2.0),
                                           llvm::APFloat(static_cast<double>(NAN))};
  unsigned outcomes = 0;
  for (auto [bit, side] : llvm::enumerate(sides))
    outcomes |= arith::applyCmpPredicate(predicate, side, one) << bit;
  return outcomes;
}

unsigned outcomesOf(arith::CmpIPredicate predicate) {
  unsigned outcomes = 0;
  for (unsigned side = 0; side < 3; ++side)
    outcomes |= arith::applyCmpPredicate(predicate, llvm::APInt(8, side), llvm::APInt(8, 1))
                << side;
  return outcomes;
}

} // namespace

bool computeLanes(Operation *op, int64_t lanes, Registers registerOf) {
  using F = double;
  using U = Unsigned;
  using W = Word;
  auto comparison = [](unsigned outcomes) {
    return [=](auto a, auto b) { return outcomes >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1; };
  };
  auto toFloat = [single = op->getResult(0).getType().isF32()](auto a) {
    return single ? static_cast<float>(a) : static_cast<double>(a);
  };

#define TENON_UNARY(Op, T, formula)                                                                \
  Case([&](Op) { lanewise<T>(op, lanes, registerOf, [&](T a) { return formula; }); })
#define TENON_BINARY(Op, T, formula)                                                               \
  Case([&](Op) { lanewise<T>(op, lanes, registerOf, [](T a, T b) { return formula; }); })
  bool isKnown = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) {
        auto real = dyn_cast<mlir::FloatAttr>(constant.getValue());
        std::fill_n(registerOf(constant), lanes,
                    real ? toWord(real.getValueAsDouble())
                         : cast<mlir::IntegerAttr>(constant.getValue()).getValue().getSExtValue());
      })
      .Case([&](arith::SelectOp select) {
        Word *result = registerOf(select), *condition = registerOf(select.getCondition());
        Word *ifTrue = registerOf(select.getTrueValue()),
             *ifFalse = registerOf(select.getFalseValue());
        for (int64_t lane = 0; lane < lanes; ++lane)
          result[lane] = (condition[lane] & ifTrue[lane]) | (~condition[lane] & ifFalse[lane]);
      })
      .Case([&](arith::CmpFOp it) {
        lanewise<F>(op, lanes, registerOf, comparison(outcomesOf(it.getPredicate())));
      })
      .Case([&](arith::CmpIOp it) {
        auto formula = comparison(outcomesOf(it.getPredicate()));
        bool isUnsigned = it.getPredicate() >= arith::CmpIPredicate::ult;
        isUnsigned ? lanewise<U>(op, lanes, registerOf, formula)
                   : lanewise<W>(op, lanes, registerOf, formula);
      })
      .Case([&](arith::BitcastOp it) {
        if (it.getIn().getType().isF32())
          lanewise<float>(op, lanes, registerOf, [](float a) { return std::bit_cast<int32_t>(a); });
        else if (it.getType().isF32())
          lanewise<int32_t>(op, lanes, registerOf,
                            [](int32_t a) { return std::bit_cast<float>(a); });
        else
          lanewise<W>(op, lanes, registerOf, [](W a) { return a; });
      })
      .TENON_BINARY(arith::AddFOp, F, a + b)
      .TENON_BINARY(arith::SubFOp, F, a - b)
      .TENON_BINARY(arith::MulFOp, F, (a * b))
      .TENON_BINARY(arith::DivFOp, F, a / b)
      .TENON_BINARY(arith::MinimumFOp, F, a < b || a != a || (a == b && std::signbit(a)) ? a : b)
      .TENON_BINARY(arith::MaximumFOp, F, a > b || a != a || (a == b && std::signbit(b)) ? a : b)
      .TENON_BINARY(arith::AddIOp, U, a + b)
      .TENON_BINARY(arith::SubIOp, U, a - b)
      .TENON_BINARY(arith::MulIOp, U, (a * b))
      .TENON_BINARY(arith::DivSIOp, W,
                    b == 0    ? 0
                    : b == -1 ? W(0 - U(a))
                              : a / b)
      .TENON_BINARY(arith::RemSIOp, W, b == 0 || b == -1 ? 0 : a % b)
      .TENON_BINARY(arith::DivUIOp, U, b == 0 ? 0 : a / b)
      .TENON_BINARY(arith::RemUIOp, U, b == 0 ? 0 : a % b)
      .TENON_BINARY(arith::MinSIOp, W, std::min(a, b))
      .TENON_BINARY(arith::MaxSIOp, W, std::max(a, b))
      .TENON_BINARY(arith::MinUIOp, U, std::min(a, b))
      .TENON_BINARY(arith::MaxUIOp, U, std::max(a, b))
      .TENON_BINARY(arith::AndIOp, W, (a & b))
      .TENON_BINARY(arith::OrIOp, W, a | b)
      .TENON_BINARY(arith::XOrIOp, W, a ^ b)
      .TENON_BINARY(arith::ShLIOp, U, a << (b & 63))
      .TENON_BINARY(arith::ShRUIOp, U, a >> (b & 63))
      .TENON_BINARY(arith::ShRSIOp, W, a >> (b & 63))
      .TENON_BINARY(math::CopySignOp, F, std::copysign(a, b))
      .TENON_UNARY(arith::NegFOp, F, -a)
      .TENON_UNARY(arith::ExtFOp, F, a)
      .TENON_UNARY(arith::TruncFOp, F, a)
      .TENON_UNARY(arith::ExtSIOp, W, a)
      .TENON_UNARY(arith::ExtUIOp, U, a)
      .TENON_UNARY(arith::TruncIOp, W, a)
      .TENON_UNARY(arith::SIToFPOp, W, toFloat(a))
      .TENON_UNARY(arith::UIToFPOp, U, toFloat(a))
      .TENON_UNARY(arith::FPToSIOp, F, a >= -0x1p63 && a < 0x1p63 ? static_cast<W>(a) : 0)
      .TENON_UNARY(arith::FPToUIOp, F, a >= 0 && a < 0x1p64 ? static_cast<U>(a) : 0)
      .TENON_UNARY(math::AbsFOp, F, std::abs(a))
      .TENON_UNARY(math::FloorOp, F, std::floor(a))
      .TENON_UNARY(math::CeilOp, F, std::ceil(a))
      .TENON_UNARY(math::RoundEvenOp, F, std::nearbyint(a))
      .TENON_UNARY(math::SqrtOp, F, std::sqrt(a))
      .TENON_UNARY(math::ExpOp, F, std::exp(a))
      .TENON_UNARY(math::ErfOp, F, std::erf(a))
      .TENON_UNARY(math::TanhOp, F, std::tanh(a))
      .Default([&](Operation *) { isKnown = false; });
#undef TENON_UNARY
#undef TENON_BINARY
  return isKnown;
}

} // namespace tenon
