#include "passes/blocks/BlockWords.h"

#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"
#include "ir/weights/Elements.h"
#include "ir/weights/ExactHalves.h"

#include <bit>

namespace tenon {
namespace {

/// The bits of `number` as a `type`, if that holds it exactly. An i8 is unsigned.
std::optional<uint32_t> encode(float number, Type type) {
  if (type.isBF16())
    return asBFloat16(number);
  if (type.isF16())
    return asFloat16(number);
  if (type.isF32())
    return std::bit_cast<uint32_t>(number);
  bool isByte = number >= 0 && number <= UINT8_MAX && number == std::floor(number);
  return isByte ? std::optional(static_cast<uint32_t>(number)) : std::nullopt;
}

/// The first of `types` that holds all of `numbers`, or else f32.
Type narrowestOf(ArrayRef<Type> types, ArrayRef<float> numbers) {
  for (Type type : types)
    if (llvm::all_of(numbers, [&](float number) { return encode(number, type).has_value(); }))
      return type;
  return mlir::Float32Type::get(types.front().getContext());
}

/// Gives the codes of each row of a weight as whole words. Codes of 2 bits get 4.
class CodeRows {
public:
  CodeRows(BlockDequantizeOp weight, int64_t bits, int64_t wordsPerRow)
      : view_(unwrap(viewConstant(weight.getCodes()))), rows_(view_.offsetsAlong(0)),
        columns_(view_.offsetsAlong(1)), depth_(shapeOf(weight)[1].fixed()), bits_(bits),
        givenBits_(weight.getPacked() ? weight.getBits() : 8), offset_(offsetOf(weight)),
        words_(wordsPerRow) {}

  /// What makes the codes of `weight` unsigned, and so is added to its zero points too.
  static int offsetOf(BlockDequantizeOp weight) {
    return weight.getSignedCodes() ? 1 << (weight.getBits() - 1) : 0;
  }

  /// Valid until the next call.
  ArrayRef<uint32_t> operator[](int64_t row) {
    const char *bytes = view_.data + view_.layout.offset.fixed() + rows_[row];
    llvm::fill(words_, 0);
    int64_t k = 0;
    if (givenBits_ == bits_ && offset_ == 0 && view_.layout.runAlong(1) == std::ssize(columns_)) {
      std::memcpy(words_.data(), bytes, depth_ * bits_ / 8);
      k = depth_ * bits_ / 8 * 8 / bits_;
    }
    uint32_t mask = (1 << std::min(bits_, givenBits_)) - 1;
    for (; k < depth_; ++k) {
      uint32_t byte = static_cast<uint8_t>(bytes[columns_[k * givenBits_ / 8]]);
      uint32_t code = ((byte >> (k * givenBits_ % 8)) + offset_) & mask;
      words_[k * bits_ / 32] |= code << (k * bits_ % 32);
    }
    return words_;
  }

private:
  ConstantView view_;
  std::vector<int64_t> rows_, columns_;
  int64_t depth_, bits_, givenBits_;
  int offset_;
  std::vector<uint32_t> words_;
};

/// Sets number `lane` of those of `type` that start at `words`.
void setParameter(uint32_t *words, int64_t lane, Type type, float number) {
  int64_t position = lane * type.getIntOrFloatBitWidth();
  words[position / 32] |= unwrap(encode(number, type)) << (position % 32);
}

/// A block that takes a whole row is cut down to it, in whole groups.
int64_t storedBlockOf(BlockDequantizeOp weight) {
  constexpr int64_t widestGroup = 32;
  int64_t depth = shapeOf(weight)[1].fixed(), block = weight.getBlock();
  return block < depth
             ? block
             : std::min(roundUp(block, BlockPacking::blockStep), roundUp(depth, widestGroup));
}

} // namespace

bool isPackable(BlockDequantizeOp weight) {
  return storedBlockOf(weight) % BlockPacking::blockStep == 0 &&
         llvm::all_of(weight.getOperands(), [](Value it) { return viewConstant(it).has_value(); });
}

BlockWords packBlocks(const GraphBuilder &graph, BlockDequantizeOp weight, int64_t width) {
  OpBuilder &builder = graph.builder;
  std::vector<float> scales = elementsOf<float>(weight.getScales());
  std::vector<float> zeros = elementsOf<float>(weight.getZeros());
  for (float offset = static_cast<float>(CodeRows::offsetOf(weight)); float &zero : zeros)
    zero += offset;
  Type bf16 = builder.getBF16Type(), f16 = builder.getF16Type();
  BlockPacking packing{std::max<int64_t>(weight.getBits(), 4), storedBlockOf(weight), width,
                       narrowestOf({bf16, f16}, scales)};
  if (llvm::all_equal(zeros))
    packing.zero = zeros.front();
  else
    packing.zeroType = narrowestOf({builder.getI8Type(), bf16, f16}, zeros);

  int64_t columns = shapeOf(weight)[0].fixed();
  Shape shape = packing.shapeFor(columns, shapeOf(weight)[1].fixed());
  int64_t blocks = shape[1].fixed(), recordWords = packing.recordWords();
  int64_t blockWords = packing.block / packing.codesPerWord();
  int64_t scalesAt = packing.scalesAt(), zerosAt = packing.zerosAt();
  std::vector<uint32_t> words(countOf(shape));
  CodeRows rows(weight, packing.bits, blocks * blockWords);
  for (int64_t column = 0; column < columns; ++column) {
    ArrayRef<uint32_t> codes = rows[column];
    int64_t lane = column % width;
    uint32_t *record = &words[column / width * blocks * recordWords];
    for (int64_t block = 0; block < blocks; ++block, record += recordWords) {
      for (int64_t word = 0; word < blockWords; ++word)
        record[word * width + lane] = codes[block * blockWords + word];
      setParameter(record + scalesAt, lane, packing.scaleType, scales[column * blocks + block]);
      if (packing.zeroType)
        setParameter(record + zerosAt, lane, packing.zeroType, zeros[column * blocks + block]);
    }
  }
  auto type = tensorOf(shape, builder.getI32Type());
  return {createConstant(builder, graph.location, type, std::move(words)), packing};
}

} // namespace tenon
