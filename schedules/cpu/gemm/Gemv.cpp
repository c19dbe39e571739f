// A matrix by a vector (GEMV): a matmul whose result has one row or one column, and whose matrix is
// not a packed weight. Each element of the matrix is used once, so the loops follow its memory.
//
// Where that runs along K, each result is a dot product:
//   for group of rows of this task:  for vector of K:  accumulators[row] += matrix * x
// Otherwise the results are a sum of scaled columns:
//   for group of k:  for vector of this task's results:  sums += matrix[k...] * x[k...]
#include "schedules/GemmShape.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

/// A smaller matrix stays in cache, where `tiled` reads it well enough in any order.
constexpr int64_t fewestElements = 1 << 15;

/// The results that are computed at once. Their sums stay in L1.
constexpr int64_t stretch = 2048;

template <typename T>
struct GemvKnobs {
  T streams; ///< rows or columns of the matrix that are read side by side
  T tasks;   ///< for each matrix of the batch; with open sizes, the most

  void forEach(auto &&knob) {
    knob("streams", streams);
    knob("tiles", tasks);
  }
};

/// `batch` products of a [length, k] matrix by a vector of k.
struct GemvShape {
  explicit GemvShape(Operation *matmul) {
    GemmShape gemm = GemmShape::of(cast<MatmulOp>(matmul));
    isRow = gemm.m == 1;
    batch = gemm.batch;
    length = isRow ? gemm.n : gemm.m;
    k = gemm.k;
  }

  bool isRow; ///< whether the result is one row, and the matrix is B transposed
  Extent batch, length, k;
};

/// Computes some of one product's results into `sums`, which is [1, results].
class GemvLoops {
public:
  GemvLoops(const Kernel &kernel, Buffer matrix, Buffer x, Buffer sums, int64_t streams)
      : kernel_(kernel), matrix_(std::move(matrix)), x_(std::move(x)), sums_(std::move(sums)),
        multiplyAdd_(MultiplyAdd::of(x_.element(), kernel.target)), lanes_(multiplyAdd_.lanes),
        k_(x_.extent(0)), streams_(streams) {}

  void emit(const Panel &results) const {
    if (matrix_.layout().innerDimension() == 0)
      emitScaledColumns(results);
    else
      emitDotProducts(results);
  }

private:
  void emitDotProducts(const Panel &results) const {
    forEachPiece(kernel_, results.size, streams_, 1, [&](const Index &first, const Index &rows) {
      Buffer group = matrix_.from(0, results.start + first);
      Values accumulators =
          kernel_.loop({k_ / lanes_, ceilDiv(k_, lanes_)}, dotWholeVectors(group, rows.fixed()),
                       [&](const Index &last, Values carried) {
                         return addProducts(group, last * lanes_, k_ % lanes_, std::move(carried));
                       });
      for (int64_t row = 0; row < rows.fixed(); ++row)
        sums_.store(kernel_.lane(kernel_.acrossLanes(Combiner::Sum, accumulators[row]), 0),
                    {0, first + row});
    });
  }

  Values dotWholeVectors(const Buffer &group, int64_t rows) const {
    auto addVectors = [&](const Range &vectors, const Values &accumulators) {
      return kernel_.loop(vectors, accumulators, [&](const Index &vector, Values carried) {
        return addProducts(group, vector * lanes_, lanes_, std::move(carried));
      });
    };
    Extent count = k_ / lanes_;
    bool isFloat = isa<mlir::FloatType>(multiplyAdd_.accumulator);
    return blockedSum(kernel_, count,
                      isFloat ? SumBlocking{count, longestGemmSum} : SumBlocking::none(),
                      Values(rows, kernel_.zeros(multiplyAdd_.accumulator)), addVectors);
  }

  /// Adds to each row's accumulator its products at `count` positions from `k` on.
  Values addProducts(const Buffer &group, const Index &k, const Index &count,
                     Values accumulators) const {
    auto load = [&](const Buffer &line) {
      Expr vector = kernel_.splat(line.load({k}, Lanes::upTo(0, count, lanes_)), lanes_);
      return kernel_.keepFirst(vector, count, vector.like(0));
    };
    Expr x = load(x_);
    for (int64_t row = 0; row < std::ssize(accumulators); ++row)
      accumulators[row] = multiplyAdd_.emit(load(group.fixed(0, row)), x, accumulators[row]);
    return accumulators;
  }

  void emitScaledColumns(const Panel &results) const {
    Expr zeros = kernel_.zeros(multiplyAdd_.accumulator);
    Lanes whole{1, lanes_, lanes_};
    forEachPiece(kernel_, results.size, lanes_, lanes_,
                 [&](const Index &at, const Index &) { sums_.store(zeros, {0, at}, whole); });

    forEachPiece(kernel_, k_, streams_, 1, [&](const Index &k, const Index &count) {
      Values scales;
      for (int64_t i = 0; i < count.fixed(); ++i)
        scales.push_back(kernel_.splat(x_.load({k + i}), lanes_));
      forEachPiece(kernel_, results.size, lanes_, lanes_, [&](const Index &at, const Index &size) {
        Expr sum = zeros;
        for (int64_t i = 0; i < count.fixed(); ++i) {
          Expr column = matrix_.load({results.start + at, k + i}, Lanes::upTo(0, size, lanes_));
          sum = multiplyAdd_.emit(kernel_.splat(column, lanes_), scales[i], sum);
        }
        sums_.store(sums_.load({0, at}, whole) + sum, {0, at}, whole);
      });
    });
  }

