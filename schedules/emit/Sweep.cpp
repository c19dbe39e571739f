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
bool isTooNarrow(const Elementwise &buffers, const Side &rows, const Side &columns) {
  int64_t widest = columns.count.high().highest();
  return widest < std::min(fewestTransposedRows, rows.count.high().highest()) &&
         (widest == 1 || needsTransposing(buffers, rows.dimension, columns.dimension));
}

} // namespace

void forEachPiece(const Emitter &emitter, const Index &count, int64_t size, int64_t smaller,
                  function_ref<void(const Index &start, const Index &size)> body) {
  if (count.isConstant())
    return emitter.loop(Chunks::fixed(count.fixed(), size),
                        [&](const Chunk &chunk) { body(chunk.start, chunk.size); });
  Index pieces = emitter.divide(count, size).first;
  emitter.loop({0, pieces}, [&](const Index &number) { body(number * size, size); });
  auto [small, left] = emitter.divide(count, smaller);
  if (smaller < size)
    emitter.loop({pieces * (size / smaller), small},
                 [&](const Index &number) { body(number * smaller, smaller); });
  if (!left.isConstant() || left.fixed() > 0)
    emitter.ifInside(0, left, [&] { body(small * smaller, left); });
}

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

void Elementwise::sweep(const Emitter &emitter, const Point &origin, Side rows, Side columns,
                        VectorFunction function, int64_t width, int64_t unroll) const {
  if (destination.layout().runAlong(rows.dimension).highest() > 1)
    std::swap(rows, columns);
  if (isTooNarrow(*this, rows, columns))
    std::swap(rows, columns);

  int64_t height = rowsAtOnce(*this, rows.dimension, columns.dimension, width);
  int64_t stride = width * std::max<int64_t>(1, unroll / height);
  forEachPiece(emitter, rows.count, height, 1, [&](const Index &row, const Index &band) {
    forEachPiece(emitter, columns.count, stride, width, [&](const Index &column, const Index &run) {
      Point corner = moved(moved(origin, rows.dimension, row), columns.dimension, column);
      int64_t vectors = run.isConstant() ? ceilDiv(run.fixed(), width) : 1;
      for (int64_t first = 0; first < vectors * width; first += width)
        applyTo(moved(corner, columns.dimension, first), {rows.dimension, band.fixed()},
                Lanes::upTo(columns.dimension, emitter.min(run - first, width), width), function);
    });
  });
}

void copyMatrix(const Emitter &emitter, const Buffer &source, const Buffer &destination,
                const Index &rows, const Index &columns) {
  constexpr int64_t unroll = 4;
  Elementwise{{source}, destination}.sweep(
      emitter, Point(2), {0, rows}, {1, columns},
      [](ArrayRef<Expr> sources, const Point &, Lanes) { return sources[0]; }, emitter.target.lanes,
      unroll);
}

} // namespace tenon
