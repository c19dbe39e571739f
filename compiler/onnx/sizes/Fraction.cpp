#include "compiler/onnx/sizes/Fraction.h"

#include "ir/extents/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

namespace arith = mlir::arith;
namespace math = mlir::math;

namespace tenon::onnx {
namespace {

using Scalar = std::optional<Fraction>;

/// Formulas whose numbers stay below this can be multiplied without overflow.
constexpr int64_t largestFactor = int64_t{1} << 28;

/// Floats hold such fractions exactly while the whole part is below 2^16, as an image's side is.
constexpr int64_t largestExactDenominator = 256;

/// Whether computing with `extent` can neither overflow nor make a formula of absurd length.
bool isModest(Extent extent) {
  constexpr size_t mostTerms = 16, mostAtoms = 8;
  Terms terms = termsOf(extent);
  return terms.size() <= mostTerms && llvm::all_of(terms, [](const Term &term) {
           return -largestFactor <= term.coefficient && term.coefficient <= largestFactor &&
                  term.atoms.size() <= mostAtoms;
         });
}

/// Whether it is a number that no size reaches, such as one that stands for "to the end".
bool isBeyondSizes(Extent extent) {
  return extent.isFixed() && (extent >= beyondSizes || extent <= -beyondSizes);
}

/// Whether a float32 holds `extent` exactly, given that it holds any single size exactly.
bool fitsFloat(Extent extent) {
  constexpr int64_t largestWhole = 1 << 24;
  Extent size = extent - extent.fixedPart();
  return (-largestWhole < extent.lowest() && extent.highest() < largestWhole) ||
         (termsOf(size).size() == 1 && termsOf(size)[0].atoms.size() == 1 &&
          commonDivisorOf(size) == 1);
}

/// 1 if `a` < `b`, and otherwise 0.
Extent isBelow(Extent a, Extent b) {
  if (isBeyondSizes(a) && b.isOpen())
    return a < 0;
  if (isBeyondSizes(b) && a.isOpen())
    return b > 0;
  if (a.isFixed() && b.isFixed())
    return a < b;
  return isSurelyBelow(a, b) ? 1 : isSurelyAtMost(b, a) ? 0 : minimum(maximum(b - a, 0), 1);
}

Extent isSame(Extent a, Extent b) {
  if (a == b || (a.isFixed() && b.isFixed()) || isBeyondSizes(a) || isBeyondSizes(b))
    return a == b;
  return isSurelyBelow(a, b) || isSurelyBelow(b, a) ? 0 : ifEqual(a, b, 1, 0);
}

bool isFlag(Extent extent) { return extent.lowest() >= 0 && extent.highest() <= 1; }

/// `flag` ? `a` : `b`.
Extent choose(Extent flag, Extent a, Extent b) {
  const Formula *test = flag.formula();
  if (test && test->kind == Formula::IfZero && isFixed(ArrayRef(test->operands).drop_front()))
    return ifEqual(test->operands[0], 0, choose(test->operands[1], a, b),
                   choose(test->operands[2], a, b));
  return ifEqual(flag, 0, b, a);
}

/// Rounds towards zero. The divisor is positive.
Extent truncated(Extent a, Extent b) {
  return b == 1 || isSurelyAtMost(0, a) ? a / b : maximum(a, 0) / b - maximum(-a, 0) / b;
}

} // namespace

/// The ops, in groups by what they need of their operands.
class Arithmetic {
public:
  static Scalar unary(Operation &op, Fraction a) {
    if (isa<arith::ExtSIOp, arith::ExtFOp>(op))
      return a;
    if (isa<arith::ExtUIOp>(op))
      return isSurelyAtMost(0, a.numerator_) ? Scalar(a) : std::nullopt;
    if (isa<arith::TruncIOp>(op))
      return fitted(a, op.getResult(0).getType());
    if (!isModest(a.numerator_))
      return std::nullopt;
    if (isa<arith::SIToFPOp, arith::TruncFOp>(op))
      return fitted(a, op.getResult(0).getType());
    Extent n = a.numerator_, d = a.denominator_;
    if (isa<arith::NegFOp, math::AbsFOp, math::AbsIOp>(op)) {
      a.numerator_ = isa<arith::NegFOp>(op) ? -n : maximum(n, -n);
      return a;
    }
    auto whole = [&](Extent value) { return from(value, 1, a.accuracy_ != Fraction::Approximate); };
    if (isa<math::FloorOp>(op))
      return whole(n / d);
    if (isa<math::CeilOp>(op))
      return whole(ceilDiv(n, d));
    if (isa<arith::FPToSIOp, math::TruncOp>(op))
      return whole(truncated(n, d));
    return std::nullopt;
  }

