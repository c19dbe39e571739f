#include "schedules/cpu/integer/Residual.h"

#include "ir/weights/WeightBounds.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/model/Costs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

constexpr int64_t wordBytes = 4;

/// The rows that are transposed together.
constexpr int64_t square = 4;

/// That an entry needs beside the sums.
constexpr int64_t otherRegisters = 4;

/// Of one run of K, with the zeros that fill it up to whole steps.
int64_t wordsInRun(const GemmProblem &problem) {
  return roundUp(problem.words.run.fixed(), problem.depth()) / wordBytes;
}

int64_t wordsOf(const GemmProblem &problem) {
  return problem.k.fixed() * problem.depth() / wordBytes;
}

/// On average, with the one that an empty column gets.
double entriesInColumn(const GemmProblem &problem) {
  double excess = problem.words.excess * real(wordsOf(problem));
  return excess + std::exp(-excess);
}

/// [`count`, the rows of a block], with room for the last vector and the last square to be whole.
Buffer scratchAlongRows(Kernel &kernel, const GemmPlan &plan, int64_t count) {
  int64_t rows = std::min(plan.mostRowsInBlock(), plan.problem.m.highest());
  return kernel.scratch(Layout::plain({count, offCacheSets(rows)}), kernel.builder.getI32Type());
}

/// Of a packed weight: a convolution's images share those of its groups.
Extent matricesOf(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return conv ? Extent(static_cast<int64_t>(conv.getGroups()))
              : GemmShape::of(cast<MatmulOp>(op)).batch;
}

Extent panelsOf(const Kernel &kernel, const GemmPlan &plan) {
  return matricesOf(kernel.op) * plan.panels.count();
}

/// The bytes of all the panels, after which a packed weight has the order of its words.
Extent denseBytesOf(const Kernel &kernel, const GemmPlan &plan) {
  return panelsOf(kernel, plan) * wordsOf(plan.problem) * wordBytes * plan.width;
}

/// Of one panel.
int64_t orderBytesOf(const GemmProblem &problem) {
  return problem.words.dot == Dot::MaddubsTwice ? wordsOf(problem) * ResidualFormat::orderBytes : 0;
}

/// The unsigned number of `bytes` at `offset` of a `packed` weight.
Expr numberAt(const Kernel &kernel, const Buffer &packed, const Index &offset, int64_t bytes) {
  Buffer memory = packed.viewed(Layout::plain({largestSize})).from(0, offset);
  return extend(loadWord(kernel, memory, bytes), kernel.builder.getI64Type(), /*isUnsigned=*/true);
}

} // namespace

Index offsetOfWord(const Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Index &panel, const Index &k, int64_t word) {
  Index steps = (operands.packedMatrix * plan.panels.count() + panel) * plan.problem.k + k;
  Index offset = (steps * 2 + word) * ResidualFormat::orderBytes + denseBytesOf(kernel, plan);
  return Index::of(numberAt(kernel, operands.b, offset, ResidualFormat::orderBytes), 0,
                   ResidualFormat::deepest);
}

Residual::Residual(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Range &rowTiles)
    : kernel_(kernel), plan_(plan), operands_(operands),
      firstRow_(Index::of(kernel.value(kernel.startOf(plan.rowTiles, rowTiles.begin)), 0,
                          plan.problem.m)),
      words_(scratchAlongRows(kernel, plan, wordsOf(plan.problem))),
      sums_(scratchAlongRows(kernel, plan, plan.width)) {
  transposeA(Index::of(kernel.value(kernel.startOf(plan.rowTiles, rowTiles.end) - firstRow_), 0,
                       plan.mostRowsInBlock()));
}

void Residual::transposeA(const Index &rows) const {
  const GemmWords &k = plan_.problem.words;
  constexpr int64_t together = 2 * square; // so that a line of the copy is fetched half as often
  int64_t lanes = kernel_.target.lanes;
  kernel_.loop({0, kernel_.divide(rows + (together - 1), together).first}, [&](const Index &group) {
    // The last row stands in for any past it.
    auto sources = llvm::map_to_vector<together>(llvm::seq(together), [&](int64_t row) {
      Expr held = kernel_.value(firstRow_ + kernel_.min(group * together + row, rows - 1));
      return operands_.a.fixed(0, Index::of(held, 0, plan_.problem.m - 1));
    });
    kernel_.loop(k.runs, [&](const Index &run) {
      kernel_.loop(Chunks::fixed(ceilDiv(k.run, wordBytes), lanes), [&](const Chunk &words) {
        auto load = [&](const Buffer &row) {
          Buffer bytes = row.fixed(0, run * k.run).viewed(Layout::plain({largestSize}));
          Lanes used{0, words.size * wordBytes, lanes * wordBytes};
          return reinterpret(bytes.load({words.start * wordBytes}, used), words_.element());
        };
        Index word = run * wordsInRun(plan_.problem) + words.start;
        for (int64_t first = 0; first < together; first += square)
          words_.store(Values(llvm::map_range(ArrayRef(sources).slice(first, square), load)),
                       {word, group * together + first}, 1, {0, words.size, lanes});
      });
    });
  });
}

