// Dense weights of bytes, in the words of a dot product.
#include "passes/lowering/packing/Packers.h"

#include "ir/weights/WeightBounds.h"

namespace tenon {
namespace {

class WordPacker {
public:
  WordPacker(const WeightMatrix &matrix, const DotPacking &packing)
      : matrix_(matrix), packing_(packing), format_(formatOf(packing.dot)),
        stepsInRun_(ceilDiv(packing.run, format_.stepDepth())),
        steps_(matrix.k() / packing.run * stepsInRun_) {}

  std::vector<int8_t> pack() && {
    int64_t columns = matrix_.n() / packing_.groups, width = packing_.width;
    bytes_.reserve(matrix_.batch() * packing_.groups * roundUp(columns, width) * steps_ *
                   format_.stepDepth());
    for (int64_t b = 0; b < matrix_.batch(); ++b)
      for (int64_t group = 0; group < packing_.groups; ++group)
        for (int64_t first = 0; first < columns; first += width)
          addPanel(b, group * columns + first, std::min(width, columns - first));
    if (format_.isBounded) {
      for (int64_t start : starts_)
        append(bytes_, start, ResidualFormat::startBytes);
      llvm::append_range(bytes_, residual_);
    }
    return std::move(bytes_);
  }

private:
  using Bytes = std::vector<int8_t>;

  void addPanel(int64_t b, int64_t firstColumn, int64_t columns) {
    int64_t width = packing_.width, lanes = packing_.lanes, depth = format_.depth;
    std::vector<Bytes> entries(width);
    for (int64_t step = 0; step < steps_; ++step) {
      int64_t inRun = step % stepsInRun_ * format_.stepDepth();
      int64_t k = step / stepsInRun_ * packing_.run + inRun;
      int64_t count = std::min(format_.stepDepth(), packing_.run - inRun);
      int8_t *row = &*bytes_.insert(bytes_.end(), format_.stepDepth() * width, 0);
      for (int64_t n = 0; n < columns; ++n) {
        StepWeights weights{};
        for (int64_t i = 0; i < count; ++i)
          weights[i] = matrix_.byte(b, k + i, firstColumn + n);
        if (format_.isBounded)
          addEntries(entries[n], takeExcess(weights, packing_.dot), step * format_.stepDepth());
        for (int64_t word = 0; word < format_.words; ++word)
          for (int64_t i = 0; i < depth; ++i)
            row[((n / lanes * format_.words + word) * lanes + n % lanes) * depth + i] =
                weights[word * depth + i];
      }
    }
    for (Bytes &column : entries) {
      if (column.empty())
        column.resize(ResidualFormat::entryBytes);
      llvm::append_range(residual_, column);
    }
    starts_.push_back(std::ssize(residual_) / ResidualFormat::entryBytes);
  }

  static void addEntries(Bytes &column, const StepWeights &excess, int64_t firstK) {
    for (int64_t i = 0; i < std::ssize(excess); ++i) {
      if (excess[i] != 0) {
        append(column, 2 * (firstK + i) + !column.empty(), ResidualFormat::placeBytes);
        column.push_back(excess[i]);
      }
    }
  }

  /// Appends the low `count` bytes of `number`.
  static void append(Bytes &bytes, int64_t number, int64_t count) {
    for (int64_t i = 0; i < count; ++i)
      bytes.push_back(static_cast<int8_t>(number >> 8 * i));
  }

  const WeightMatrix &matrix_;
  const DotPacking &packing_;
  DotFormat format_;
  int64_t stepsInRun_, steps_;
  Bytes bytes_, residual_;
  std::vector<int64_t> starts_{0};
};

} // namespace

Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const DotPacking &packing) {
  return flatConstant(graph, WordPacker(matrix, packing).pack());
}

} // namespace tenon
