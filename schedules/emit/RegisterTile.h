// A block of a product's result that is held in vector registers. MicroKernel.h computes one.
#pragma once

#include "schedules/emit/Buffer.h"

namespace tenon {

struct RegisterTile {
  Expr at(int64_t row, int64_t vector) const { return accumulators[row * vectors + vector]; }

  /// Stores all its lanes in `matrix`, with its first element at `row` and `column`.
  void store(const Buffer &matrix, const Index &row, const Index &column) const;

  int64_t rows, vectors;
  Values accumulators;
};

} // namespace tenon
