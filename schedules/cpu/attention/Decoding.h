// Attention for one query at a time, as in decoding, with vectors along the features. Memory sets
// its pace, so it reads the keys and values once, where they lie, and in the order that they lie.
// The query heads that share a key head are the rows of both products.
//
//   for query:
//     stage its heads, rotated
//     for four keys that it sees:  for key head:  scores = heads * keys
//     for head:                    weights = softmax(score(scores))
//     for four keys that it sees:  for key head:  results += weights * values
//     store the results
//
// Where each head's keys lie apart from the others', the loop over key heads is outermost instead.
#pragma once

#include "schedules/cpu/attention/Operands.h"

namespace tenon {

/// The registers that its hot loops need.
int64_t decodingRegisters(const AttentionShape &shape);

/// Computes all the queries of the query heads that some key heads serve. The features are fixed.
void emitDecoding(Kernel &kernel, const AttentionOperands &operands, const Range &keyHeads);

} // namespace tenon
