#include "schedules/emit/DotProduct.h"

#include "ir/support/Invariant.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace tenon {
namespace {

int64_t bitsOf(Expr vector) {
  return widthOf(vector) * mlir::getElementTypeOrSelf(vector.type()).getIntOrFloatBitWidth();
}

Expr inLanesOf(int bits, Expr vector) {
  return reinterpret(vector, vector.builder().getIntegerType(bits));
}

/// An intrinsic whose result is as large as its first operand, in lanes of `bits`.
Expr call(StringRef name, int bits, ArrayRef<Expr> operands) {
  Expr first = operands.front();
  OpBuilder &builder = first.builder();
  Type type = mlir::VectorType::get({bitsOf(first) / bits}, builder.getIntegerType(bits));
  return first.with(mlir::LLVM::CallIntrinsicOp::create(
                        builder, first.location(), type, builder.getStringAttr("llvm." + name),
                        SmallVector<Value>(operands.begin(), operands.end()))
                        .getResult(0));
}

/// x86 names an instruction differently for vectors of 128, 256 and 512 bits.
StringRef nameFor(Expr vector, std::array<StringRef, 3> names) {
  return names[llvm::Log2_64(bitsOf(vector) / 128)];
}

Expr pmaddwd(Expr a, Expr b) {
  return call(nameFor(a, {"x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd", "x86.avx512.pmaddw.d.512"}), 32,
              {inLanesOf(16, a), inLanesOf(16, b)});
}

Expr pmaddubsw(Expr a, Expr b) {
  return call(nameFor(a, {"x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw",
                          "x86.avx512.pmaddubs.w.512"}),
              16, {inLanesOf(8, a), inLanesOf(8, b)});
}

Expr vnni(StringRef instruction, int bits, Expr a, Expr b, Expr sums) {
  return call(("x86.avx512." + instruction + "." + llvm::Twine(bitsOf(sums))).str(), 32,
              {sums, inLanesOf(bits, a), inLanesOf(bits, b)});
}

Expr half(const Emitter &emitter, Expr vector, int64_t which) {
  int64_t size = widthOf(vector) / 2;
  return emitter.shuffle(vector, vector,
                         llvm::to_vector(llvm::seq(which * size, (which + 1) * size)));
}

} // namespace

Type valueTypeOf(Dot dot, mlir::MLIRContext *context) {
  return mlir::IntegerType::get(context, 8 * formatOf(dot).valueBytes);
}

Expr reinterpret(Expr vector, Type element) {
  Type type = mlir::VectorType::get({bitsOf(vector) / element.getIntOrFloatBitWidth()}, element);
  if (type == vector.type())
    return vector;
  return vector.with(
      mlir::vector::BitCastOp::create(vector.builder(), vector.location(), type, vector));
}

Expr extend(Expr values, Type element, bool isUnsigned) {
  if (mlir::getElementTypeOrSelf(values.type()) == element)
    return values;
  return isUnsigned ? values.to<mlir::arith::ExtUIOp>(element)
                    : values.to<mlir::arith::ExtSIOp>(element);
}

Expr loadWord(const Emitter &emitter, const Buffer &memory, int64_t bytes) {
  int64_t count = bytes / bytesOf(memory.element());
  Expr values = memory.viewed(Layout::plain({count})).load({0}, {0, count, count});
  return count == 1 ? values : emitter.lane(inLanesOf(static_cast<int>(8 * bytes), values), 0);
}

Expr loadRows(const Emitter &emitter, Dot dot, ArrayRef<Buffer> rows) {
  DotFormat format = formatOf(dot);
  auto wordOf = [&](const Buffer &row, int64_t word) {
    Buffer values = row.viewed(Layout::plain({format.stepDepth()})).from(0, word * format.depth);
    return emitter.splat(loadWord(emitter, values, format.depth * format.valueBytes),
                         emitter.target.lanes);
  };
  if (format.rows == 2)
    return emitter.shuffle(wordOf(rows.front(), 0), wordOf(rows.back(), 0),
                           {0, emitter.target.lanes});
  Expr first = wordOf(rows[0], 0);
  return format.words == 1 ? first : emitter.join({first, wordOf(rows[0], 1)});
}

Expr interleave(const Emitter &emitter, ArrayRef<Expr> rows) {
  int64_t bits = bitsOf(rows[0]) / widthOf(rows[0]);
  Type word = emitter.builder.getIntegerType(bits * rows.size());
  Expr words = extend(rows[0], word, /*isUnsigned=*/true);
  for (int64_t row = 1; row < std::ssize(rows); ++row)
    words = words | extend(rows[row], word, /*isUnsigned=*/true) << row * bits;
  return words;
}

Expr addDot(const Emitter &emitter, Dot dot, Expr a, Expr b, Expr sums) {
  const Target &target = emitter.target;
  switch (dot) {
  case Dot::Int8:
    if (hasVnni(target))
      return vnni("vpdpbusd", 8, a, b, sums);
    // Only the last operand can be one lane of a register.
    return call("aarch64.neon.sdot", 32, {sums, inLanesOf(8, b), inLanesOf(8, a)});
  case Dot::Int16:
    if (hasVnni(target))
      return vnni("vpdpwssd", 16, a, b, sums);
    if (target.arch == "wasm32")
      return sums + call("wasm.dot", 32, {inLanesOf(16, a), inLanesOf(16, b)});
    return sums + pmaddwd(a, b);
  case Dot::Maddubs:
    return sums + widenPairs(pmaddubsw(a, b));
  case Dot::MaddubsTwice:
    return sums + widenPairs(pmaddubsw(half(emitter, a, 0), half(emitter, b, 0)) +
                             pmaddubsw(half(emitter, a, 1), half(emitter, b, 1)));
  case Dot::Mmla: {
    auto twoColumns = [&](int64_t which) {
      return call(
          "aarch64.neon.smmla", 32,
          {half(emitter, sums, which), inLanesOf(8, a), inLanesOf(8, half(emitter, b, which))});
    };
    return emitter.join({twoColumns(0), twoColumns(1)});
  }
  case Dot::Mull: {
    auto widened = [&](Expr x) {
      return extend(inLanesOf(8, x), emitter.builder.getI16Type(), false);
    };
    Expr first = widened(a);
    return sums + call("aarch64.neon.saddlp", 32, first * widened(b));
  }
  case Dot::Int32:
    return sums + a * b;
  case Dot::None:
    break;
  }
  reportBug("only a dot product can be added");
}

Expr multiplyBytePairs(Expr a, Expr b) { return pmaddubsw(a, b); }

Expr widenPairs(Expr shorts) { return pmaddwd(shorts, shorts.like(1)); }

Expr rowOfPair(Expr sums, int64_t row) {
  // Each half is a square of two rows by two columns.
  return sums.with(mlir::vector::ShuffleOp::create(
      sums.builder(), sums.location(), sums, sums,
      ArrayRef<int64_t>{2 * row, 2 * row + 1, 2 * row + 4, 2 * row + 5}));
}

} // namespace tenon