void Residual::multiply(const Index &number) const {
  constexpr int64_t mostOpenVectors = 8; // with code for each count up to that
  const Target &target = kernel_.target;
  Extent rows = minimum(plan_.rowTilesInBlock() * plan_.rowTiles.largest(), plan_.problem.m);
  Chunks vectors =
      Chunks::even(ceilDiv(rows, target.lanes),
                   rows.isOpen() ? mostOpenVectors : target.registers - otherRegisters);

  Extent panels = panelsOf(kernel_, plan_);
  Extent starts = denseBytesOf(kernel_, plan_) + panels * orderBytesOf(plan_.problem);
  auto startOf = [&](const Index &panel) {
    Index offset = panel * ResidualFormat::startBytes + starts;
    return Index::of(numberAt(kernel_, operands_.b, offset, ResidualFormat::startBytes), 0,
                     INT32_MAX);
  };
  Index panel = operands_.packedMatrix * plan_.panels.count() + number;
  Range entries{startOf(panel), startOf(panel + 1)};
  kernel_.loop(vectors, [&](const Chunk &some) {
    multiplyRows(some, entries, starts + (panels + 1) * ResidualFormat::startBytes);
  });
}

/// `offset` is that of entry 0 in the packed weight.
void Residual::multiplyRows(const Chunk &vectors, const Range &entries, Extent offset) const {
  int64_t lanes = kernel_.target.lanes;
  auto inLanes = [&](Expr number) {
    return kernel_.splat(number.to<mlir::arith::TruncIOp>(sums_.element()), lanes);
  };
  // The loop carries the sums, and then their column.
  auto addEntry = [&](const Index &entry, Values carried) {
    Index at = entry * ResidualFormat::entryBytes + offset;
    Expr place = numberAt(kernel_, operands_.b, at, ResidualFormat::placeBytes), k = place >> 1;
    Expr weight = numberAt(kernel_, operands_.b, at + ResidualFormat::placeBytes, 1);
    Expr b = inLanes(weight << (k & (wordBytes - 1)) * 8), kept = inLanes(-(place & 1));
    carried.back() = carried.back() + 1 - (place & 1);
    Buffer a = words_.fixed(0, Index::of(k >> llvm::Log2_64(wordBytes), 0, words_.extent(0) - 1));
    Buffer sums = sums_.fixed(0, Index::of(carried.back(), 0, plan_.width - 1));
    for (int64_t i = 0; i < vectors.size; ++i) {
      Point row{(vectors.start + i) * lanes};
      carried[i] =
          addDot(kernel_, Dot::Maddubs, a.load(row, {0, lanes, lanes}), b, carried[i] & kept);
      sums.store(carried[i], row, {0, lanes, lanes});
    }
    return carried;
  };
  Values initial(vectors.size, kernel_.zeros(sums_.element()));
  initial.push_back(kernel_.value(-1));
  kernel_.loop(entries, initial, addEntry);
}

void Residual::addTo(RegisterTile &tile, const Chunk &rows) const {
  int64_t lanes = kernel_.target.lanes;
  for (int64_t vector = 0; vector < tile.vectors; ++vector) {
    for (int64_t first = 0; first < tile.rows; first += square) {
      Values sums = sums_.load({vector * lanes, rows.start - firstRow_ + first}, {1, square},
                               {0, lanes, lanes});
      for (int64_t row = first; row < std::min(first + square, tile.rows); ++row)
        tile.accumulators[row * tile.vectors + vector] = tile.at(row, vector) + sums[row - first];
    }
  }
}

bool Residual::isAffordable(const GemmProblem &problem) {
  constexpr double mostShare = 0.1, negligibleBytes = 4096;
  int64_t depth = wordsOf(problem) * wordBytes;
  constexpr double usualWidth = 16;
  double ofColumn = entriesInColumn(problem) * ResidualFormat::entryBytes +
                    real(orderBytesOf(problem)) / usualWidth;
  bool isSmall =
      ofColumn <= mostShare * real(depth) || ofColumn * real(problem.n) <= negligibleBytes;
  return isSmall && depth <= ResidualFormat::deepest;
}

double Residual::cyclesOf(const Target &target, const GemmPlan &plan) {
  // For a vector of rows: to transpose a word of A, to take an entry, and to add a column's sums.
  constexpr double transposing = 3, multiplying = 1.4, adding = 2;
  constexpr double decoding = 4; // an entry
  const GemmProblem &problem = plan.problem;
  int64_t height = plan.rowTiles.largest(), words = wordsOf(problem);
  int64_t rows = std::min(plan.rowTilesInBlock().fixed() * height, problem.m.fixed());
  int64_t vectors = ceilDiv(rows, target.lanes);
  auto stall = [&](int64_t count) {
    int64_t bytes = rows * count * wordBytes;
    return bytes > target.l2Bytes / 4 ? 2 : bytes > target.l1Bytes / 2 ? 1.3 : 1;
  };
  double ofEntry = real(vectors) * multiplying * stall(words) +
                   real(ceilDiv(vectors, target.registers - otherRegisters)) * decoding;
  double squares = real(vectors * roundUp(height, square)) / real(height);
  double ofColumn = entriesInColumn(problem) * ofEntry + squares * adding * stall(plan.width);
  return real(plan.rowBlocks) *
         (real(plan.columnBlocks * vectors * words) * transposing * stall(words) +
          real(problem.n) * ofColumn);
}

} // namespace tenon
