// Dense weights of bytes, in the words of a dot product.
#include "passes/lowering/packing/Packers.h"

#include "passes/lowering/packing/WordPairs.h"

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
      llvm::append_range(bytes_, order_);
      for (int64_t start : starts_)
        append(bytes_, start, ResidualFormat::startBytes);
      llvm::append_range(bytes_, residual_);
    }
    return std::move(bytes_);
  }

private:
  using Bytes = std::vector<int8_t>;

  /// One run of K of some columns of a matrix.
  struct Run {
    int64_t b, firstK, firstColumn, columns;
  };

  /// The weights of `column` in some `words` of `run`.
  StepWeights weightsOf(const Run &run, ArrayRef<int64_t> words, int64_t column) const {
    StepWeights weights{};
    for (auto [which, word] : llvm::enumerate(words)) {
      int64_t first = word * format_.depth;
      for (int64_t i = 0; i < std::min(format_.depth, packing_.run - first); ++i)
        weights[which * format_.depth + i] =
            matrix_.byte(run.b, run.firstK + first + i, run.firstColumn + column);
    }
    return weights;
  }

  /// The words of `run`, in the order in which its steps take them.
  std::vector<int64_t> chooseOrder(const Run &run) {
    int64_t words = stepsInRun_ * format_.words;
    if (packing_.dot != Dot::MaddubsTwice)
      return {llvm::seq(words).begin(), llvm::seq(words).end()};
    std::vector<int64_t> order = pairWords(words, run.columns, [&](int64_t word, int64_t column) {
      return weightsOf(run, word, column);
    });
    for (int64_t word : order)
      append(order_, word * format_.depth, ResidualFormat::orderBytes);
    return order;
  }

  /// Adds to the residual of each column what it takes out of the weights.
  void addStep(const Run &run, ArrayRef<int64_t> words, std::vector<Bytes> &entries) {
    int64_t lanes = packing_.lanes, depth = format_.depth;
    int64_t firstWord = run.firstK / packing_.run * stepsInRun_ * format_.words;
    int8_t *row = &*bytes_.insert(bytes_.end(), format_.stepDepth() * packing_.width, 0);
    for (int64_t n = 0; n < run.columns; ++n) {
      StepWeights weights = weightsOf(run, words, n);
      StepWeights excess = format_.isBounded ? takeExcess(weights, packing_.dot) : StepWeights{};
      for (int64_t which = 0; which < format_.words; ++which) {
        for (int64_t i = 0; i < depth; ++i) {
          row[((n / lanes * format_.words + which) * lanes + n % lanes) * depth + i] =
              weights[which * depth + i];
          if (int8_t taken = excess[which * depth + i])
            addEntry(entries[n], (firstWord + words[which]) * depth + i, taken);
        }
      }
    }
  }

  void addPanel(int64_t b, int64_t firstColumn, int64_t columns) {
    std::vector<Bytes> entries(packing_.width);
    for (int64_t k = 0; k < matrix_.k(); k += packing_.run) {
      Run run{b, k, firstColumn, columns};
      std::vector<int64_t> order = chooseOrder(run);
      for (int64_t step = 0; step < stepsInRun_; ++step)
        addStep(run, ArrayRef(order).slice(step * format_.words, format_.words), entries);
    }
    for (Bytes &column : entries) {
      if (column.empty())
        column.resize(ResidualFormat::entryBytes);
      llvm::append_range(residual_, column);
    }
    starts_.push_back(std::ssize(residual_) / ResidualFormat::entryBytes);
  }

  static void addEntry(Bytes &column, int64_t k, int8_t weight) {
    append(column, 2 * k + !column.empty(), ResidualFormat::placeBytes);
    column.push_back(weight);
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
  Bytes bytes_, order_, residual_;
  std::vector<int64_t> starts_{0};
};

} // namespace

Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const DotPacking &packing) {
  return flatConstant(graph, WordPacker(matrix, packing).pack());
}

} // namespace tenon
