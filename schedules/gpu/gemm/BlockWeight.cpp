#include "schedules/gpu/gemm/BlockWeight.h"

#include "ir/BlockQuantization.h"
#include "ir/builders/Conversions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace arith = mlir::arith;

namespace tenon::gpu {
namespace {

constexpr int64_t wordBits = 32;

/// One block of some adjacent columns, in the record that ir/weights/BlockPacking.h defines.
class PackedRecord {
public:
  PackedRecord(const WorkGroup &kernel, const BlockPacking &packing, const Point &point,
               int64_t columns)
      : kernel_(kernel), packing_(packing), columns_(columns), words_(kernel.arguments[1]) {
    Index panel, block;
    std::tie(panel, column_) = kernel.divide(point[0], packing.width);
    std::tie(block, k_) = kernel.divide(point[1], packing.block);
    words_ = words_.fixed({panel, block});
  }

  /// The dequantised weights: one k of each column, or `ks` consecutive ks of a single column.
  Expr weights(int64_t ks) const {
    auto [word, place] = kernel_.divide(k_, packing_.codesPerWord());
    Expr words = words_.load({word * packing_.width + column_}, {0, columns_, columns_});
    int64_t width = columns_ * ks;
    Expr codes = kernel_.buildVector(width, [&](int64_t lane) {
      return field(kernel_.lane(words, lane), place + lane % ks, packing_.bits);
    });
    Expr values = codes.to<arith::SIToFPOp>(kernel_.builder.getF32Type());
    Expr zeros = packing_.zeroType ? parameters(packing_.zerosAt(), packing_.zeroType)
                                   : values.like(packing_.zero);
    return (values - kernel_.splat(zeros, width)) *
           kernel_.splat(parameters(packing_.scalesAt(), packing_.scaleType), width);
  }

private:
  /// Number `place` of the unsigned fields of `bits` in `word`.
  Expr field(Expr word, const Index &place, int64_t bits) const {
    Expr shift = kernel_.value(place * bits).to<arith::TruncIOp>(word.type());
    return word.apply<arith::ShRUIOp>(shift) & ((int64_t{1} << bits) - 1);
  }

  /// The columns' scales or zero points, which start at word `start`, as float32.
  Expr parameters(int64_t start, Type type) const {
    OpBuilder &builder = kernel_.builder;
    int64_t bits = type.getIntOrFloatBitWidth(), inWord = wordBits / bits;
    int64_t count = ceilDiv(columns_, inWord);
    auto [word, place] = kernel_.divide(column_, inWord);
    Expr words = words_.load({word + start}, {0, count, count});
    if (type.isF32())
      return words.to<arith::BitcastOp>(type);
    Expr fields = kernel_.buildVector(columns_, [&](int64_t lane) {
      return field(kernel_.lane(words, lane / inWord), place + lane % inWord, bits);
    });
    if (type.isInteger())
      return fields.to<arith::SIToFPOp>(builder.getF32Type());
    return widenHalf(fields.to<arith::TruncIOp>(builder.getI16Type()), type);
  }

  const WorkGroup &kernel_;
  BlockPacking packing_;
  int64_t columns_;
  Buffer words_;
  Index column_, k_; ///< within the panel, and within the block
};

} // namespace

bool isPlainBlockMatmul(Operation *op) {
  auto matmul = dyn_cast<BlockMatmulOp>(op);
  return matmul && matmul.getPrologue().empty() && !matmul.getEpsilon() &&
         !matmul.getInt8Activations();
}

Operand blockWeight(const WorkGroup &kernel) {
  BlockPacking packing = packingOf(cast<BlockMatmulOp>(kernel.op));
  GemmShape shape = gemmOf(kernel.op);
  return {roundUp(shape.n, packing.width), shape.k, 1, shape.k,
          [packing, &kernel](const Point &point, Lanes lanes) {
            int64_t columns = lanes.dimension == 0 ? lanes.width : 1;
            return PackedRecord(kernel, packing, point, columns).weights(lanes.width / columns);
          }};
}

} // namespace tenon::gpu
