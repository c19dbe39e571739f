// Dense weights of bytes, in the words of a dot product.
#include "passes/lowering/packing/Packers.h"

#include "ir/weights/WeightBounds.h"

#include <bit>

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
      append(starts_);
      append(entries_);
    }
    return std::move(bytes_);
  }

private:
  void addPanel(int64_t b, int64_t firstColumn, int64_t columns) {
    int64_t width = packing_.width, lanes = packing_.lanes, depth = format_.depth;
    std::vector<std::vector<int32_t>> residuals(width / lanes);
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
          addExcess(residuals[n / lanes], clipExcess(weights, packing_.dot), k, n);
        for (int64_t word = 0; word < format_.words; ++word)
          for (int64_t i = 0; i < depth; ++i)
            row[((n / lanes * format_.words + word) * lanes + n % lanes) * depth + i] =
                weights[word * depth + i];
      }
    }
    for (const std::vector<int32_t> &residual : residuals) {
      llvm::append_range(entries_, residual);
      starts_.push_back(static_cast<int32_t>(entries_.size() / 2));
    }
  }

  /// An entry is multiplied by `Dot::Maddubs` too, so an excess may take several.
  void addExcess(std::vector<int32_t> &residual, StepWeights excess, int64_t k,
                 int64_t column) const {
    while (std::bit_cast<int64_t>(excess) != 0) {
      StepWeights left = clipExcess(excess, Dot::Maddubs);
      auto words = std::bit_cast<std::array<int32_t, 2>>(std::exchange(excess, left));
      for (int64_t word = 0; word < format_.words; ++word) {
        int64_t place = (k + word * format_.depth) * packing_.lanes + column % packing_.lanes;
        if (words[word] != 0)
          residual.insert(residual.end(), {static_cast<int32_t>(place), words[word]});
      }
    }
  }

  void append(ArrayRef<int32_t> numbers) {
    const auto *first = reinterpret_cast<const int8_t *>(numbers.data());
    bytes_.insert(bytes_.end(), first, first + numbers.size() * sizeof(int32_t));
  }

  const WeightMatrix &matrix_;
  const DotPacking &packing_;
  DotFormat format_;
  int64_t stepsInRun_, steps_;
  std::vector<int8_t> bytes_;
  std::vector<int32_t> starts_{0}, entries_;
};

} // namespace

Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const DotPacking &packing) {
  return flatConstant(graph, WordPacker(matrix, packing).pack());
}

} // namespace tenon
