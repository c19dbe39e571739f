#include "schedules/emit/Epilogue.h"

#include "schedules/emit/ScalarBody.h"
#include "schedules/model/Bytes.h"

namespace tenon {
namespace {

/// Whether to finish a tile in squares of two rows by two vectors. Four vectors are narrowed to
/// bytes by hardly more instructions than one is, unless AVX-512 has one for that.
bool narrowsInSquares(const Target &target, const Elementwise &buffers) {
  auto isPlain = [](const Buffer &buffer) {
    const Factors &columns = buffer.layout().dimensions[1];
    return columns.size() == 1 && isSurelyAtMost(columns[0].stride, 1);
  };
  return target.device == Device::Cpu && target.lanes <= 8 &&
         bytesOf(buffers.destination.element()) == 1 && isPlain(buffers.destination) &&
         llvm::all_of(buffers.sources, isPlain);
}

} // namespace

Epilogue Epilogue::viewed(function_ref<Buffer(const Buffer &)> view) const {
  return {*emitter_,
          *body_,
          {llvm::map_to_vector<4>(buffers_.sources, view), view(buffers_.destination)}};
}

Expr Epilogue::apply(Expr value, ArrayRef<Expr> extras, Lanes lanes) const {
  if (body_->empty())
    return value;
  Values elements{value};
  llvm::append_range(elements, extras);
  return *emitBody(*emitter_, *body_, elements, {.lanes = lanes});
}

void Epilogue::store(ArrayRef<Expr> values, const Point &point, int64_t rows, Lanes lanes) const {
  buffers_.applyTo(point, {rows, std::ssize(values)}, lanes,
                   [&](ArrayRef<Expr> extras, const Point &at, Lanes) {
                     return apply(values[(at[rows] - point[rows]).fixed()], extras, lanes);
                   });
}

void Epilogue::store(const RegisterTile &tile, const Index &row, const Index &column,
                     int64_t columns) const {
  const Emitter &emitter = *emitter_;
  int64_t lanes = emitter.target.lanes, first = 0;
  Lanes pair{1, 2 * lanes, 2 * lanes};
  auto storeSquare = [&](int64_t top, Span rows) {
    Point corner{row + top, column + first};
    Values sums, extras;
    for (int64_t r = top; r < top + rows.count; ++r)
      sums.append({tile.at(r, first / lanes), tile.at(r, first / lanes + 1)});
    for (const Buffer &source : buffers_.sources) {
      Values parts = source.load(corner, rows, pair);
      for (Expr &part : parts)
        part = emitter.splat(part, pair.width);
      extras.push_back(emitter.join(parts));
    }
    int64_t width = rows.count * pair.width;
    Expr all = emitter.splat(apply(emitter.join(sums), extras, {1, width, width}), width);
    for (int64_t r = 0; r < rows.count; ++r) {
      auto own = llvm::to_vector(llvm::seq(r * pair.width, (r + 1) * pair.width));
      buffers_.destination.store(emitter.shuffle(all, all, own), moved(corner, 0, r), pair);
    }
  };
  if (narrowsInSquares(emitter.target, buffers_))
    for (; first + pair.width <= columns; first += pair.width)
      for (int64_t top = 0; top < tile.rows; top += 2)
        storeSquare(top, {0, std::min<int64_t>(2, tile.rows - top)});

  for (; first < columns; first += lanes) {
    Values values;
    for (int64_t r = 0; r < tile.rows; ++r)
      values.push_back(tile.at(r, first / lanes));
    store(values, {row, column + first}, 0, {1, std::min(lanes, columns - first), lanes});
  }
}

void Epilogue::storeFrom(const Buffer &values, const Chunk &rows, const Chunk &columns) const {
  storeFrom(values, {rows.start, columns.start}, rows.size, columns.size);
}

void Epilogue::storeFrom(const Buffer &values, const Point &corner, const Index &rows,
                         const Index &columns) const {
  Elementwise buffers = buffers_;
  buffers.sources.push_back(values.from(0, corner[0] * -1).from(1, corner[1] * -1));
  buffers.sweep(
      *emitter_, corner, {0, rows}, {1, columns},
      [&](ArrayRef<Expr> sources, const Point &, Lanes lanes) {
        return apply(sources.back(), sources.drop_back(), lanes);
      },
      emitter_->target.lanes, /*unroll=*/4);
}

void Epilogue::prefetch(const Chunk &rows, const Chunk &columns) const {
  for (const Buffer &buffer :
       llvm::concat<const Buffer>(buffers_.sources, ArrayRef(buffers_.destination))) {
    if (buffer.layout().isUniformAlong(0) || buffer.layout().runAlong(1) == 1)
      continue;
    int64_t line = cacheLineBytes / bytesOf(buffer.element());
    for (int64_t row = 0; row < rows.size; ++row)
      for (int64_t column = 0; column < columns.size; column += line)
        buffer.prefetch({rows.start + row, columns.start + column}, 0);
  }
}

} // namespace tenon