  static Scalar binary(Operation &op, Fraction a, Fraction b) {
    Type type = op.getResult(0).getType();
    if (isa<arith::MinSIOp, arith::MinimumFOp>(op))
      return combine(Combiner::Min, a, b, type);
    if (isa<arith::MaxSIOp, arith::MaximumFOp>(op))
      return combine(Combiner::Max, a, b, type);
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compare(stringifyEnum(comparison.getPredicate()), a, b, false);
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      return compare(stringifyEnum(comparison.getPredicate()), a, b, true);
    if (isa<arith::AddIOp, arith::AddFOp>(op))
      return combine(Combiner::Sum, a, b, type);
    if (isa<arith::MulIOp, arith::MulFOp>(op))
      return combine(Combiner::Product, a, b, type);
    if (!isModest(a.numerator_) || !isModest(b.numerator_))
      return std::nullopt;
    if (isa<arith::SubIOp, arith::SubFOp>(op)) {
      b.numerator_ = -b.numerator_;
      return combine(Combiner::Sum, a, b, type);
    }
    if (isa<arith::DivFOp>(op))
      return divide(a, b);
    std::optional<Extent> result = ofIntegers(op, a.numerator_, b.numerator_);
    return result ? from(*result, 1, areExact(a, b)) : Scalar();
  }

  static Scalar combine(Combiner combiner, Fraction a, Fraction b, Type type) {
    if (combiner == Combiner::Min || combiner == Combiner::Max) {
      if (!areComparable(a, b))
        return std::nullopt;
      auto [x, y] = overOneDenominator(a, b);
      if (Extent below = isBelow(x, y);
          below.isFixed() && (areExact(a, b) || isBeyondSizes(x) || isBeyondSizes(y)))
        return (below == 1) == (combiner == Combiner::Min) ? a : b;
      return from(combiner == Combiner::Min ? minimum(x, y) : maximum(x, y),
                  a.denominator_ * b.denominator_, areExact(a, b));
    }
    if (!isModest(a.numerator_) || !isModest(b.numerator_))
      return std::nullopt;
    auto [x, y] = overOneDenominator(a, b);
    Scalar result = from(combiner == Combiner::Sum ? x + y : a.numerator_ * b.numerator_,
                         a.denominator_ * b.denominator_, areExact(a, b));
    return result ? fitted(*result, type) : result;
  }

  static Scalar select(Scalar condition, Scalar a, Scalar b) {
    if (!condition)
      return std::nullopt;
    Extent flag = condition->numerator_;
    if (flag.isFixed() && condition->accuracy_ == Fraction::Exact)
      return flag != 0 ? a : b;
    if (!a || !b || !isModest(a->numerator_) || !isModest(b->numerator_))
      return std::nullopt;
    auto [x, y] = overOneDenominator(*a, *b);
    return from(choose(flag, x, y), a->denominator_ * b->denominator_,
                areExact(*a, *b) && condition->accuracy_ == Fraction::Exact);
  }

  static Scalar from(Extent numerator, int64_t denominator, bool isExact) {
    int64_t common = std::gcd(commonDivisorOf(numerator), denominator);
    Fraction result(numerator / common, denominator / common);
    if (result.denominator_ > largestFactor)
      return std::nullopt;
    if (!isExact || result.denominator_ > largestExactDenominator)
      result.accuracy_ = Fraction::Approximate;
    return result;
  }

private:
  static bool areExact(Fraction a, Fraction b) {
    return a.accuracy_ == Fraction::Exact && b.accuracy_ == Fraction::Exact;
  }

  /// Whether `overOneDenominator` keeps their order.
  static bool areComparable(Fraction a, Fraction b) {
    auto scales = [](Extent it, int64_t by) {
      return by == 1 || isModest(it) || isBeyondSizes(it);
    };
    return scales(a.numerator_, b.denominator_) && scales(b.numerator_, a.denominator_);
  }

  /// Their numerators. A number that no size reaches stays as it is, since it is only compared.
  static std::pair<Extent, Extent> overOneDenominator(Fraction a, Fraction b) {
    auto scaled = [](Extent it, int64_t by) { return isModest(it) ? it * by : it; };
    return {scaled(a.numerator_, b.denominator_), scaled(b.numerator_, a.denominator_)};
  }

  /// Null if `type` would wrap or round it.
  static Scalar fitted(Fraction a, Type type) {
    unsigned width = type.getIntOrFloatBitWidth(), digits = type.isF32() ? 25 : width;
    Extent n = a.numerator_;
    bool fits = (n.isOpen() && width >= 32) ||
                (llvm::isIntN(digits, n.lowest()) && llvm::isIntN(digits, n.highest()));
    return fits ? Scalar(a) : std::nullopt;
  }

