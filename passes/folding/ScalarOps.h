// The ops of the arith and math dialects, as the constant folder's interpreter computes them.
#pragma once

#include "ir/Ops.h"

#include <bit>

namespace tenon {

/// A scalar in a register: an integer of any width, sign-extended, or the bits of a double. An f32
/// is rounded after each op, which for the basic ones equals computing in f32.
using Word = int64_t;

template <typename T>
Word toWord(T scalar) {
  if constexpr (std::is_floating_point_v<T>)
    return std::bit_cast<Word>(static_cast<double>(scalar));
  else
    return static_cast<Word>(scalar);
}

template <typename T>
T fromWord(Word word) {
  if constexpr (std::is_floating_point_v<T>)
    return static_cast<T>(std::bit_cast<double>(word));
  else
    return static_cast<T>(word);
}

/// Gives the register that holds a value: a word for each lane.
using Registers = function_ref<Word *(Value)>;

/// Computes the result of `op` in the first `lanes` of its register. It never traps, whatever the
/// operands. Returns false for an op that it does not know.
bool computeLanes(Operation *op, int64_t lanes, Registers registerOf);

} // namespace tenon
