// Lays weights out as ir/weights/Packing.h defines.
#include "ir/Attributes.h"
#include "passes/Passes.h"
#include "passes/Rewriting.h"

#include <bit>

namespace tenon {
namespace {

/// A constant [batch, K, N] weight.
class Matrix {
public:
  explicit Matrix(const ConstantView &view)
      : view(view), batchOffsets_(view.offsetsAlong(0)), kOffsets_(view.offsetsAlong(1)),
        nOffsets_(view.offsetsAlong(2)) {}

  int64_t batch() const { return std::ssize(batchOffsets_); }
  int64_t k() const { return std::ssize(kOffsets_); }
  int64_t n() const { return std::ssize(nOffsets_); }
  float operator()(int64_t b, int64_t k, int64_t n) const {
    return view.at<float>(view.layout.offset.fixed() + batchOffsets_[b] + kOffsets_[k] +
                          nOffsets_[n]);
  }

  ConstantView view;

private:
  std::vector<int64_t> batchOffsets_, kOffsets_, nOffsets_;
};

template <typename T>
Value flatConstant(const GraphBuilder &graph, std::vector<T> elements) {
  // An array with nothing in it would have no address.
  elements.resize(std::max<size_t>(elements.size(), 1));
  Type element = std::is_same_v<T, float> ? Type(graph.builder.getF32Type())
                                          : graph.builder.getIntegerType(sizeof(T) * 8);
  auto type = tensorOf({std::ssize(elements)}, element);
  return createConstant(graph.builder, graph.location, type, std::move(elements));
}

/// The bits of a value that float16 holds exactly.
uint16_t halfBits(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t magnitude = std::fabs(value) < 0x1p-14F
                           ? static_cast<uint32_t>(std::fabs(value) * 0x1p24F)
                           : ((bits & 0x7fffffff) - (112U << 23)) >> 13;
  return (bits >> 16 & 0x8000) | magnitude;
}

template <typename Encode>
Value packPanels(const GraphBuilder &graph, const Matrix &matrix, const PanelPacking &packing,
                 Encode encode) {
  int64_t columns = matrix.n() / packing.groups;
  std::vector<decltype(encode(0.0F))> packed(matrix.batch() * packing.groups * matrix.k() *
                                             roundUp(columns, packing.width));
  auto *row = packed.data();
  for (int64_t b = 0; b < matrix.batch(); ++b)
    for (int64_t group = 0; group < packing.groups; ++group)
      for (int64_t first = 0; first < columns; first += packing.width)
        for (int64_t k = 0; k < matrix.k(); ++k, row += packing.width)
          for (int64_t n = 0; n < std::min(packing.width, columns - first); ++n)
            row[n] = encode(matrix(b, k, group * columns + first + n));
  return flatConstant(graph, std::move(packed));
}

Value packData(const GraphBuilder &graph, const Matrix &matrix, const PanelPacking &packing) {
  switch (packing.narrowing.storage) {
  case Storage::Float32:
    return packPanels(graph, matrix, packing, [](float value) { return value; });
  case Storage::Float16:
    return packPanels(graph, matrix, packing, halfBits);
  case Storage::BFloat16:
    return packPanels(graph, matrix, packing, [](float value) {
      return static_cast<uint16_t>(std::bit_cast<uint32_t>(value) >> 16);
    });
  case Storage::Int8:
    return packPanels(graph, matrix, packing, [&](float value) {
      return static_cast<int8_t>(static_cast<int64_t>(value) - packing.narrowing.bias);
    });
  }
  reportBug("a weight has an unknown storage");
}

/// Computes G g G' for each filter g. The interpolation points are 0, 1, -1, then 2, -2 for a tile
/// of 4, and infinity; schedules/cpu/conv/Winograd.cpp has the matching transforms of the data.
Value packData(const GraphBuilder &graph, const Matrix &matrix, const WinogradPacking &packing) {
  using Row = std::array<double, 3>;
  static constexpr Row small[] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
  static constexpr Row large[] = {{1. / 4, 0, 0},
                                  {-1. / 6, -1. / 6, -1. / 6},
                                  {-1. / 6, 1. / 6, -1. / 6},
                                  {1. / 24, 1. / 12, 1. / 6},
                                  {1. / 24, -1. / 12, 1. / 6},
                                  {0, 0, 1}};
  ArrayRef<Row> g = packing.tile == 2 ? ArrayRef(small) : ArrayRef(large);
  int64_t size = std::ssize(g), channels = matrix.k() / 9, width = packing.width;
  std::vector<float> packed(roundUp(matrix.n(), width) * size * size * channels);
  std::vector<Row> half(width); // one row of G g, for each filter of a panel
  for (int64_t first = 0; first < matrix.n(); first += width) {
    float *panel = packed.data() + first * size * size * channels;
    int64_t count = std::min(width, matrix.n() - first);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t n = 0; n < count; ++n)
          for (int64_t x = 0; x < 3; ++x)
            half[n][x] = g[i][0] * matrix(0, x * channels + c, first + n) +
                         g[i][1] * matrix(0, (3 + x) * channels + c, first + n) +
                         g[i][2] * matrix(0, (6 + x) * channels + c, first + n);
        for (int64_t j = 0; j < size; ++j)
          for (int64_t n = 0; n < count; ++n)
            panel[((i * size + j) * channels + c) * width + n] = static_cast<float>(
                half[n][0] * g[j][0] + half[n][1] * g[j][1] + half[n][2] * g[j][2]);
      }
    }
  }
  return flatConstant(graph, std::move(packed));
}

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

