#include "schedules/cpu/integer/IntegerGemm.h"

#include "ir/weights/WeightBounds.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/StagedInput.h"

namespace tenon {
namespace {

/// From this many columns on, a copy of A with its rows in pairs saves more than it costs.
constexpr int64_t columnsThatRepayPairing = 64;

double expectedExcess(Operation *op, Dot dot, Extent run) {
  if (!formatOf(dot).isBounded)
    return 0;
  // Of what pairing neighbours would add, about this much is left once the packer picks the pairs.
  // A short run gives it little choice.
  double left = std::min(0.3 + 24 / real(run), 1.0);
  return std::lerp(excessShareOf(op, Dot::Maddubs), excessShareOf(op, dot), left);
}

} // namespace

bool canUse(Workload workload, Dot dot) {
  auto isThere = [&](Dot any) {
    return costOf(any, workload.target, hasUnsignedInput(workload.op)).has_value();
  };
  // Widening is never faster, and a record of it from a lower level must not apply.
  if (dot == Dot::Int16 && isThere(Dot::Int8))
    return false;
  return isThere(dot) && (!formatOf(dot).isBounded || weightBoundsOf(workload.op));
}

GemmProblem inSteps(GemmProblem problem, Operation *op, Dot dot, Extent run) {
  DotFormat format = formatOf(dot);
  problem.words = {.dot = dot,
                   .runs = run == problem.k ? 1 : problem.k / run,
                   .run = run,
                   .isUnsigned = hasUnsignedInput(op),
                   .excess = expectedExcess(op, dot, run),
                   .resultBytes = bytesOf(elementOf(op->getResult(0))),
                   .pairsRows = format.rows == 2 && problem.m.highest() > 1 &&
                                problem.n.typical() >= columnsThatRepayPairing};
  // The excess was counted with K in one run. Others that end within a step may regroup the
  // weights.
  if (format.isBounded && problem.words.runs != 1 && run % format.stepDepth() != 0)
    problem.words.excess = std::max(problem.words.excess, leastExcessShare);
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

} // namespace tenon
