// The last step of a kernel: its fused elementwise work, and the store.
#pragma once

#include "schedules/emit/RegisterTile.h"
#include "schedules/emit/Sweep.h"

namespace tenon {

class Epilogue {
public:
  /// `body` may be empty. The sources of `buffers` are its extras.
  Epilogue(const Emitter &emitter, Region &body, Elementwise buffers)
      : emitter_(&emitter), body_(&body), buffers_(std::move(buffers)) {}

  /// With the result and every extra seen through `view`.
  Epilogue viewed(function_ref<Buffer(const Buffer &)> view) const;

  /// Finishes one vector for each of some positions along `rows`.
  void store(ArrayRef<Expr> values, const Point &point, int64_t rows, Lanes lanes) const;

  /// Finishes a tile of a matrix, of which only the first `columns` count.
  void store(const RegisterTile &tile, const Index &row, const Index &column,
             int64_t columns) const;

  /// Finishes the part of a matrix at `row` and `column` from the corner of `values`.
  void storeFrom(const Buffer &values, const Chunk &rows, const Chunk &columns) const;
  /// The same for a part whose size may be known only at run time.
  void storeFrom(const Buffer &values, const Point &corner, const Index &rows,
                 const Index &columns) const;

  /// Starts to fetch what finishing a tile of a matrix will read and write.
  void prefetch(const Chunk &rows, const Chunk &columns) const;

private:
  Expr apply(Expr value, ArrayRef<Expr> extras, Lanes lanes) const;

  const Emitter *emitter_;
  Region *body_;
  Elementwise buffers_;
};

} // namespace tenon
