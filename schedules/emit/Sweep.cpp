#include "schedules/emit/Sweep.h"

namespace tenon {
namespace {

/// Transposes in registers take this many rows, or more of narrow elements.
constexpr int64_t fewestTransposedRows = 4;

bool needsTransposing(const Elementwise &buffers, int64_t rows, int64_t lanes) {
  auto isAcross = [&](const Buffer &buffer) { return buffer.isAcross(rows, lanes); };
  return isAcross(buffers.destination) || llvm::any_of(buffers.sources, isAcross);
}

/// One, unless some buffer has to be transposed: then 16 bytes of a column are moved at a time.
int64_t rowsAtOnce(const Elementwise &buffers, int64_t rows, int64_t lanes, int64_t width) {
  constexpr int64_t columnBytes = 16;
  if (!needsTransposing(buffers, rows, lanes))
    return 1;
  int64_t widest = bytesOf(buffers.destination.element());
  for (const Buffer &source : buffers.sources)
    widest = std::max(widest, bytesOf(source.element()));
  return std::max(fewestTransposedRows, std::min(width, columnBytes / widest));
}

/// Whether `columns` are so few that the lanes had better run along `rows`.
bool isTooNarrow(const Elementwise &buffers, Span rows, Span columns) {
  return columns.count < std::min(fewestTransposedRows, rows.count) &&
         (columns.count == 1 || needsTransposing(buffers, rows.dimension, columns.dimension));
}

} // namespace

void Elementwise::applyTo(const Point &point, Span rows, Lanes lanes,
                          VectorFunction function) const {
  int64_t step = rowsAtOnce(*this, rows.dimension, lanes.dimension, lanes.width);
  for (int64_t first = 0; first < rows.count; first += step) {
    Point corner = moved(point, rows.dimension, first);
    Span some{rows.dimension, std::min(step, rows.count - first)};
    auto loaded = llvm::map_to_vector<4>(
        sources, [&](const Buffer &source) { return source.load(corner, some, lanes); });
    Values results;
    for (int64_t row = 0; row < some.count; ++row)
      results.push_back(
          function(llvm::map_to_vector(loaded, [&](const Values &values) { return values[row]; }),
                   moved(corner, rows.dimension, row), lanes));
    destination.store(results, corner, rows.dimension, lanes);
  }
}

void Elementwise::sweep(const Emitter &emitter, const Point &origin, Span rows, Span columns,
                        VectorFunction function, int64_t width, int64_t unroll) const {
  if (destination.layout().runAlong(rows.dimension) > 1)
    std::swap(rows, columns);
  if (isTooNarrow(*this, rows, columns))
    std::swap(rows, columns);

  int64_t height = rowsAtOnce(*this, rows.dimension, columns.dimension, width);
  int64_t stride = width * std::max<int64_t>(1, unroll / height);
  emitter.loop(Chunks::fixed(rows.count, height), [&](const Chunk &band) {
    emitter.loop(Chunks::fixed(columns.count, stride), [&](const Chunk &run) {
      Point corner = moved(moved(origin, rows.dimension, band.start), columns.dimension, run.start);
      for (int64_t first = 0; first < run.size; first += width)
        applyTo(moved(corner, columns.dimension, first), {rows.dimension, band.size},
                {columns.dimension, std::min(width, run.size - first), width}, function);
    });
  });
}

void copyMatrix(const Emitter &emitter, const Buffer &source, const Buffer &destination,
                Extent rows, Extent columns) {
  constexpr int64_t unroll = 4;
  Elementwise{{source}, destination}.sweep(
      emitter, Point(2), {0, rows.fixed()}, {1, columns.fixed()},
      [](ArrayRef<Expr> sources, const Point &, Lanes) { return sources[0]; }, emitter.target.lanes,
      unroll);
}

} // namespace tenon
