// The form in which a block-quantised weight of K by N is stored. It depends on the target and on
// no schedule, so that one copy serves a single row, many rows, and a gather of its columns.
#pragma once

#include "ir/target/Dots.h"

#include <numeric>

namespace tenon {

/// A tensor of i32 words, [N / width][K / block][record], with zeros past K and past N. A record
/// holds one block of each of a panel's `width` columns:
/// - the codes, [words of a block][width]. They are unsigned, and a word holds consecutive ones of
///   one column, from the low bits up;
/// - `width` scales;
/// - `width` zero points, unless they are all `zero`.
///
/// Scales and zero points have the narrowest type that holds all of them exactly.
struct BlockPacking {
  /// A block is a multiple of this, and so fills whole words.
  static constexpr int64_t blockStep = 8;

  int64_t codesPerWord() const { return 32 / bits; }

  /// The values of K whose products are summed before they are scaled, and whose activations share
  /// a scale if they are rounded.
  int64_t group() const { return std::gcd<int64_t>(block, 32); }

  /// In words from the start of a record.
  int64_t scalesAt() const { return block / codesPerWord() * width; }
  int64_t zerosAt() const { return scalesAt() + wordsOf(scaleType); }
  int64_t recordWords() const { return zerosAt() + wordsOf(zeroType); }

  /// That `width` numbers of `type` take.
  int64_t wordsOf(Type type) const { return type ? width * bytesOf(type) / 4 : 0; }

  Shape shapeFor(int64_t columns, int64_t depth) const {
    return {ceilDiv(columns, width), ceilDiv(depth, block), recordWords()};
  }

  bool operator==(const BlockPacking &) const = default;

  int64_t bits; ///< 4 or 8
  int64_t block, width;
  Type scaleType; ///< f32, f16 or bf16
  Type zeroType;  ///< the same, i8 for unsigned bytes, or null
  float zero = 0;
};

/// One column for each lane of a vector, or for each work-item that runs in step with the others.
int64_t packingWidthFor(const Target &target);

/// The dot product with which `target` multiplies codes of `bits` by int8 activations, if any.
Dot blockDotFor(const Target &target, int64_t bits);

} // namespace tenon
