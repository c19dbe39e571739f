#include "schedules/emit/Epilogue.h"

#include "schedules/emit/ScalarBody.h"

namespace tenon {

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
  int64_t lanes = emitter_->target.lanes;
  for (int64_t first = 0; first < columns; first += lanes) {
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
      emitter_->target.lanes, 4);
}

void Epilogue::prefetch(const Chunk &rows, const Chunk &columns) const {
  for (const Buffer &buffer :
       llvm::concat<const Buffer>(buffers_.sources, ArrayRef(buffers_.destination))) {
    if (buffer.layout().isUniformAlong(0) || buffer.layout().runAlong(1) == 1)
      continue;
    for (int64_t row = 0; row < rows.size; ++row)
      for (int64_t column = 0; column < columns.size; column += 64 / bytesOf(buffer.element()))
        buffer.prefetch({rows.start + row, columns.start + column}, 0);
  }
}

} // namespace tenon
