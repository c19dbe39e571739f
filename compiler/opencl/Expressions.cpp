#include "compiler/opencl/Expressions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace arith = mlir::arith;
namespace math = mlir::math;
namespace vector = mlir::vector;
using llvm::formatv;

namespace tenon::opencl {
namespace {

using Text = std::string;

/// A type of OpenCL C.
struct CType {
  enum Kind { Float, Signed, Unsigned };

  explicit CType(Type type) {
    Type element = mlir::getElementTypeOrSelf(type);
    bool isMask = element.isInteger(1);
    // OpenCL C has no values of type `half`, so a variable holds its bits.
    kind = element.isF32() || element.isF64() ? Float : isMask ? Signed : Unsigned;
    bits = isMask ? 32 : element.getIntOrFloatBitWidth();
    if (auto lanes = dyn_cast<mlir::VectorType>(type))
      width = std::max<int64_t>(2, llvm::PowerOf2Ceil(lanes.getNumElements()));
  }

  CType as(Kind other) const {
    CType type = *this;
    type.kind = other;
    return type;
  }

  Text name() const {
    static constexpr const char *integers[] = {"char", "short", "int", "long"};
    Text element = kind == Float
                       ? (bits == 32 ? "float" : "double")
                       : Text(kind == Unsigned ? "u" : "") + integers[llvm::Log2_32(bits / 8)];
    return width == 1 ? element : element + std::to_string(width);
  }

  bool operator==(const CType &) const = default;

  Kind kind;
  unsigned bits;
  int64_t width = 1;
};

/// The nearest value of another type.
Text converted(const Text &text, CType from, CType to) {
  if (from == to)
    return text;
  return formatv(to.width == 1 ? "({0})({1})" : "convert_{0}({1})", to.name(), text);
}

/// The same bits in another type.
Text reinterpreted(const Text &text, CType from, CType to) {
  // A cast also undoes the promotion of a narrow scalar to `int`.
  if (from == to || (to.width == 1 && from.kind != CType::Float && to.kind != CType::Float))
    return converted(text, from, to);
  return formatv("as_{0}({1})", to.name(), text);
}

/// A vector of `type` that starts with `lanes`.
Text assembled(CType type, SmallVector<Text> lanes) {
  lanes.resize(type.width, lanes.front());
  return formatv("({0})({1})", type.name(),
                 llvm::all_equal(lanes) ? lanes.front() : llvm::join(lanes, ", "));
}

Text floatLiteral(const llvm::APFloat &number, CType type) {
  if (!number.isFinite())
    return formatv("as_{0}({1:x}{2})", type.name(), number.bitcastToAPInt().getZExtValue(),
                   type.bits == 32 ? "u" : "ul");
  std::array<char, 64> digits{};
  number.convertToHexString(digits.data(), 0, false, llvm::RoundingMode::NearestTiesToEven);
  return formatv(number.isNegative() ? "({0}{1})" : "{0}{1}", digits.data(),
                 type.bits == 32 ? "f" : "");
}

Text integerLiteral(const llvm::APInt &number, CType type) {
  if (number.getBitWidth() == 1)
    return number.isZero() ? "0" : "(-1)";
  if (type.bits < 32)
    return formatv("(({0}){1})", type.name(), number.getZExtValue());
  return formatv(number.isNegative() ? "(-{0}{1})" : "{0}{1}", number.abs().getZExtValue(),
                 type.bits == 32 ? "u" : "ul");
}

class ExpressionPrinter {
public:
  ExpressionPrinter(Operation *op, ArrayRef<Text> operands)
      : op_(op), operands_(operands), source_(op->getOperand(0).getType()),
        result_(op->getResult(0).getType()) {}

