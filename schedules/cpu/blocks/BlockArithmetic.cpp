#include "schedules/cpu/blocks/BlockArithmetic.h"

#include "schedules/emit/DotProduct.h"
#include "schedules/emit/VectorMath.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// A float operand is masked within one half of its word, which keeps it clear of the sign.
constexpr int64_t halfWordBits = 16;

Expr shiftedRight(Expr words, int64_t bits) {
  return bits == 0 ? words : words.apply<arith::ShRUIOp>(words.like(bits));
}

/// A word with `field` in each of its `count` parts.
int64_t repeated(int64_t field, int64_t count) {
  int64_t word = 0;
  for (int64_t part = 0; part < count; ++part)
    word |= field << (part * 32 / count);
  return word;
}

Expr toFloats(Expr integers) {
  return integers.to<arith::SIToFPOp>(integers.builder().getF32Type());
}

} // namespace

BlockArithmetic BlockArithmetic::of(BlockMatmulOp matmul, const Target &target) {
  BlockPacking packing = packingOf(matmul);
  Dot dot = matmul.getInt8Activations() ? blockDotFor(target, packing.bits) : Dot::None;
  bool needsSign = dot == Dot::Int8 && packing.bits == 8 && !hasVnni(target);
  return {packing, dot, needsSign ? 128 : 0};
}

Type BlockArithmetic::activationType(OpBuilder &builder) const {
  return isFloat() ? builder.getF32Type() : valueTypeOf(dot, builder.getContext());
}

Type BlockArithmetic::operandType(OpBuilder &builder) const {
  return isFloat() ? Type(builder.getF32Type()) : builder.getI32Type();
}

Expr BlockArithmetic::arrange(const Emitter &emitter, Expr activations) const {
  auto lanes = llvm::seq(widthOf(activations));
  if (isFloat()) {
    auto factors = llvm::map_to_vector(lanes, [&](int64_t k) {
      return std::ldexp(1.0F, -static_cast<int>(k * packing.bits % halfWordBits));
    });
    auto constant =
        mlir::DenseElementsAttr::get(cast<mlir::VectorType>(activations.type()), ArrayRef(factors));
    return activations *
           emitter.expr(arith::ConstantOp::create(emitter.builder, emitter.location, constant));
  }
  auto sources = llvm::map_to_vector(lanes, [&](int64_t lane) {
    int64_t inWord = lane % packing.codesPerWord();
    return lane - inWord + inWord % depth() * stepsPerWord() + inWord / depth();
  });
  return emitter.shuffle(activations, activations, sources);
}

Expr BlockArithmetic::broadcast(const Emitter &emitter, const Buffer &activations) const {
  return isFloat() ? emitter.splat(activations.load({0}), emitter.target.lanes)
                   : loadRows(emitter, dot, activations);
}

Expr BlockArithmetic::operand(Expr words, int64_t step) const {
  int64_t position = step * packing.bits, mask = (1 << packing.bits) - 1;
  if (isFloat()) {
    int64_t inHalf = position % halfWordBits;
    return toFloats(shiftedRight(words, position - inHalf) & mask << inHalf);
  }
  if (stepsPerWord() == 1)
    return words ^ repeated(codeOffset, depth());
  return shiftedRight(words, position) & repeated(mask, depth());
}

Expr BlockArithmetic::add(const Emitter &emitter, std::optional<Expr> sums, Expr weights,
                          Expr activations) const {
  if (isFloat())
    return sums ? multiplyAdd(weights, activations, *sums) : weights * activations;
  // A 16-bit lane gets at most 16 products of a group, each within 15 * 127.
  if (dot == Dot::Maddubs) {
    Expr pairs = multiplyBytePairs(weights, activations);
    return sums ? *sums + pairs : pairs;
  }
  Expr before = sums.value_or(emitter.zeros(emitter.builder.getI32Type()));
  // VNNI's first operand is the unsigned one. Arm's is the one that a broadcast is free for.
  return hasVnni(emitter.target) ? addDot(emitter, dot, weights, activations, before)
                                 : addDot(emitter, dot, activations, weights, before);
}

Expr BlockArithmetic::total(Expr sums) const {
  return isFloat() ? sums : toFloats(dot == Dot::Maddubs ? widenPairs(sums) : sums);
}

} // namespace tenon