  const Kernel &kernel_;
  Buffer matrix_, x_, sums_;
  MultiplyAdd multiplyAdd_;
  int64_t lanes_;
  Extent k_;
  int64_t streams_;
};

class Gemv : public TypedAlgorithm<GemvKnobs, Kernel> {
  StringRef name() const override { return "gemv"; }

  bool applies(Workload workload) const override {
    auto matmul = dyn_cast<MatmulOp>(workload.op);
    if (!matmul)
      return false;
    GemmShape shape = GemmShape::of(matmul);
    bool hasVector = shape.n == 1 || (shape.m == 1 && !constantWeight(matmul));
    Extent elements = shape.m * shape.k * shape.n;
    return hasVector && (elements.isOpen() || elements >= fewestElements);
  }

  Space space(Workload workload) const override {
    return {.streams = {1, 2, 4, 8},
            .tasks = countsUpTo(ceilDiv(GemvShape(workload.op).length, workload.target.lanes))};
  }

  static int64_t wantedTasks(Workload workload) {
    int64_t wanted = tasksFor(workload.target, cyclesOf(workload));
    GemvShape shape(workload.op);
    // Pieces of rows that are shorter than this are read much more slowly.
    int64_t most = shape.isRow
                       ? maximum(workload.target.threads, ceilDiv(shape.length, stretch)).fixed()
                       : wanted;
    return std::min(ceilDiv(wanted, shape.batch.fixed()), most);
  }

  Knobs defaultKnobs(Workload workload) const override {
    Space all = space(workload);
    Knobs knobs{.streams = all.streams.back(), .tasks = all.tasks.back()};
    if (GemvShape shape(workload.op); isFixed({shape.batch, shape.length, shape.k}))
      knobs.tasks = std::min(knobs.tasks, wantedTasks(workload));
    while (knobs.streams > 1 && estimate(workload, knobs).registers > workload.target.registers)
      knobs.streams /= 2;
    return knobs;
  }

  static MultiplyAdd multiplyAddOf(Workload workload) {
    return MultiplyAdd::of(elementOf(workload.op->getOperand(0)), workload.target);
  }

  /// One multiply-add for each vector of the matrix.
  static double cyclesOf(Workload workload) {
    GemvShape shape(workload.op);
    return real(shape.batch * ceilDiv(shape.length * shape.k, workload.target.lanes)) *
           multiplyAddOf(workload).cycles;
  }

  Estimate estimate(Workload workload, const Knobs &knobs) const override {
    GemvShape shape(workload.op);
    int64_t tasks = std::max<int64_t>(shape.batch.typical(), 1) * knobs.tasks;
    if (!isFixed({shape.batch, shape.length, shape.k}))
      tasks = std::min(tasks, tasksFor(workload.target, cyclesOf(workload)));
    MultiplyAdd multiplyAdd = multiplyAddOf(workload);
    return {.time = elapsedTime(workload.target, {.compute = cyclesOf(workload)}, tasks),
            .tasks = tasks,
            .registers = (knobs.streams + 2) * multiplyAdd.registers + multiplyAdd.temporaries,
            .unrolled = knobs.streams,
            .loadsPerStep = 1 + 1 / real(knobs.streams)};
  }

  void generate(Kernel &kernel, const Knobs &knobs) const override {
    GemvShape shape(kernel.op);
    int64_t lanes = kernel.target.lanes;
    Extent tasks = knobs.tasks;
    if (!kernel.symbols.empty())
      tasks = minimum(tasks, ceilDiv(unwrap(kernel.mostTasks), maximum(shape.batch, 1)));
    Extent size =
        lanes * maximum(minimum(stretch / lanes, ceilDiv(shape.length, tasks * lanes)), 1);
    Extent stretches = ceilDiv(shape.length, size);
    tasks = minimum(tasks, stretches);
    Point task = kernel.task({shape.batch, tasks});

    // Everything is seen as if the result were one row.
    Point batch = kernel.split(task[0], shapeOf(kernel.op->getResult(0)).drop_back(2));
    auto oriented = [&](const Buffer &tensor) {
      return shape.isRow ? tensor.fixed(batch) : tensor.fixed(batch).transposed({1, 0});
    };
    Buffer x = oriented(kernel.arguments[shape.isRow ? 0 : 1]).fixed(0, 0);
    Buffer matrix = oriented(kernel.arguments[shape.isRow ? 1 : 0]).transposed({1, 0});
    Buffer sums = kernel.scratch(Layout::plain({1, size}), x.element());
    Epilogue epilogue = kernel.epilogue().viewed(oriented);

    GemvLoops loops(kernel, matrix, x, sums, knobs.streams);
    forEachPanel(kernel, shape.length, size, kernel.share(task[1], tasks, stretches),
                 [&](const Panel &results) {
                   loops.emit(results);
                   epilogue.storeFrom(sums, {0, results.start}, 1, results.size);
                 });
  }
};

} // namespace

const CpuAlgorithm &gemv() {
  static const Gemv algorithm;
  return algorithm;
}

} // namespace tenon