  /// Empty for an op that it does not know.
  Text print() const {
    constexpr auto isFloat = CType::Float, isSigned = CType::Signed, isUnsigned = CType::Unsigned;
    return llvm::TypeSwitch<Operation *, Text>(op_)
        .Case<arith::AddFOp, arith::AddIOp>([&](auto) { return infix("+"); })
        .Case<arith::SubFOp, arith::SubIOp>([&](auto) { return infix("-"); })
        .Case<arith::MulFOp>([&](auto) { return infix("*"); })
        // Two `ushort` would be multiplied as `int`, which can overflow.
        .Case<arith::MulIOp>(
            [&](auto) { return (result_.name() == "ushort" ? "1u * " : "") + infix("*"); })
        .Case<arith::DivFOp, arith::DivUIOp>([&](auto) { return infix("/"); })
        .Case<arith::RemUIOp>([&](auto) { return infix("%"); })
        .Case<arith::AndIOp>([&](auto) { return infix("&"); })
        .Case<arith::OrIOp>([&](auto) { return infix("|"); })
        .Case<arith::XOrIOp>([&](auto) { return infix("^"); })
        .Case<arith::ShLIOp>([&](auto) { return infix("<<"); })
        .Case<arith::ShRUIOp>([&](auto) { return infix(">>"); })
        .Case<arith::DivSIOp>([&](auto) { return signedInfix("/"); })
        .Case<arith::RemSIOp>([&](auto) { return signedInfix("%"); })
        .Case<arith::ShRSIOp>([&](auto) { return signedInfix(">>"); })
        .Case<arith::NegFOp>([&](auto) { return "-" + operands_[0]; })
        .Case<arith::MinSIOp>([&](auto) { return signedCall("min"); })
        .Case<arith::MaxSIOp>([&](auto) { return signedCall("max"); })
        .Case<arith::MinUIOp>([&](auto) { return call("min"); })
        .Case<arith::MaxUIOp>([&](auto) { return call("max"); })
        .Case<arith::MinimumFOp>([&](auto) { return extreme("<"); })
        .Case<arith::MaximumFOp>([&](auto) { return extreme(">"); })
        .Case<arith::ExtSIOp, arith::SIToFPOp>([&](auto) { return convert(isSigned); })
        .Case<arith::ExtUIOp, arith::UIToFPOp, arith::TruncIOp>(
            [&](auto) { return convert(isUnsigned); })
        .Case([&](arith::ExtFOp) { return source_.bits == 16 ? widenHalves() : convert(isFloat); })
        .Case<arith::TruncFOp, arith::FPToUIOp>([&](auto) { return convert(isFloat); })
        .Case<arith::FPToSIOp>([&](auto) {
          CType whole = result_.as(isSigned);
          return reinterpreted(converted(operands_[0], source_, whole), whole, result_);
        })
        .Case<arith::BitcastOp>([&](auto) { return reinterpreted(operands_[0], source_, result_); })
        // The driver may fuse this. A call of `fma` would be emulated, slowly, where it cannot.
        .Case<math::FmaOp>([&](auto) { return infix("*") + " + " + operands_[2]; })
        .Case<math::AbsFOp>([&](auto) { return call("fabs"); })
        .Case<math::CopySignOp>([&](auto) { return call("copysign"); })
        .Case<math::FloorOp>([&](auto) { return call("floor"); })
        .Case<math::CeilOp>([&](auto) { return call("ceil"); })
        .Case<math::RoundEvenOp>([&](auto) { return call("rint"); })
        .Case<math::SqrtOp>([&](auto) { return call("sqrt"); })
        .Case<vector::BroadcastOp>([&](auto) { return assembled(result_, {operands_[0]}); })
        .Case<arith::CmpIOp, arith::CmpFOp, arith::SelectOp, vector::ExtractOp, vector::InsertOp,
              vector::ShuffleOp, vector::ReductionOp>([&](auto known) { return print(known); })
        .Default([](Operation *) { return ""; });
  }

private:
  Text operand(size_t position, CType::Kind kind) const {
    return reinterpreted(operands_[position], source_, source_.as(kind));
  }

  Text infix(StringRef sign, CType::Kind kind) const {
    return formatv("{0} {1} {2}", operand(0, kind), sign, operand(1, kind));
  }
  Text infix(StringRef sign) const { return infix(sign, source_.kind); }
  Text signedInfix(StringRef sign) const {
    return reinterpreted(infix(sign, CType::Signed), result_.as(CType::Signed), result_);
  }
  Text call(StringRef function) const {
    return formatv("{0}({1})", function, llvm::join(operands_, ", "));
  }

  Text signedCall(StringRef function) const {
    return reinterpreted(
        formatv("{0}({1}, {2})", function, operand(0, CType::Signed), operand(1, CType::Signed)),
        result_.as(CType::Signed), result_);
  }

  /// Unlike `fmin` and `fmax`, it lets a NaN win.
  Text extreme(StringRef sign) const {
    return formatv("({0}) | ({1} != {1}) ? {1} : {2}", infix(sign), operands_[0], operands_[1]);
  }

  Text convert(CType::Kind kind) const {
    auto isMask = [](Value value) { return mlir::getElementTypeOrSelf(value).isInteger(1); };
    if (isMask(op_->getResult(0)))
      return "-(" + converted(operands_[0], source_, result_) + " & 1)";
    if (isMask(op_->getOperand(0)) && kind == CType::Unsigned)
      return converted(operands_[0] + " & 1", source_, result_);
    return converted(operand(0, kind), source_.as(kind), result_);
  }

  Text widenHalves() const {
    return formatv("vload_half{0}(0, (const __private half *)&{1})",
                   source_.width == 1 ? "" : std::to_string(source_.width), operands_[0]);
  }

  /// A comparison of the operands as an i1.
  Text mask(const Text &comparison) const {
    return result_.width == 1 ? "-(" + comparison + ")"
                              : converted(comparison, source_.as(CType::Signed), result_);
  }

