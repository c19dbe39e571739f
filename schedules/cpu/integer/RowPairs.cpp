#include "schedules/cpu/integer/RowPairs.h"

#include "schedules/emit/DotProduct.h"

namespace tenon {
namespace {

/// A convolution's copy repeats each pixel for every tap, so a whole block's could be very large.
constexpr int64_t mostTilesInCopy = 64;

//   for run:  for step of the run:  for pair of rows:  join their words
void copyTile(const Kernel &kernel, const GemmPlan &plan, const Buffer &a, const Index &tile,
              const Buffer &copy) {
  const GemmWords &words = plan.problem.words;
  int64_t depth = plan.problem.depth();
  Extent steps = ceilDiv(words.run, depth);
  Index first = kernel.startOf(plan.rowTiles, tile);
  Index last = kernel.startOf(plan.rowTiles, tile + 1) - 1;
  // A tile that is lower than the copy repeats its last row.
  auto rows = llvm::map_to_vector<8>(llvm::seq(2 * copy.extent(1).fixed()), [&](int64_t row) {
    return a.fixed(0,
                   Index::of(kernel.value(kernel.min(first + row, last)), 0, plan.problem.m - 1));
  });
  kernel.loop(words.runs, [&](const Index &run) {
    auto runs = llvm::map_to_vector<8>(rows, [&](const Buffer &row) {
      return row.fixed(0, run * words.run).viewed(Layout::plain({largestSize}));
    });
    kernel.loop(steps, [&](const Index &step) {
      for (int64_t pair = 0; 2 * pair < std::ssize(runs); ++pair) {
        Expr joined = loadRows(
            kernel, words.dot,
            {runs[2 * pair].fixed(0, step * depth), runs[2 * pair + 1].fixed(0, step * depth)});
        copy.store(reinterpret(joined, copy.element()), {run * steps + step, pair, 0},
                   {2, 2 * depth, 2 * depth});
      }
    });
  });
}

} // namespace

double pairingCycles(const Target &target, const GemmPlan &plan) {
  Extent pairs = plan.rowTiles.count() * ceilDiv(plan.rowTiles.largest(), 2);
  return real(pairs * plan.problem.k) * target.machine.copyCyclesPerVector;
}

void forEachInPairs(Kernel &kernel, const GemmPlan &plan, const Buffer &a, const Range &rowTiles,
                    function_ref<void(const Range &, const Buffer &)> body) {
  int64_t tallest = plan.rowTiles.largest();
  int64_t tiles = std::min(plan.mostRowsInBlock() / tallest, mostTilesInCopy);
  Buffer copy = kernel.scratch(
      Layout::plain({tiles, plan.problem.k, ceilDiv(tallest, 2), 2 * plan.problem.depth()}),
      plan.problem.element);
  Index copies =
      kernel.divide(kernel.max(rowTiles.end - rowTiles.begin, 0) + (tiles - 1), tiles).first;
  kernel.loop({0, copies}, [&](const Index &number) {
    Index first = rowTiles.begin + number * tiles;
    Range some{Index::of(kernel.value(first), 0, plan.rowTiles.count() - 1),
               kernel.min(first + tiles, rowTiles.end)};
    kernel.loop(some, [&](const Index &tile) {
      copyTile(kernel, plan, a, tile, copy.fixed(0, tile - some.begin));
    });
    body(some, copy);
  });
}

} // namespace tenon
