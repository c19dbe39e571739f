#include "schedules/emit/Buffer.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/RunningRange.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace tenon {
namespace {

Expr zerosOf(const Emitter &emitter, Type element, int64_t width) {
  return Expr::integer(emitter.builder, emitter.location, emitter.vectorOf(element, width), 0);
}

/// `vector`, with each of its first `count` lanes replaced by the scalar that `laneAt` gives.
Expr withLanes(const Emitter &emitter, Value vector, int64_t count,
               function_ref<Expr(int64_t)> laneAt) {
  for (int64_t i = 0; i < count; ++i)
    vector =
        mlir::vector::InsertOp::create(emitter.builder, emitter.location, laneAt(i), vector, i);
  return emitter.expr(vector);
}

/// Lanes [first, first + count) of `vector`, and then zeros, as a vector of `width`.
Expr resized(const Emitter &emitter, Expr vector, int64_t first, int64_t count, int64_t width) {
  if (count == width && width == widthOf(vector))
    return vector;
  auto lanes = llvm::map_to_vector(
      llvm::seq(width), [&](int64_t i) { return i < count ? first + i : widthOf(vector); });
  return emitter.shuffle(vector, vector.like(0), lanes);
}

/// How many rows and lanes make the squares in which `rows` rows are transposed.
int64_t squareFor(int64_t rows) { return std::max<int64_t>(4, llvm::PowerOf2Ceil(rows)); }

/// Transposes each group of `square` lanes across as many `rows`, by rounds of interleaving. No
/// element leaves its group, which every target does cheaply.
Values transposeSquares(const Emitter &emitter, ArrayRef<Expr> rows, int64_t square) {
  if (rows.size() == 1)
    return Values(rows);
  int64_t width = widthOf(rows[0]), run = std::ssize(rows) / 2;
  // Takes runs of lanes from `a` and `b` by turns, from lane `first` of each group on.
  auto interleave = [&](Expr a, Expr b, int64_t first) {
    auto lanes = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      int64_t turn = lane % square / run, source = first + turn / 2 * run + lane % run;
      return turn % 2 * width + lane / square * square + source;
    });
    return emitter.shuffle(a, b, lanes);
  };
  Values upper = transposeSquares(emitter, rows.take_front(run), square);
  Values lower = transposeSquares(emitter, rows.drop_front(run), square);
  Values columns;
  for (auto [a, b] : llvm::zip(upper, lower))
    for (int64_t first : {int64_t{0}, square / 2})
      columns.push_back(interleave(a, b, first));
  return columns;
}

/// Whether vector loads and shuffles fetch `count` elements faster than scalar loads do. A GPU
/// joins the scalar loads of neighbouring work-items by itself.
bool isWorthShuffling(const Target &target, Extent stride, int64_t count) {
  if (stride.isOpen())
    return false;
  int64_t distance = std::abs(stride.fixed());
  return target.device != Device::OpenClGpu && distance <= widestShuffledStride &&
         2 * distance <= count;
}

} // namespace

Buffer::Buffer(const Emitter &emitter, Value pointer, Type element, Layout layout)
    : emitter_(&emitter), pointer_(pointer), element_(element), layout_(std::move(layout)),
      origin_(layout_.dimensions.size()) {}

Buffer Buffer::fixed(int64_t dimension, const Index &index) const {
  Buffer buffer = *this;
  buffer.base_ = base_ + offsetAlong(dimension, index);
  buffer.layout_.dimensions.erase(buffer.layout_.dimensions.begin() + dimension);
  buffer.origin_.erase(buffer.origin_.begin() + dimension);
  return buffer;
}

Buffer Buffer::fixed(ArrayRef<Index> indices) const {
  Buffer buffer = *this;
  for (const Index &index : indices)
    buffer = buffer.fixed(0, index);
  return buffer;
}

Buffer Buffer::from(int64_t dimension, const Index &start) const {
  Buffer buffer = *this;
  buffer.origin_ = moved(origin_, dimension, start);
  return buffer;
}

Buffer Buffer::viewed(Layout layout) const {
  Buffer buffer(*emitter_, pointer_, element_, std::move(layout));
  buffer.base_ = offsetOf(Point(origin_.size()));
  buffer.range_ = range_;
  return buffer;
}

Buffer Buffer::transposed(ArrayRef<int64_t> permutation) const {
  Buffer buffer = *this;
  buffer.layout_ = layout_.transposed(permutation);
  for (auto [origin, from] : llvm::zip(buffer.origin_, permutation))
    origin = origin_[from];
  return buffer;
}

Buffer Buffer::widening(const RunningRange &range) const {
  Buffer buffer = *this;
  buffer.range_ = &range;
  return buffer;
}

