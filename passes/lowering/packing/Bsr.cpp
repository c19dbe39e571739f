// Block-sparse weights.
#include "passes/lowering/packing/Packers.h"

#include "ir/target/Dots.h"
#include "ir/weights/Sparsity.h"
#include "ir/weights/WeightBounds.h"

namespace tenon {
namespace {

/// Appends `parts` + 1 bounds that divide the spans into ranges of about equal `work`. A span goes
/// to the range in which its middle falls.
void appendBounds(std::vector<int32_t> &starts, ArrayRef<int64_t> work, int64_t parts) {
  int64_t total = llvm::sum_of(work), done = 0;
  int32_t span = 0;
  for (int64_t part = 0; part <= parts; ++part) {
    while (span < std::ssize(work) && (2 * done + work[span]) * parts <= 2 * total * part)
      done += work[span++];
    starts.push_back(span);
  }
}

/// The arrays of a `tenon.bsr`, with values of type `T`.
template <typename T>
class BsrBuilder {
public:
  BsrBuilder(const WeightMatrix &matrix, const BsrPacking &packing)
      : matrix_(matrix), packing_(packing) {}

  Value build(const GraphBuilder &graph, Type type) && {
    Pattern pattern(matrix_.view);
    std::vector<llvm::BitVector> blockRows;
    for (int64_t row = 0; row < ceilDiv(matrix_.n(), packing_.rows); ++row)
      blockRows.push_back(pattern.blocksOf(row, {packing_.rows, packing_.columns}));

    std::vector<int32_t> starts{0};
    std::vector<int64_t> work(ceilDiv(matrix_.n(), packing_.span));
    for (int64_t section = 0; section < matrix_.k(); section += packing_.depth) {
      int64_t end = std::min(section + packing_.depth, matrix_.k());
      for (auto [row, blocks] : llvm::enumerate(blockRows)) {
        std::vector<int64_t> stored;
        for (int64_t k = roundUp(section, packing_.columns); k < end; k += packing_.columns)
          if (blocks[k / packing_.columns])
            stored.push_back(k);
        int64_t feature = static_cast<int64_t>(row) * packing_.rows;
        int64_t count =
            packing_.dot == Dot::None ? addBlocks(feature, stored) : addGroups(feature, stored);
        starts.push_back(static_cast<int32_t>(starts.back() + count));
        // An empty block row still has its results to store.
        work[feature / packing_.span] += 2 + count;
      }
    }
    appendBounds(starts, work, packing_.parts);

    values_.shrink_to_fit();
    Value values = flatConstant(graph, std::move(values_));
    Value columns =
        matrix_.k() <= UINT16_MAX
            ? flatConstant(graph, std::vector<uint16_t>(columns_.begin(), columns_.end()))
            : flatConstant(graph, std::move(columns_));
    return BsrOp::create(graph.builder, graph.location, type, values, columns,
                         flatConstant(graph, std::move(starts)),
                         ArrayRef{packing_.rows, packing_.columns});
  }

private:
  T at(int64_t k, int64_t n) const {
    return static_cast<T>(n < matrix_.n() ? matrix_(0, k, n) : 0);
  }

  /// Adds the blocks of one row that start at the ks in `stored`, and gives their count.
  int64_t addBlocks(int64_t feature, ArrayRef<int64_t> stored) {
    for (int64_t first : stored) {
      int64_t start = std::min(first, matrix_.k() - packing_.columns);
      columns_.push_back(start);
      for (int64_t k = start; k < start + packing_.columns; ++k)
        for (int64_t n = feature; n < feature + packing_.rows; ++n)
          values_.push_back(k >= first ? at(k, n) : 0);
    }
    return std::ssize(stored);
  }

  /// Adds their columns in groups, whose count it gives.
  int64_t addGroups(int64_t feature, ArrayRef<int64_t> blocks) {
    std::vector<int64_t> stored;
    for (int64_t first : blocks)
      llvm::append_range(stored, llvm::seq(first, std::min(first + packing_.columns, matrix_.k())));
    DotFormat format = formatOf(packing_.dot);
    if (format.isBounded)
      stored = inBoundedPairs(feature, std::move(stored));
    stored.resize(roundUp(std::ssize(stored), format.depth), gap);
    for (ArrayRef<int64_t> left = stored; !left.empty(); left = left.drop_front(format.depth)) {
      ArrayRef<int64_t> group = left.take_front(format.depth);
      for (int64_t k : group)
        columns_.push_back(k == gap ? group.front() : k);
      for (int64_t n = feature; n < feature + packing_.rows; ++n)
        for (int64_t k : group)
          values_.push_back(k == gap ? 0 : at(k, n));
    }
    return std::ssize(stored) / format.depth;
  }

  /// Any two columns can share a 16-bit sum, so each gets a partner with which that cannot
  /// overflow, or else a gap.
  std::vector<int64_t> inBoundedPairs(int64_t feature, std::vector<int64_t> left) const {
    constexpr int64_t mostTried = 16;
    std::vector<int64_t> paired;
    for (auto next = left.begin(); next != left.end();) {
      int64_t first = *next++;
      auto last = next + std::min<int64_t>(mostTried, left.end() - next);
      auto partner = std::find_if(next, last, [&](int64_t second) {
        return llvm::all_of(llvm::seq(feature, feature + packing_.rows), [&](int64_t n) {
          return std::abs(at(first, n) + at(second, n)) <= largestBoundedSum;
        });
      });
      paired.insert(paired.end(), {first, partner == last ? gap : *partner});
      if (partner != last)
        std::iter_swap(next++, partner);
    }
    return paired;
  }

  /// In place of a k: a column of zeros.
  static constexpr int64_t gap = -1;

  const WeightMatrix &matrix_;
  const BsrPacking &packing_;
  std::vector<T> values_;
  std::vector<uint32_t> columns_;
};

} // namespace

Value packBsr(const GraphBuilder &graph, Type type, const WeightMatrix &matrix,
              const BsrPacking &packing) {
  if (matrix.view.elementBytes == sizeof(float))
    return BsrBuilder<float>(matrix, packing).build(graph, type);
  if (packing.dot == Dot::Int16)
    return BsrBuilder<int16_t>(matrix, packing).build(graph, type);
  if (packing.dot == Dot::Int32)
    return BsrBuilder<int32_t>(matrix, packing).build(graph, type);
  return BsrBuilder<int8_t>(matrix, packing).build(graph, type);
}

} // namespace tenon
