// Attention with vectors along the queries. The softmax then combines nothing across lanes, keys
// and values are only ever broadcast, and just one panel of scores exists at a time.
//
//   stage this head's keys and values
//   for panel of queries of this tile:
//     stage the panel, transposed
//     for tile of keys:      scores = score(keys * panel)
//     for key:               largest;  then scores = exp(scores - largest), and their sum
//     for tile of features:  mixed = values * scores / sum
//     store mixed
#include "schedules/cpu/Algorithms.h"
#include "schedules/emit/ScalarBody.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Costs.h"

namespace tenon {
namespace {

struct Sizes {
  explicit Sizes(Operation *op) {
    ArrayRef<Extent> query = shapeOf(op->getOperand(0)), values = shapeOf(op->getOperand(2));
    heads = countOf(query.drop_back(2));
    queries = query.end()[-2];
    depth = query.back();
    keys = values.end()[-2];
    features = values.back();
  }
  Extent heads, queries, depth, keys, features;
};

/// A copy of a matrix in scratch, with the same inner dimension and no gaps.
Buffer staged(Kernel &kernel, const Buffer &matrix) {
  Shape shape = matrix.layout().shape();
  Buffer copy =
      kernel.scratch(Layout::blocked(shape, matrix.layout().innerDimension().value_or(1), 0, 0));
  copyMatrix(kernel, matrix, copy, shape[0], shape[1]);
  return copy;
}

/// Turns the columns of `scores` into their powers, and gives the reciprocals of their sums.
Values exponentiate(Kernel &kernel, const Buffer &scores, Extent keys, int64_t vectors) {
  int64_t lanes = kernel.target.lanes;
  Lanes whole{1, lanes, lanes};
  constexpr int64_t chains = 4;
  Values scales;
  // A NaN need not win here, since its own power makes the sum NaN.
  auto larger = [](Expr a, Expr b) { return select(a > b, a, b); };
  for (int64_t column = 0; column < vectors * lanes; column += lanes) {
    Values tops = kernel.unrolledLoop(keys, chains, Values(chains, kernel.floats(-HUGE_VAL)),
                                      [&](const Index &key, int64_t turn, Values top) {
                                        top[turn] =
                                            larger(scores.load({key, column}, whole), top[turn]);
                                        return top;
                                      });
    Expr largest = larger(larger(tops[0], tops[1]), larger(tops[2], tops[3]));
    Expr sum = kernel.unrolledLoop(
        keys, 2, {kernel.floats(0)}, [&](const Index &key, int64_t, Values sums) {
          Expr power = vectorExpOfNegative(scores.load({key, column}, whole) - largest);
          scores.store(power, {key, column}, whole);
          return Values{sums[0] + power};
        })[0];
    scales.push_back(1 / sum);
  }
  return scales;
}

class FusedAttention : public CpuAlgorithm {
  StringRef name() const override { return "attention"; }

  bool applies(Workload workload) const override {
    return isa<AttentionOp>(workload.op) && elementOf(workload.op->getOperand(0)).isF32();
  }

  std::vector<Knob> knobs(Workload workload) const override {
    int64_t vectors = ceilDiv(Sizes(workload.op).queries, workload.target.lanes);
    return {{"rows", allUpTo(workload.target.registers / 2 - 1)},
            {"vectors", allUpTo(std::min<int64_t>(vectors, 4))},
            {"unroll", {2, 4, 8}},
            {"query_blocks", countsUpTo(vectors)}};
  }

  Schedule defaultSchedule(Workload workload) const override {
    std::vector<Knob> knobs = this->knobs(workload);
    Cheapest cheapest(*this, workload);
    for (int64_t rows : knobs[0].values)
      for (int64_t vectors : knobs[1].values)
        for (int64_t blocks : knobs[3].values)
          cheapest.offer(
              {"attention",
               {{"rows", rows}, {"vectors", vectors}, {"unroll", 4}, {"query_blocks", blocks}}});
    return cheapest.best();
  }