Index Buffer::offsetAlong(int64_t dimension, const Index &index) const {
  const Factors &factors = layout_.dimensions[dimension];
  Point digits = emitter_->split(index + origin_[dimension],
                                 llvm::map_to_vector(factors, [](Factor f) { return f.extent; }));
  Index offset;
  for (auto [digit, factor] : llvm::zip(digits, factors))
    offset = offset + digit * factor.stride;
  return offset;
}

Index Buffer::offsetOf(const Point &point) const {
  Index offset = base_;
  for (auto [dimension, index] : llvm::enumerate(point))
    offset = offset + offsetAlong(static_cast<int64_t>(dimension), index);
  return offset;
}

Value Buffer::address(const Index &offset) const {
  auto advance = [&](Value pointer, const Index &elements) -> Value {
    return mlir::LLVM::GEPOp::create(emitter_->builder, emitter_->location, pointer.getType(),
                                     element_, pointer, ValueRange{emitter_->value(elements)});
  };
  // A term at a time, so that LLVM can share and hoist each partial address.
  Value pointer = pointer_;
  for (const Index::Term &term : offset.terms)
    pointer = advance(pointer, Index::of(term.value, term.low, term.high) * term.scale);
  int64_t displacement = offset.constant.fixedPart();
  if (offset.constant.isOpen())
    pointer = advance(pointer, offset.constant - displacement);
  return displacement == 0 ? pointer : advance(pointer, displacement);
}

std::optional<Extent> Buffer::strideAt(const Point &point, Lanes lanes) const {
  const Factors &factors = layout_.dimensions[lanes.dimension];
  if (factors.empty())
    return 0;
  Index first = point[lanes.dimension] + origin_[lanes.dimension];
  if (factors.size() == 1 ||
      (lanes.step == 1 && first.staysInRun(lanes.count, factors.back().extent)))
    return factors.back().stride * lanes.step;
  return std::nullopt;
}

bool Buffer::loadsWhole(Lanes lanes) const {
  const Factors &factors = layout_.dimensions[lanes.dimension];
  return factors.size() == 1 && !lanes.active &&
         isWorthShuffling(emitter_->target, factors[0].stride * lanes.step, lanes.count);
}

Expr Buffer::load(const Point &point) const {
  return emitter_->expr(mlir::LLVM::LoadOp::create(emitter_->builder, emitter_->location, element_,
                                                   address(offsetOf(point)), bytesOf(element_)));
}

void Buffer::store(Expr value, const Point &point) const {
  if (range_)
    range_->widen(value);
  mlir::LLVM::StoreOp::create(emitter_->builder, emitter_->location, value,
                              address(offsetOf(point)), bytesOf(element_));
}

Expr Buffer::loadContiguous(const Index &offset, int64_t count, int64_t width) const {
  invariant(!range_, "a kernel that finds its range keeps no partial results in its result");
  Value run = mlir::LLVM::LoadOp::create(emitter_->builder, emitter_->location,
                                         emitter_->vectorOf(element_, count), address(offset),
                                         bytesOf(element_));
  return resized(*emitter_, emitter_->expr(run), 0, count, width);
}

/// Loads the stretch of memory that the lanes span, and nothing outside it: the last vector
/// overlaps the one before.
Expr Buffer::loadStrided(const Index &offset, int64_t stride, Lanes lanes) const {
  int64_t lowest = std::min<int64_t>(0, (lanes.count - 1) * stride);
  int64_t span = (lanes.count - 1) * std::abs(stride) + 1, size = std::min(lanes.width, span);
  Expr picked = zerosOf(*emitter_, element_, lanes.width);
  for (int64_t done = 0; done < span; done += size) {
    int64_t start = lowest + std::min(done, span - size);
    auto sources = llvm::map_to_vector(llvm::seq(lanes.width), [&](int64_t lane) {
      int64_t position = lane * stride - start;
      return lane < lanes.count && position >= 0 && position < size ? lanes.width + position : lane;
    });
    picked = emitter_->shuffle(picked, loadContiguous(offset + start, size, lanes.width), sources);
  }
  return picked;
}

Expr Buffer::loadMasked(const Point &point, const Lanes &lanes) const {
  const Emitter &emitter = *emitter_;
  Expr zeros = zerosOf(emitter, element_, lanes.width);
  if (strideAt(point, lanes) == 1)
    return emitter.expr(mlir::LLVM::MaskedLoadOp::create(
        emitter.builder, emitter.location, zeros.type(), address(offsetOf(point)),
        emitter.firstLanes(lanes.used(), lanes.width), zeros, bytesOf(element_)));
  Expr loaded = withLanes(emitter, zeros, lanes.count, [&](int64_t i) {
    Index clamped = emitter.min(i, lanes.used() - 1);
    return load(moved(point, lanes.dimension, clamped * lanes.step));
  });
  return emitter.keepFirst(loaded, lanes.used(), zeros);
}