  Text print(arith::CmpIOp op) const {
    static constexpr const char *signs[] = {"==", "!=", "<", "<=", ">", ">=", "<", "<=", ">", ">="};
    arith::CmpIPredicate predicate = op.getPredicate();
    bool isSigned =
        predicate >= arith::CmpIPredicate::slt && predicate <= arith::CmpIPredicate::sge;
    const char *sign = signs[static_cast<int>(predicate)];
    // Mesa 22 gets a signed comparison of a widened `int` with a constant wrong. Other compilers
    // make the signed comparison of this again.
    if (isSigned && source_.bits == 64)
      return mask(
          formatv("({0} ^ 1ul << 63) {1} ({2} ^ 1ul << 63)", operands_[0], sign, operands_[1]));
    return mask(infix(sign, isSigned ? CType::Signed : CType::Unsigned));
  }

  Text print(arith::CmpFOp op) const {
    static const std::map<StringRef, const char *> forms{{"oeq", "{0} == {1}"},
                                                         {"ogt", "{0} > {1}"},
                                                         {"oge", "{0} >= {1}"},
                                                         {"olt", "{0} < {1}"},
                                                         {"ole", "{0} <= {1}"},
                                                         {"one", "({0} < {1}) | ({0} > {1})"},
                                                         {"ord", "({0} == {0}) & ({1} == {1})"},
                                                         {"ueq", "!(({0} < {1}) | ({0} > {1}))"},
                                                         {"ugt", "!({0} <= {1})"},
                                                         {"uge", "!({0} < {1})"},
                                                         {"ult", "!({0} >= {1})"},
                                                         {"ule", "!({0} > {1})"},
                                                         {"une", "{0} != {1}"},
                                                         {"uno", "({0} != {0}) | ({1} != {1})"}};
    auto form = forms.find(stringifyCmpFPredicate(op.getPredicate()));
    return form == forms.end() ? "" : mask(formatv(form->second, operands_[0], operands_[1]));
  }

  Text print(arith::SelectOp) const {
    // The lanes of a mask must be as wide as those that it chooses between.
    Text condition = source_.width == 1
                         ? operands_[0]
                         : converted(operands_[0], source_, result_.as(CType::Signed));
    // `?` tests each lane's sign, and Mesa 22 loses that of a widened `int`.
    if (source_.width > 1 && result_.bits == 64)
      condition += " != 0L";
    return formatv("{0} ? {1} : {2}", condition, operands_[1], operands_[2]);
  }

  Text print(vector::ExtractOp op) const {
    return swizzle(operands_[0], op.getStaticPosition()[0]);
  }

  Text print(vector::InsertOp op) const {
    return assembled(result_, llvm::map_to_vector(llvm::seq(result_.width), [&](int64_t lane) {
                       return lane == op.getStaticPosition()[0] ? operands_[0]
                                                                : swizzle(operands_[1], lane);
                     }));
  }

  Text print(vector::ShuffleOp op) const {
    int64_t inFirst = op.getV1VectorType().getNumElements();
    return assembled(result_, llvm::map_to_vector(op.getMask(), [&](int64_t lane) {
                       return lane < inFirst ? swizzle(operands_[0], std::max<int64_t>(lane, 0))
                                             : swizzle(operands_[1], lane - inFirst);
                     }));
  }

  Text print(vector::ReductionOp op) const {
    if (op.getKind() != vector::CombiningKind::AND || op.getAcc())
      return "";
    return llvm::join(llvm::map_range(llvm::seq(op.getSourceVectorType().getNumElements()),
                                      [&](int64_t lane) { return swizzle(operands_[0], lane); }),
                      " & ");
  }

  Operation *op_;
  ArrayRef<Text> operands_;
  CType source_, result_; ///< of the first operand, and of the result
};

} // namespace

Text typeName(Type type) { return CType(type).name(); }

Text literal(mlir::TypedAttr constant) {
  CType type(constant.getType());
  if (auto number = dyn_cast<mlir::FloatAttr>(constant))
    return floatLiteral(number.getValue(), type);
  if (auto number = dyn_cast<mlir::IntegerAttr>(constant))
    return integerLiteral(number.getValue(), type);
  SmallVector<Text> lanes;
  for (mlir::Attribute lane : cast<mlir::DenseElementsAttr>(constant).getValues<mlir::Attribute>())
    lanes.push_back(literal(cast<mlir::TypedAttr>(lane)));
  return "(" + assembled(type, lanes) + ")";
}

Text swizzle(StringRef vector, int64_t first, int64_t count) {
  return formatv("{0}.s{1}", vector, StringRef("0123456789abcdef").substr(first, count));
}

std::optional<Text> expressionOf(Operation *op, ArrayRef<Text> operands) {
  auto isNumeric = [&](Type type) {
    Type element = mlir::getElementTypeOrSelf(type);
    bool widensHalves = element.isF16() && isa<arith::BitcastOp, arith::ExtFOp>(op);
    return element.isInteger() || element.isF32() || element.isF64() || widensHalves;
  };
  if (operands.empty() || op->getNumResults() != 1 ||
      !llvm::all_of(op->getOperandTypes(), isNumeric) || !isNumeric(op->getResult(0).getType()))
    return std::nullopt;
  Text text = ExpressionPrinter(op, operands).print();
  return text.empty() ? std::nullopt : std::optional(text);
}

} // namespace tenon::opencl
