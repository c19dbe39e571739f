#include "schedules/cpu/integer/IntegerGemm.h"

#include "ir/weights/WeightBounds.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// A residual takes two words for each that has an excess, so more than this would swell a module.
constexpr double mostExcess = 1. / 32;

/// An entry of a residual, with its indices, over a step of the dense loop.
constexpr double entryCost = 1.5;

/// Of a packed weight: a convolution's images share those of its groups.
Extent matricesOf(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return conv ? Extent(static_cast<int64_t>(conv.getGroups()))
              : GemmShape::of(cast<MatmulOp>(op)).batch;
}

} // namespace

bool canUse(Workload workload, Dot dot) {
  auto isThere = [&](Dot any) {
    return costOf(any, workload.target, hasUnsignedInput(workload.op)).has_value();
  };
  // Widening is never faster, and a record of it from a lower level must not apply.
  if (dot == Dot::Int16 && isThere(Dot::Int8))
    return false;
  return isThere(dot) &&
         (!formatOf(dot).isBounded || excessShareOf(workload.op, dot) <= mostExcess);
}

GemmProblem inSteps(GemmProblem problem, Operation *op, Dot dot, Extent run) {
  DotFormat format = formatOf(dot);
  problem.words = {.dot = dot,
                   .runs = run == problem.k ? 1 : problem.k / run,
                   .run = run,
                   .isUnsigned = hasUnsignedInput(op),
                   .excess = format.isBounded ? excessShareOf(op, dot) * entryCost : 0,
                   .resultBytes = bytesOf(elementOf(op->getResult(0)))};
  problem.k = problem.words.runs * ceilDiv(run, format.stepDepth());
  problem.element = valueTypeOf(dot, op->getContext());
  problem.aBytes *= format.valueBytes;
  return problem;
}

bool alwaysStagesA(const GemmProblem &problem) {
  return bytesOf(problem.element) > 1 || problem.words.run % problem.depth() != 0;
}

Buffer inWords(Kernel &kernel, const GemmPlan &plan, const Buffer &a, const Range &rowTiles) {
  const GemmProblem &problem = plan.problem;
  if (!alwaysStagesA(problem) && a.layout().runAlong(1) == problem.words.run)
    return a;
  Extent mostRows = plan.rowTilesInBlock() * plan.rowTiles.largest();
  Buffer copy = kernel.scratch(Layout::plain({mostRows, problem.words.run}), problem.element);
  Index first =
      Index::of(kernel.value(kernel.startOf(plan.rowTiles, rowTiles.begin)), 0, problem.m);
  Value rows = kernel.value(kernel.startOf(plan.rowTiles, rowTiles.end) - first);
  copyInput(kernel, a.from(0, first), copy, Index::of(rows, 0, mostRows), problem.words.run);
  return copy.viewed(Layout::plain({problem.m, problem.words.run})).from(0, first * -1);
}

void stageWords(Kernel &kernel, const GemmPlan &plan, const Buffer &b, const Index &columns,
                const Buffer &panel) {
  const GemmWords &words = plan.problem.words;
  int64_t depth = plan.problem.depth(), lanes = kernel.target.lanes;
  Extent steps = ceilDiv(words.run, depth);
  Lanes whole{1, lanes, lanes};
  // Through a plain copy, which can be made of any layout.
  Buffer plain = kernel.scratch(Layout::plain({steps * depth, plan.width}), b.element());
  kernel.loop(words.runs, [&](const Index &run) {
    copyMatrix(kernel, b.from(0, run * words.run), plain, words.run, columns);
    kernel.loop({words.run, steps * depth}, [&](const Index &k) {
      for (int64_t first = 0; first < plan.width; first += lanes)
        plain.store(kernel.zeros(b.element()), {k, first}, whole);
    });
    kernel.loop(steps, [&](const Index &step) {
      for (int64_t first = 0; first < plan.width; first += lanes) {
        Values rows;
        for (int64_t k = 0; k < depth; ++k)
          rows.push_back(
              extend(plain.load({step * depth + k, first}, whole), panel.element(), false));
        panel.store(reinterpret(interleave(kernel, rows), panel.element()),
                    {run * steps + step, first * depth}, {1, lanes * depth, lanes * depth});
      }
    });
  });
}

void addResidual(const Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                 const Chunk &rows, const Index &panel, RegisterTile &tile) {
  constexpr int64_t bytes = sizeof(int32_t);
  int64_t lanes = kernel.target.lanes;
  Extent panels = matricesOf(kernel.op) * plan.panels.count();
  Index firstVector = (operands.packedMatrix * plan.panels.count() + panel) * (plan.width / lanes);
  Buffer numbers =
      operands.b.viewed(Layout::plain({largestSize, bytes}))
          .from(0, panels * plan.problem.k * plan.problem.depth() * plan.width / bytes);
  auto numberAt = [&](const Index &at) { return loadWord(kernel, numbers.fixed(0, at), bytes); };
  auto asIndex = [&](Expr number, Extent most) {
    return Index::of(extend(number, kernel.builder.getI64Type(), /*isUnsigned=*/true), 0, most);
  };
  auto startOf = [&](int64_t vector) {
    return asIndex(numberAt(firstVector + vector), largestSize);
  };
  Extent firstEntry = panels * (plan.width / lanes) + 1;
  Extent depth = plan.problem.words.runs * plan.problem.words.run;

  for (int64_t vector = 0; vector < tile.vectors; ++vector) {
    Values sums;
    for (int64_t row = 0; row < tile.rows; ++row)
      sums.push_back(tile.at(row, vector));
    sums = kernel.loop(
        {startOf(vector), startOf(vector + 1)}, sums, [&](const Index &entry, Values next) {
          Expr place = numberAt(entry * 2 + firstEntry);
          Index k = asIndex(place >> llvm::Log2_64(lanes), depth - 1);
          Index lane = asIndex(place & (lanes - 1), lanes - 1);
          Expr isLane = kernel.firstLanes(lane + 1, lanes);
          isLane = isLane ^ kernel.firstLanes(lane, lanes);
          Expr word = kernel.splat(numberAt(entry * 2 + firstEntry + 1), lanes);
          Expr b = select(isLane, word, word.like(0));
          for (int64_t row = 0; row < tile.rows; ++row)
            next[row] =
                addDot(kernel, Dot::Maddubs,
                       loadRows(kernel, Dot::Maddubs, operands.a.fixed({rows.start + row, k})), b,
                       next[row]);
          return next;
        });
    for (int64_t row = 0; row < tile.rows; ++row)
      tile.accumulators[row * tile.vectors + vector] = sums[row];
  }
}

} // namespace tenon