Value packBsr(const GraphBuilder &graph, Type type, const Matrix &matrix,
              const BsrPacking &packing) {
  Pattern pattern(matrix.view);
  std::vector<llvm::BitVector> blockRows;
  for (int64_t row = 0; row < ceilDiv(matrix.n(), packing.rows); ++row)
    blockRows.push_back(pattern.blocksOf(row, {packing.rows, packing.columns}));

  std::vector<float> values;
  std::vector<uint32_t> columns;
  std::vector<int32_t> starts;
  std::vector<int64_t> work(ceilDiv(matrix.n(), packing.span));
  for (int64_t section = 0; section < matrix.k(); section += packing.depth) {
    int64_t end = std::min(section + packing.depth, matrix.k());
    for (auto [row, blocks] : llvm::enumerate(blockRows)) {
      int64_t feature = static_cast<int64_t>(row) * packing.rows;
      starts.push_back(static_cast<int32_t>(columns.size()));
      for (int64_t first = roundUp(section, packing.columns); first < end;
           first += packing.columns) {
        if (!blocks[first / packing.columns])
          continue;
        int64_t start = std::min(first, matrix.k() - packing.columns);
        columns.push_back(start);
        for (int64_t k = start; k < start + packing.columns; ++k)
          for (int64_t n = feature; n < feature + packing.rows; ++n)
            values.push_back(k >= first && n < matrix.n() ? matrix(0, k, n) : 0);
      }
      // An empty block row still has its results to store.
      work[feature / packing.span] += 2 + std::ssize(columns) - starts.back();
    }
  }
  starts.push_back(static_cast<int32_t>(columns.size()));
  appendBounds(starts, work, packing.parts);

  values.shrink_to_fit();
  Value packedValues = flatConstant(graph, std::move(values));
  Value packedColumns =
      matrix.k() <= UINT16_MAX
          ? flatConstant(graph, std::vector<uint16_t>(columns.begin(), columns.end()))
          : flatConstant(graph, std::move(columns));
  return BsrOp::create(graph.builder, graph.location, type, packedValues, packedColumns,
                       flatConstant(graph, std::move(starts)),
                       ArrayRef{packing.rows, packing.columns});
}

Value pack(Operation *kernel, const Packing &packing) {
  OpBuilder builder(kernel);
  GraphBuilder graph(builder, kernel->getLoc());
  Type type = kernel->getOperand(1).getType();
  Matrix matrix(unwrap(constantWeight(kernel)));
  if (const auto *bsr = std::get_if<BsrPacking>(&packing))
    return packBsr(graph, type, matrix, *bsr);
  const auto *panels = std::get_if<PanelPacking>(&packing);
  Value data = panels ? packData(graph, matrix, *panels)
                      : packData(graph, matrix, std::get<WinogradPacking>(packing));
  return PackedOp::create(builder, graph.location, type, data);
}

} // namespace

void packWeights(FuncOp function, ShouldStop shouldStop) {
  // Kernels of one kind that ask for the same packing of a weight share it.
  using Format = std::pair<mlir::OperationName, mlir::Attribute>;
  llvm::DenseMap<Value, llvm::SmallDenseMap<Format, Value>> packed;
  for (Fusible kernel : opsOf<Fusible>(function)) {
    std::optional<Packing> packing = choiceOf(kernel).preferences.packing;
    if (!packing)
      continue;
    if (shouldStop())
      return;
    Value weight = kernel->getOperand(1);
    Value &shared = packed[weight][{kernel->getName(), kernel->getAttr(packingAttr)}];
    if (!shared)
      shared = pack(kernel, *packing);
    kernel->setOperand(1, shared);
    if (weight.use_empty()) {
      packed.erase(weight);
      eraseWithOperands(weight.getDefiningOp());
    }
  }
}

} // namespace tenon