  static Scalar divide(Fraction a, Fraction b) {
    auto [x, y] = overOneDenominator(a, b);
    if (y == 0 || !isModest(x) || !isModest(y))
      return std::nullopt;
    if (y.isOpen())
      return y.lowest() >= 0 && x % y == 0 ? from(x / y, 1, areExact(a, b)) : Scalar();
    Scalar result = from(y < 0 ? -x : x, std::abs(y.fixed()), areExact(a, b));
    if (result && areExact(a, b) &&
        (result->accuracy_ != Fraction::Exact || !llvm::isPowerOf2_64(result->denominator_)))
      result->accuracy_ = fitsFloat(result->numerator_) ? Fraction::Rounded : Fraction::Approximate;
    return result;
  }

  static std::optional<Extent> ofIntegers(Operation &op, Extent a, Extent b) {
    if (isa<arith::DivSIOp, arith::RemSIOp>(op)) {
      Extent sign = b.highest() < 0 ? -1 : 1;
      if (!isSurelyAtMost(1, b * sign))
        return std::nullopt;
      Extent quotient = truncated(a, b * sign) * sign;
      return isa<arith::DivSIOp>(op) ? quotient : a - quotient * b;
    }
    if (!isFlag(a) || !isFlag(b))
      return std::nullopt;
    if (isa<arith::AndIOp>(op))
      return minimum(a, b);
    if (isa<arith::OrIOp>(op))
      return maximum(a, b);
    return isa<arith::XOrIOp>(op) ? std::optional(ifEqual(a, b, 0, 1)) : std::nullopt;
  }

  /// `predicate` is spelt as in MLIR: "eq", "slt", "uge", "olt", "une" and so on.
  static Scalar compare(StringRef predicate, Fraction a, Fraction b, bool areFloats) {
    if (!areComparable(a, b))
      return std::nullopt;
    auto [x, y] = overOneDenominator(a, b);
    if (!areFloats && predicate.starts_with("u") && (x.lowest() < 0 || y.lowest() < 0))
      return std::nullopt;
    StringRef test = predicate.take_back(2);
    if (!llvm::is_contained({"eq", "ne", "lt", "le", "gt", "ge"}, test))
      return std::nullopt;
    if (test == "gt" || test == "le")
      std::swap(x, y);
    Extent flag = test == "eq" || test == "ne" ? isSame(x, y) : isBelow(x, y);
    bool isNegated = test == "ne" || test == "le" || test == "ge";
    return from(isNegated ? choose(flag, 0, 1) : flag, 1,
                areExact(a, b) || isBeyondSizes(x) || isBeyondSizes(y));
  }
};

Scalar Fraction::of(mlir::TypedAttr scalar) {
  if (auto integer = dyn_cast<mlir::IntegerAttr>(scalar)) {
    const llvm::APInt &bits = integer.getValue();
    // The least of them has no negative.
    return bits.getBitWidth() == 1 ? Fraction(static_cast<int64_t>(bits.getZExtValue()))
           : bits.getSExtValue() < -INT64_MAX / 2 ? Scalar()
                                                  : Fraction(bits.getSExtValue());
  }
  double real = cast<mlir::FloatAttr>(scalar).getValueAsDouble();
  if (std::isnan(real))
    return std::nullopt;
  if (std::abs(real) > largestFactor) {
    Fraction huge(real < 0 ? -INT64_MAX / 2 : INT64_MAX / 2);
    huge.accuracy_ = Approximate;
    // A cast to 32 bits tests for the ends of that type, which a size is taken to fit.
    double size = std::abs(real);
    bool isEndOfType = size == largestSize || size == 0x1p31 || size == 0x1p32;
    return isEndOfType || size >= static_cast<double>(beyondSizes) ? Scalar(huge) : std::nullopt;
  }
  constexpr int64_t denominator = 1 << 12;
  double scaled = real * denominator;
  return Arithmetic::from(std::llround(scaled), denominator, scaled == std::round(scaled));
}

Scalar Fraction::apply(Operation &op, ArrayRef<Scalar> operands) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return of(constant.getValue());
  if (auto extent = dyn_cast<ExtentOp>(op))
    return Fraction(extent.getValue());
  if (isa<arith::SelectOp>(op))
    return Arithmetic::select(operands[0], operands[1], operands[2]);
  if (operands.size() == 1 && operands[0])
    return Arithmetic::unary(op, *operands[0]);
  if (operands.size() == 2 && operands[0] && operands[1])
    return Arithmetic::binary(op, *operands[0], *operands[1]);
  return std::nullopt;
}

Scalar Fraction::combine(Combiner combiner, Fraction a, Fraction b, Type type) {
  return Arithmetic::combine(combiner, a, b, type);
}

std::optional<Extent> Fraction::whole() const {
  return accuracy_ == Exact && denominator_ == 1 ? std::optional(numerator_) : std::nullopt;
}

double Fraction::estimate() const {
  return static_cast<double>(numerator_.typical()) / static_cast<double>(denominator_);
}

} // namespace tenon::onnx