void Buffer::storeMasked(Expr value, const Point &point, const Lanes &lanes) const {
  const Emitter &emitter = *emitter_;
  if (lanes.count > 1 && strideAt(point, lanes) == 1) {
    value = emitter.splat(value, lanes.width);
    if (range_) // every range includes 0, so zeros do not widen it
      range_->widen(emitter.keepFirst(value, lanes.used(), value.like(0)));
    mlir::LLVM::MaskedStoreOp::create(
        emitter.builder, emitter.location, value, address(offsetOf(point)),
        emitter.firstLanes(lanes.used(), lanes.width), bytesOf(element_));
    return;
  }
  for (int64_t i = 0; i < lanes.count; ++i)
    emitter.ifInside(i, lanes.used(), [&] {
      store(emitter.lane(value, i), moved(point, lanes.dimension, i * lanes.step));
    });
}

Expr Buffer::load(const Point &point, Lanes lanes) const {
  const Emitter &emitter = *emitter_;
  std::optional<Extent> stride = strideAt(point, lanes);
  if (stride == 0 || lanes.count == 1)
    return load(point);
  if (lanes.active)
    return loadMasked(point, lanes);
  if (stride == 1)
    return loadContiguous(offsetOf(point), lanes.count, lanes.width);
  if (stride && isWorthShuffling(emitter.target, *stride, lanes.count))
    return loadStrided(offsetOf(point), stride->fixed(), lanes);
  return withLanes(emitter, zerosOf(emitter, element_, lanes.width), lanes.count,
                   [&](int64_t i) { return load(moved(point, lanes.dimension, i * lanes.step)); });
}

void Buffer::store(Expr value, const Point &point, Lanes lanes) const {
  const Emitter &emitter = *emitter_;
  if (lanes.active)
    return storeMasked(value, point, lanes);
  if (lanes.count > 1 && strideAt(point, lanes) == 1)
    return store(resized(emitter, emitter.splat(value, lanes.width), 0, lanes.count, lanes.count),
                 point);
  for (int64_t i = 0; i < lanes.count; ++i)
    store(emitter.lane(value, i), moved(point, lanes.dimension, i * lanes.step));
}

bool Buffer::isAcross(int64_t rows, int64_t lanes) const {
  return layout_.runAlong(rows).highest() > 1 && !layout_.isUniformAlong(lanes);
}

bool Buffer::transposesAt(const Point &point, Span rows, Lanes lanes) const {
  constexpr int64_t cheapShuffleBytes = 16;
  int64_t square = squareFor(rows.count);
  bool isCheap = square == squareFor(1) || square * bytesOf(element_) <= cheapShuffleBytes;
  return rows.count > 1 && lanes.count > 1 && !lanes.active && isCheap &&
         lanes.width % square == 0 && isAcross(rows.dimension, lanes.dimension) &&
         strideAt(point, {rows.dimension, rows.count, square}) == 1;
}

Values Buffer::load(const Point &point, Span rows, Lanes lanes) const {
  Values values;
  if (!transposesAt(point, rows, lanes)) {
    for (int64_t row = 0; row < rows.count; ++row)
      values.push_back(load(moved(point, rows.dimension, row), lanes));
    return values;
  }
  int64_t square = squareFor(rows.count);
  auto columnAt = [&](int64_t lane) {
    if (lane < lanes.count)
      return load(moved(point, lanes.dimension, lane), {rows.dimension, rows.count, square});
    return zerosOf(*emitter_, element_, square);
  };
  for (int64_t first = 0; first < square; ++first) {
    Values columns;
    for (int64_t lane = first; lane < lanes.width; lane += square)
      columns.push_back(columnAt(lane));
    values.push_back(emitter_->join(columns));
  }
  values = transposeSquares(*emitter_, values, square);
  values.truncate(rows.count);
  return values;
}

void Buffer::store(ArrayRef<Expr> values, const Point &point, int64_t rows, Lanes lanes) const {
  int64_t count = std::ssize(values), square = squareFor(count);
  if (!transposesAt(point, {rows, count}, lanes)) {
    for (int64_t row = 0; row < count; ++row)
      store(values[row], moved(point, rows, row), lanes);
    return;
  }
  Values vectors;
  for (int64_t row = 0; row < square; ++row)
    vectors.push_back(emitter_->splat(values[std::min(row, count - 1)], lanes.width));
  vectors = transposeSquares(*emitter_, vectors, square);
  for (int64_t lane = 0; lane < lanes.count; ++lane)
    store(resized(*emitter_, vectors[lane % square], lane / square * square, count, count),
          moved(point, lanes.dimension, lane));
}

void Buffer::prefetch(const Point &point, const Index &distance) const {
  constexpr int read = 0, intoL2 = 2, data = 1;
  mlir::LLVM::Prefetch::create(emitter_->builder, emitter_->location,
                               address(offsetOf(point) + distance), read, intoL2, data);
}

} // namespace tenon
