#include "schedules/cpu/conv/WinogradSteps.h"

#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/integer/WinogradFilters.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/model/Bytes.h"

namespace tenon::winograd {
namespace {

Expr plusTimes(Expr sum, int64_t factor, Expr x) {
  return x.isFloat() ? multiplyAdd(x, x.like(factor), sum) : sum + x * factor;
}

/// B' d, for the points that passes/lowering/packing/Panels.cpp transforms the filters with.
Values transformData(const Values &d) {
  if (d.size() == 4)
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  Expr even = plusTimes(d[4], -4, d[2]), odd = plusTimes(d[3], -4, d[1]);
  Expr wideEven = d[4] - d[2], wideOdd = d[3] - d[1];
  return {plusTimes(wideEven, 4, d[0] - d[2]),
          even + odd,
          even - odd,
          plusTimes(wideEven, 2, wideOdd),
          plusTimes(wideEven, -2, wideOdd),
          plusTimes(d[5] - d[3], -4, wideOdd)};
}

/// A' m.
Values transformSums(const Values &m) {
  Expr sum = m[1] + m[2], difference = m[1] - m[2];
  if (m.size() == 4)
    return {m[0] + sum, difference - m[3]};
  Expr wideSum = m[3] + m[4], wideDifference = m[3] - m[4];
  Expr last = sum.isFloat() ? m[5] : m[5] * lastScale;
  return {m[0] + sum + wideSum, plusTimes(difference, 2, wideDifference),
          plusTimes(sum, 4, wideSum), plusTimes(difference + last, 8, wideDifference)};
}

} // namespace

void transformSquare(int64_t size, function_ref<Expr(int64_t, int64_t)> at,
                     function_ref<Values(const Values &)> transform,
                     function_ref<void(int64_t, const Values &)> take) {
  std::vector<Values> columns;
  for (int64_t x = 0; x < size; ++x)
    columns.push_back(
        transform(Values(llvm::map_range(llvm::seq(size), [&](int64_t y) { return at(y, x); }))));
  for (int64_t y = 0; y < std::ssize(columns[0]); ++y)
    take(y, transform(
                Values(llvm::map_range(columns, [&](const Values &column) { return column[y]; }))));
}

int64_t unrollFor(const Plan &plan, const Chunk &rows) {
  constexpr int64_t shortUnroll = 2;
  return plan.isOpen && rows.size + 1 < plan.knobs.rows ? shortUnroll : plan.knobs.unroll;
}

Buffer transformedScratch(Kernel &kernel, const Plan &plan, int64_t columns, Type element) {
  Layout layout = Layout::plain({plan.positions(), plan.patches, columns});
  int64_t perFloat = floatBytes / bytesOf(element);
  layout.dimensions[0][0].stride =
      offCacheSets(ceilDiv(plan.patches * columns, perFloat)) * perFloat;
  return kernel.scratch(layout, element);
}

void transformInput(const Kernel &kernel, const Plan &plan, const Buffer &padded, const Index &top,
                    const Index &left, const Buffer &data, const Index &patch) {
  int64_t lanes = kernel.target.lanes * plan.depth();
  kernel.loop(Chunks::fixed(plan.inChannels, lanes), [&](const Chunk &channels) {
    Lanes along{2, channels.size, lanes};
    transformSquare(
        plan.side(),
        [&](int64_t y, int64_t x) {
          return extend(padded.load({top + y, left + x, channels.start}, along), data.element(),
                        hasUnsignedInput(kernel.op));
        },
        transformData,
        [&](int64_t y, const Values &row) {
          data.store(row, {y * plan.side(), patch, channels.start}, 0, along);
        });
  });
}

void multiplyPanel(Kernel &kernel, const Plan &plan, const Buffer &data, const Buffer &sums,
                   const Chunk &panel, const Chunks &rowTiles, const Range &some, Extent tiles) {
  if (plan.isInteger())
    return multiplyIntegerPanel(kernel, plan, data, sums, panel, rowTiles, some);
  Layout packed =
      Layout::plain({plan.panels.count(), plan.positions(), plan.inChannels, plan.panelWidth});
  Buffer weights = kernel.arguments[1].viewed(packed).fixed(0, panel.number);
  kernel.loop(plan.positions(), [&](const Index &position) {
    Buffer matrix = weights.fixed(0, position);
    kernel.loop(rowTiles, some, [&](const Chunk &rows) {
      // The row tiles between them fetch the next position's weights.
      auto prefetch = [&](const Index &k, int64_t steps) {
        prefetchShare(kernel, weights.fixed(0, position + 1), rows.number - some.begin, tiles, k,
                      steps);
      };
      KLoopOptions options{.unroll = unrollFor(plan, rows), .longestSum = 2 * longestGemmSum};
      if (plan.knobs.prefetch)
        options.prefetch = prefetch;
      multiplyTile(kernel, data.fixed(0, position), rows, matrix,
                   roundUp(panel.size, kernel.target.lanes), options)
          .store(sums.fixed(0, position), rows.start, 0);
    });
  });
}

void transformResult(const Kernel &kernel, const Plan &plan, const Buffer &sums, const Index &patch,
                     const Index &column, function_ref<void(int64_t, const Values &)> take) {
  int64_t lanes = kernel.target.lanes;
  transformSquare(
      plan.side(),
      [&](int64_t y, int64_t x) {
        return sums.load({y * plan.side() + x, patch, column}, {2, lanes, lanes});
      },
      transformSums,
      [&](int64_t y, Values row) {
        if (plan.isInteger())
          for (Expr &sum : row)
            sum = unscaled(sum, plan.knobs.tile);
        take(y, row);
      });
}

OpenTask::OpenTask(Kernel &kernel, const Plan &plan)
    : data(transformedScratch(kernel, plan, plan.inChannels, plan.multiplyAdd.operand)),
      sums(transformedScratch(kernel, plan, plan.panelWidth, plan.multiplyAdd.accumulator)),
      kernel_(kernel), plan_(plan), rowTiles_(Chunks::even(plan.allPatches(), plan.knobs.rows)),
      blocks_(plan, kernel.target, minimum(unwrap(kernel.mostTasks), kernel.target.threads)),
      place_(kernel.task({blocks_.columnBlocks, blocks_.bands})) {
  panels_ = kernel.share(place_[0], blocks_.columnBlocks, plan.panels.count());
  band_ = kernel.share(place_[1], blocks_.bands, rowTiles_.count());
  patches = pixelsOf(kernel, rowTiles_, band_);
  data = data.from(1, patches.begin * -1);
  sums = sums.from(1, patches.begin * -1);
}

void OpenTask::forEachPanel(function_ref<void(const Chunk &)> finish) const {
  kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) {
    if (plan_.isOnline)
      multiplyOnline(panel);
    else
      multiplyPanel(kernel_, plan_, data, sums, panel, rowTiles_, band_,
                    ceilDiv(rowTiles_.count(), blocks_.bands));
    finish(panel);
  });
}

} // namespace tenon::winograd