  Estimate estimate(Workload workload, const Schedule &schedule) const override {
    const Target &target = workload.target;
    Sizes sizes(workload.op);
    Chunks panels = Chunks::fixed(sizes.queries, schedule["vectors"] * target.lanes);
    int64_t blocks = std::min(schedule["query_blocks"], panels.count());
    int64_t stagedBytes = sizes.keys * (sizes.depth + sizes.features) * 4;
    auto scoring = static_cast<double>(operationsIn(cast<AttentionOp>(workload.op).getScore()));

    double cycles = static_cast<double>(blocks * stagedBytes) / 16;
    for (Chunks::Group panel : panels.groups) {
      int64_t vectors = ceilDiv(panel.size, target.lanes);
      auto product = [&](Extent extent, Extent depth) {
        double sum = 0;
        for (Chunks::Group rows : Chunks::even(extent, schedule["rows"]).groups)
          sum += static_cast<double>(rows.count) *
                 (20 + static_cast<double>(depth) * cyclesPerStep(target, rows.size, vectors, 1,
                                                                  static_cast<double>(vectors)));
        return sum;
      };
      cycles += static_cast<double>(panel.count) *
                (product(sizes.keys, sizes.depth) + product(sizes.features, sizes.keys) +
                 static_cast<double>(sizes.keys * vectors) * (8 + scoring / 3));
    }
    cycles += exchangeCycles(target, sizes.queries * (sizes.depth + sizes.features) * 4, blocks);
    int64_t rows = schedule["rows"], vectors = schedule["vectors"];
    return {.time = elapsedTime(target, {.compute = cycles * static_cast<double>(sizes.heads)},
                                sizes.heads * blocks),
            .tasks = sizes.heads * blocks,
            .registers = registersFor(target, rows, vectors),
            .unrolled = rows * vectors * schedule["unroll"],
            .loadsPerStep =
                static_cast<double>(rows + vectors) / static_cast<double>(rows * vectors),
            .innerBytes = sizes.keys * vectors * target.lanes * 4,
            .outerBytes = stagedBytes};
  }

  void generate(Kernel &kernel, const Schedule &schedule) const override {
    auto op = cast<AttentionOp>(kernel.op);
    Sizes sizes(op);
    int64_t lanes = kernel.target.lanes, width = schedule["vectors"] * lanes;
    Chunks panels = Chunks::fixed(sizes.queries, width);
    int64_t blocks = std::min(schedule["query_blocks"], panels.count());
    Point task = kernel.task({blocks, sizes.heads});
    Point head = kernel.split(task[1], shapeOf(op).drop_back(2));
    auto turned = [&](const Buffer &tensor) { return tensor.fixed(head).transposed({1, 0}); };

    Buffer keys = staged(kernel, turned(kernel.arguments[1]));
    Buffer values = staged(kernel, turned(kernel.arguments[2]));
    Buffer queries = kernel.scratch({sizes.depth, width}),
           scores = kernel.scratch({sizes.keys, width});
    Buffer mixed = kernel.scratch({sizes.features, width});
    TileOptions options{schedule["unroll"]};

    kernel.loop(panels, kernel.share(task[0], blocks, panels.count()), [&](const Chunk &panel) {
      auto ofPanel = [&](const Buffer &tensor) { return turned(tensor).from(1, panel.start); };
      int64_t vectors = ceilDiv(panel.size, lanes);
      copyMatrix(kernel, ofPanel(kernel.arguments[0]), queries, sizes.depth, panel.size);

      ArrayRef<Buffer> extras = ArrayRef(kernel.arguments).drop_front(3).drop_back();
      Epilogue scoring(kernel, op.getScore(), {llvm::map_to_vector<4>(extras, ofPanel), scores});
      kernel.loop(Chunks::fixed(sizes.keys, schedule["rows"]), [&](const Chunk &rows) {
        scoring.store(multiply(kernel, keys, rows, queries, vectors * lanes, options), rows.start,
                      0, panel.size);
      });

      Values scales = exponentiate(kernel, scores, sizes.keys, vectors);
      kernel.loop(Chunks::even(sizes.features, schedule["rows"]), [&](const Chunk &rows) {
        RegisterTile sums = multiply(kernel, values, rows, scores, vectors * lanes, options);
        for (auto [i, sum] : llvm::enumerate(sums.sums)) {
          Expr scale = scales[i % vectors];
          sum =
              op.getZeroNan() ? select(equal(scale, scale), sum * scale, sum.like(0)) : sum * scale;
        }
        sums.store(mixed, rows.start, 0);
      });
      copyMatrix(kernel, mixed, ofPanel(kernel.arguments.back()), sizes.features, panel.size);
    });
  }
};

} // namespace

const CpuAlgorithm &fusedAttention() {
  static const FusedAttention algorithm;
  return algorithm;
}

} // namespace tenon
