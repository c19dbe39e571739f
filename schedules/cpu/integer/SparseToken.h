// Sparse matmul of bytes for one token, with vectors along the features. It reads the packing of
// SparseWords.cpp, in which the words of a group's rows lie side by side.
//
//   for block row:
//     for group:  gather the token's values into a word;  sums += that word . the group's words
//     epilogue
#pragma once

#include "schedules/emit/BsrArrays.h"
#include "schedules/emit/MicroKernel.h"

namespace tenon {

/// Computes the result of `token` for the features in some `spans`.
void emitSparseToken(Kernel &kernel, const BsrArrays &weight, const Index &token,
                     const Range &spans);

/// For one group of a block row of `rows`.
double sparseTokenCycles(const MultiplyAdd &multiplyAdd, int64_t rows);

} // namespace tenon
