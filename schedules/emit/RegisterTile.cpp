#include "schedules/emit/RegisterTile.h"

#include "schedules/emit/KLoop.h"
#include "schedules/emit/VectorMath.h"

#include <numeric>

namespace tenon {
namespace {

/// Cores of the last decade start two multiply-adds and two loads a cycle, and finish one in four.
constexpr double fmasPerCycle = 2, loadsPerCycle = 2, fmaLatency = 4;

} // namespace

RegisterTile RegisterTile::zeros(const Emitter &emitter, int64_t rows, int64_t vectors) {
  return {rows, vectors, Values(rows * vectors, emitter.floats(0))};
}

void RegisterTile::accumulate(const Emitter &emitter, function_ref<Expr(int64_t)> scalar,
                              function_ref<Expr(int64_t)> vector) {
  // The shorter side stays in registers while the longer one passes through.
  bool holdRows = rows < vectors;
  auto fetch = [&](bool isRow, int64_t i) {
    return emitter.splat(isRow ? scalar(i) : vector(i), emitter.target.lanes);
  };
  Values held;
  for (int64_t i = 0; i < std::min(rows, vectors); ++i)
    held.push_back(fetch(holdRows, i));
  for (int64_t j = 0; j < std::max(rows, vectors); ++j) {
    Expr passing = fetch(!holdRows, j);
    for (int64_t i = 0; i < std::ssize(held); ++i) {
      Expr &sum = sums[holdRows ? i * vectors + j : j * vectors + i];
      sum = multiplyAdd(passing, held[i], sum);
    }
  }
}

void RegisterTile::store(const Buffer &matrix, const Index &row, const Index &column) const {
  int64_t lanes = widthOf(sums.front());
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t v = 0; v < vectors; ++v)
      matrix.store(at(r, v), {row + r, column + v * lanes}, {1, lanes, lanes});
}

Values Partials::zeros(const Emitter &emitter) const {
  return RegisterTile::zeros(emitter, rows * count, vectors).sums;
}

Values Partials::accumulate(const Emitter &emitter, Values sums, int64_t turn,
                            function_ref<Expr(int64_t)> scalar,
                            function_ref<Expr(int64_t)> vector) const {
  Expr *first = sums.begin() + turn % count * rows * vectors;
  RegisterTile tile{rows, vectors, Values(first, first + rows * vectors)};
  tile.accumulate(emitter, scalar, vector);
  llvm::copy(tile.sums, first);
  return sums;
}

RegisterTile Partials::total(const Values &sums) const {
  RegisterTile tile{rows, vectors, sums};
  int64_t size = rows * vectors;
  for (int64_t left = count; left > 1; left = ceilDiv(left, 2))
    for (int64_t i = 0; i < left / 2 * size; ++i)
      tile.sums[i] = tile.sums[i] + tile.sums[i + ceilDiv(left, 2) * size];
  tile.sums.truncate(size);
  return tile;
}

RegisterTile multiply(const Emitter &emitter, const Buffer &left, const Chunk &rows,
                      const Buffer &right, Extent columns, const TileOptions &options) {
  return multiplyTile(emitter, left, rows, right, columns, {.unroll = options.unroll});
}

int64_t registersFor(const Target &target, int64_t rows, int64_t vectors, int64_t partials) {
  // Engines load all of a step's operands before they compute.
  if (target.machine.hoistsLoads)
    return rows * vectors * partials + rows + vectors;
  // Without a fused multiply-add, each product needs a register on its way.
  return rows * vectors * partials + std::min(rows, vectors) + 1 + !target.hasFma;
}

double cyclesPerStep(const Target &target, int64_t rows, int64_t vectors, int64_t partials,
                     double extraLoads) {
  double arithmetic = static_cast<double>(rows * vectors) / (target.hasFma ? fmasPerCycle : 1);
  double loading = (static_cast<double>(rows + vectors) + extraLoads) / loadsPerCycle;
  double waiting = fmaLatency / static_cast<double>(partials);
  // Limits that are close together get in each other's way.
  constexpr double sharpness = 8;
  return std::pow(std::pow(arithmetic, sharpness) + std::pow(loading, sharpness) +
                      std::pow(waiting, sharpness),
                  1 / sharpness);
}

int64_t partialsFor(const Target &target, int64_t rows, int64_t vectors) {
  int64_t partials = 4;
  while (partials > 1 && (rows * vectors * partials > fmasPerCycle * fmaLatency ||
                          registersFor(target, rows, vectors, partials) > target.registers))
    partials /= 2;
  return partials;
}

} // namespace tenon
