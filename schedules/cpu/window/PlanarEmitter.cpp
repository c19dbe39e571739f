#include "schedules/cpu/window/PlanarEmitter.h"

#include "schedules/cpu/window/WindowLoops.h"
#include "schedules/emit/Accumulate.h"
#include "schedules/emit/VectorMath.h"

namespace tenon {
namespace {

/// The input columns, padding included, that the windows of `columns` output columns span.
Index spanOf(const Window &window, const Index &columns) {
  return (columns - 1) * window.strides.back() + window.span();
}

/// The taps along `d` that the windows of `rows` output rows have between them.
int64_t sharedTapsOf(const Window &window, size_t d, int64_t rows) {
  bool isAlongRows = d + 2 == window.extents.size();
  return window.extents[d] + (isAlongRows ? (rows - 1) * window.strides[d] : 0);
}

} // namespace

Shape stagedShapeOf(Operation *op, PlanarTiling tiling, int64_t columns, int64_t lanes) {
  Window window(op);
  Shape shape;
  if (isa<PoolOp>(op))
    shape.push_back(1 + tiling.levels);
  else
    for (size_t d = 0; d + 1 < window.extents.size(); ++d)
      shape.push_back(sharedTapsOf(window, d, tiling.rows));
  // The last vector to be stored or loaded may start at the last element.
  shape.push_back(roundUp(spanOf(window, columns).fixed(), lanes) + lanes);
  return shape;
}

PlanarEmitter::PlanarEmitter(Kernel &kernel, const Buffer &staged, Point origin,
                             PlanarTiling tiling)
    : kernel_(kernel), window_(kernel.op), combiner_(combinerOf(kernel.op)), staged_(staged),
      origin_(std::move(origin)), rows_(tiling.rows), levels_(tiling.levels),
      lanes_(kernel.target.lanes), tileColumns_(tiling.vectors * lanes_),
      identity_(identityOf(kernel.builder, kernel.location, combiner_,
                           kernel.vectorOf(staged.element(), lanes_))) {
  for (size_t d = 0; d + 1 < window_.extents.size(); ++d) {
    corners_.push_back(cornerOf(window_, d, origin_[d + 2]));
    inputRows_.push_back(
        tapsInside(kernel, window_, d, corners_[d], sharedTapsOf(window_, d, rows_)));
  }
}

void PlanarEmitter::emit(const Columns &segment) const {
  Buffer plane = kernel_.arguments[0].fixed(ArrayRef(origin_).take_front(2));
  if (isa<PoolOp>(kernel_.op)) {
    stageRow(staged_.fixed(0, 0), segment, [&](const Index &column, const Index &count) {
      return combineRows(plane, 0, column, count, identities(vectorsIn(count)));
    });
    for (int64_t level = 1; level <= levels_; ++level)
      stageGroups(level, segment);
    forEachTile(segment.count, [&](const Columns &tile) {
      store(poolTile(tile), segment.start + tile.start, tile.count);
    });
    return;
  }
  stageRows(plane, staged_, 0, segment);
  Buffer weights = kernel_.arguments[1].fixed(Point{origin_[1], 0});
  forEachTile(segment.count, [&](const Columns &tile) {
    Values zeros = identities(rows_ * vectorsIn(tile.count));
    store(convolveRows(staged_, weights, 0, tile, zeros), segment.start + tile.start, tile.count);
  });
}

void PlanarEmitter::forEachTile(const Index &count,
                                function_ref<void(const Columns &)> body) const {
  forEachPiece(kernel_, count, tileColumns_, lanes_,
               [&](const Index &start, const Index &size) { body({start, size}); });
}

int64_t PlanarEmitter::vectorsIn(const Index &tileColumns) const {
  return tileColumns.isConstant() ? ceilDiv(tileColumns.fixed(), lanes_) : 1;
}

void PlanarEmitter::forEachVector(const Index &count,
                                  function_ref<void(const Index &)> body) const {
  Index vectors = kernel_.divide(kernel_.max(count, 0) + (lanes_ - 1), lanes_).first;
  kernel_.loop({0, vectors}, [&](const Index &number) { body(number * lanes_); });
}

/// Every store is a whole vector. What one writes past its part, the next part writes again.
void PlanarEmitter::stageRow(const Buffer &stagedRow, const Columns &segment,
                             ColumnSource source) const {
  Index first = cornerOf(window_, corners_.size(), segment.start);
  Index span = spanOf(window_, segment.count), before = 0, inside = span;
  if (first.isConstant() || window_.hasOpenWidth()) {
    before = kernel_.min(kernel_.max(first * -1, 0), span);
    inside = kernel_.max(kernel_.min(window_.input.back() - first, span) - before, 0);
  }
  Lanes whole{0, lanes_, lanes_};
  auto pad = [&](const Index &begin, const Index &end) {
    forEachVector(end - begin,
                  [&](const Index &start) { stagedRow.store(identity_, {start + begin}, whole); });
  };

  pad(0, before);
  forEachTile(inside, [&](const Columns &run) {
    int64_t done = 0;
    for (Expr vector : source(first + before + run.start, run.count)) {
      stagedRow.store(kernel_.keepFirst(vector, run.count - done, identity_),
                      {run.start + before + done}, whole);
      done += lanes_;
    }
  });
  pad(before + kernel_.divide(inside + (lanes_ - 1), lanes_).first * lanes_, span);
}

/// Rows in the padding are neither staged nor read.
void PlanarEmitter::stageRows(const Buffer &input, const Buffer &staged, size_t d,
                              const Columns &segment) const {
  if (d == corners_.size())
    return stageRow(staged, segment, [&](const Index &column, const Index &count) {
      return load(input, column, count);
    });
  kernel_.loop(inputRows_[d], [&](const Index &tap) {
    stageRows(input.fixed(0, corners_[d] + tap * window_.dilations[d]), staged.fixed(0, tap), d + 1,
              segment);
  });
}

Values PlanarEmitter::combineRows(const Buffer &input, size_t d, const Index &column,
                                  const Index &count, Values accumulators) const {
  if (d == corners_.size())
    return combined(std::move(accumulators), load(input, column, count));
  return kernel_.loop(inputRows_[d], accumulators, [&](const Index &tap, Values before) {
    return combineRows(input.fixed(0, corners_[d] + tap * window_.dilations[d]), d + 1, column,
                       count, std::move(before));
  });
}

void PlanarEmitter::stageGroups(int64_t level, const Columns &segment) const {
  Buffer below = staged_.fixed(0, level - 1), groups = staged_.fixed(0, level);
  int64_t dilation = window_.dilations.back(), distance = tapsInGroup(level - 1) * dilation;
  Index count = spanOf(window_, segment.count) - (tapsInGroup(level) - 1) * dilation;
  forEachVector(count, [&](const Index &column) {
    Values group = load(below, column, lanes_);
    for (int64_t member = 1; member < tapRadix; ++member)
      group = combined(group, load(below, column + member * distance, lanes_));
    groups.store(group[0], {column}, {0, lanes_, lanes_});
  });
}

/// Covers the window with as many of the largest groups as fit, and then with ever smaller ones.
Values PlanarEmitter::poolTile(const Columns &tile) const {
  auto withGroup = [&](Values accumulators, int64_t level, const Index &firstTap) {
    return combined(std::move(accumulators), loadTap(staged_.fixed(0, level), tile, firstTap));
  };
  int64_t taps = window_.extents.back(), largest = tapsInGroup(levels_);
  Values accumulators =
      accumulate(kernel_, combiner_, taps / largest, identities(vectorsIn(tile.count)),
                 [&](const Index &group, Values before) {
                   return withGroup(std::move(before), levels_, group * largest);
                 });
  int64_t covered = taps - taps % largest;
  for (int64_t level = levels_ - 1; level >= 0; --level)
    for (; covered + tapsInGroup(level) <= taps; covered += tapsInGroup(level))
      accumulators = withGroup(std::move(accumulators), level, covered);
  return accumulators;
}

Values PlanarEmitter::convolveRows(const Buffer &staged, const Buffer &weights, size_t d,
                                   const Columns &tile, Values accumulators) const {
  if (corners_.empty())
    return convolveRow(staged, weights, tile, accumulators);
  if (d + 1 == corners_.size())
    return convolveSharedRows(staged, weights, tile, std::move(accumulators));
  return kernel_.loop(inputRows_[d], accumulators, [&](const Index &tap, Values before) {
    return convolveRows(staged.fixed(0, tap), weights.fixed(0, tap), d + 1, tile,
                        std::move(before));
  });
}

/// A staged row is loaded once for all the output rows whose windows hold it. There is a loop for
/// each run of staged rows that the same output rows share.
Values PlanarEmitter::convolveSharedRows(const Buffer &staged, const Buffer &weights,
                                         const Columns &tile, Values accumulators) const {
  size_t d = corners_.size() - 1;
  int64_t stride = window_.strides[d], taps = window_.extents[d], vectors = vectorsIn(tile.count);
  // The output rows [firstRow, endRow) hold the staged rows [begin, end).
  int64_t firstRow = 0, endRow = 1, begin = 0;
  while (firstRow < rows_) {
    int64_t firstLeaves = firstRow * stride + taps;
    int64_t nextEnters = endRow < rows_ ? endRow * stride : INT64_MAX;
    int64_t end = std::min(firstLeaves, nextEnters);
    if (firstRow < endRow) {
      auto *sharing = accumulators.begin() + firstRow * vectors;
      Range stagedRows{kernel_.max(inputRows_[d].begin, begin),
                       kernel_.min(inputRows_[d].end, end)};
      Values initial(sharing, sharing + (endRow - firstRow) * vectors);
      Values sums = kernel_.loop(stagedRows, initial, [&](const Index &tap, const Values &before) {
        SmallVector<Buffer, 4> weightRows;
        for (int64_t row = firstRow; row < endRow; ++row)
          weightRows.push_back(weights.fixed(0, tap - row * stride));
        return convolveRow(staged.fixed(0, tap), weightRows, tile, before);
      });
      llvm::copy(sums, sharing);
    }
    firstRow += end == firstLeaves ? 1 : 0;
    endRow += end == nextEnters ? 1 : 0;
    begin = end;
  }
  return accumulators;
}

/// `accumulators` has the vectors of an output row for each of `weightRows`.
Values PlanarEmitter::convolveRow(const Buffer &stagedRow, ArrayRef<Buffer> weightRows,
                                  const Columns &tile, const Values &accumulators) const {
  auto addTap = [&](const Index &tap, Values sums) {
    Values inputs = loadTap(stagedRow, tile, tap);
    Expr *sum = sums.begin();
    for (const Buffer &weights : weightRows) {
      Expr weight = kernel_.splat(weights.load({tap}), lanes_);
      for (Expr x : inputs) {
        *sum = multiplyAdd(x, weight, *sum);
        ++sum;
      }
    }
    return sums;
  };
  int64_t taps = window_.extents.back();
  if (!sumsRowsApart(kernel_.op))
    return kernel_.loop(taps, accumulators, addTap);
  Values zeros = identities(std::ssize(accumulators));
  return combined(accumulators, accumulate(kernel_, Combiner::Sum, taps, zeros, addTap));
}

Values PlanarEmitter::loadTap(const Buffer &stagedRow, const Columns &tile,
                              const Index &tap) const {
  int64_t stride = window_.strides.back();
  // Scratch has room for a whole last vector, which is quicker to load than a part of one.
  Index count =
      stride == 1 || !tile.count.isConstant() ? vectorsIn(tile.count) * lanes_ : tile.count;
  return load(stagedRow, tile.start * stride + tap * window_.dilations.back(), count, stride);
}

void PlanarEmitter::store(const Values &accumulators, const Index &column,
                          const Index &columns) const {
  Epilogue epilogue = kernel_.epilogue();
  int64_t columnAxis = std::ssize(origin_), rowAxis = columnAxis - 1, vectors = vectorsIn(columns);
  for (int64_t number = 0; number < vectors; ++number) {
    Values ofEachRow;
    for (int64_t row = 0; row < rows_; ++row)
      ofEachRow.push_back(accumulators[row * vectors + number]);
    Point point = origin_;
    point.push_back(column + number * lanes_);
    epilogue.store(ofEachRow, point, rowAxis,
                   Lanes::upTo(columnAxis, kernel_.min(columns - number * lanes_, lanes_), lanes_));
  }
}

Values PlanarEmitter::combined(Values accumulators, const Values &terms) const {
  for (auto [accumulator, term] : llvm::zip_equal(accumulators, terms))
    accumulator = vectorCombine(combiner_, term, accumulator);
  return accumulators;
}

/// `count` elements of `row`, `step` apart, as vectors.
Values PlanarEmitter::load(const Buffer &row, const Index &column, const Index &count,
                           int64_t step) const {
  Values vectors;
  for (int64_t done = 0; done < vectorsIn(count) * lanes_; done += lanes_) {
    Lanes lanes = Lanes::upTo(0, kernel_.min(count - done, lanes_), lanes_);
    lanes.step = step;
    vectors.push_back(kernel_.splat(row.load({column + done * step}, lanes), lanes_));
  }
  return vectors;
}

} // namespace tenon
