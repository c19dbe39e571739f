#include "schedules/cpu/conv/WinogradSteps.h"

#include "schedules/cpu/conv/LinearMap.h"
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/integer/WinogradFilters.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/KLoop.h"
#include "schedules/model/Bytes.h"

namespace tenon::winograd {
namespace {

/// The data holds each run of K in whole vectors.
int64_t paddedRun(const Plan &plan, const Target &target) {
  return roundUp(plan.run(), target.lanes * plan.depth());
}

Buffer transformedScratch(Kernel &kernel, const Plan &plan, int64_t columns, Type element) {
  Layout layout = Layout::plain({plan.positions(), plan.patches, columns});
  int64_t perFloat = floatBytes / bytesOf(element);
  layout.dimensions[0][0].stride =
      offCacheSets(ceilDiv(plan.patches * columns, perFloat)) * perFloat;
  return kernel.scratch(layout, element);
}

/// Some rows of an axis's B', and their positions.
struct DataRows {
  Coefficients matrix;
  Integers positions;
};

/// The points and the lone tap read different inputs. Taken apart, they need fewer registers.
SmallVector<DataRows, 2> dataRowsOf(const WinogradAxis &axis, int64_t outputs) {
  SmallVector<DataRows, 2> parts(axis.hasLoneTap ? 2 : 1);
  Coefficients all = axis.dataTransform(outputs);
  for (int64_t position = 0; position < axis.positions(); ++position) {
    if (!axis.uses(position, outputs))
      continue;
    DataRows &part = position < axis.points() ? parts.front() : parts.back();
    part.matrix.push_back(all[position]);
    part.positions.push_back(position);
  }
  return parts;
}

Coefficients resultRowsOf(const Plan &plan, const WinogradAxis &axis, int64_t outputs) {
  Coefficients matrix = axis.resultTransform(outputs);
  if (plan.isInteger())
    matrix.back().back() *= lastScale(axis.tile);
  return matrix;
}

} // namespace

int64_t unrollFor(const Plan &plan, const Chunk &rows) {
  constexpr int64_t shortUnroll = 2;
  return plan.isNumbered && rows.size + 1 < plan.knobs.rows ? shortUnroll : plan.knobs.unroll;
}

Buffer scratchForData(Kernel &kernel, const Plan &plan) {
  return transformedScratch(kernel, plan, plan.runs() * paddedRun(plan, kernel.target),
                            plan.multiplyAdd.operand);
}

Buffer scratchForSums(Kernel &kernel, const Plan &plan) {
  return transformedScratch(kernel, plan, plan.panelWidth, plan.multiplyAdd.accumulator);
}

void transformInput(const Kernel &kernel, const Plan &plan, const Buffer &padded,
                    const Buffer &data, const Patch &patch) {
  const WinogradAxis &vertical = plan.vertical, &horizontal = plan.horizontal;
  int64_t lanes = kernel.target.lanes * plan.depth(), run = paddedRun(plan, kernel.target);
  Lanes whole{2, lanes, lanes};
  Layout overlapping = padded.layout();
  overlapping.dimensions[2] = {{run, 1}};
  Buffer pixels = padded.viewed(overlapping);

  auto transformVector = [&](const Point &corner, const Index &k) {
    auto at = [&](int64_t y, int64_t x) {
      Expr given = pixels.load({corner[0] + y, corner[1] + x * plan.dilation, corner[2]}, whole);
      return extend(given, data.element(), hasUnsignedInput(kernel.op));
    };
    for (const DataRows &down : dataRowsOf(vertical, patch.size.height))
      for (const DataRows &across : dataRowsOf(horizontal, patch.size.width))
        linearMap(down.matrix, across.matrix, at, [&](int64_t row, const Values &values) {
          for (auto [x, value] : llvm::zip_equal(across.positions, values))
            data.store(value,
                       {down.positions[row] * horizontal.positions() + x, patch.numbers[x], k},
                       whole);
        });
  };
  kernel.loop(plan.runs(), [&](const Index &number) {
    Point place = kernel.split(number, {vertical.parts, vertical.phases, horizontal.parts});
    Index top = place[0] * vertical.firstTapOf(vertical.phases) + place[1];
    Index left = place[2] * (horizontal.firstTapOf(horizontal.phases) * plan.dilation);
    kernel.loop(run / lanes, [&](const Index &vector) {
      transformVector({top, left, vector * lanes}, number * run + vector * lanes);
    });
  });
}

void forEachPosition(const Kernel &kernel, const Plan &plan,
                     function_ref<void(const Position &)> body) {
  const WinogradAxis &vertical = plan.vertical, &horizontal = plan.horizontal;
  kernel.loop(vertical.positions(), [&](const Index &y) {
    kernel.loop(horizontal.positions(), [&](const Index &x) {
      body({y, x, y * horizontal.positions() + x,
            kernel.min(y, vertical.filters() - 1) * horizontal.filters() +
                kernel.min(x, horizontal.filters() - 1)});
    });
  });
}

void multiplyPosition(const Kernel &kernel, const Plan &plan, const Buffer &data,
                      const Buffer &sums, const Chunk &panel, const Position &position,
                      const RowTiles &tiles) {
  Layout packed =
      Layout::plain({plan.panels.count(), plan.filters(), plan.steps(), plan.panelWidth});
  Buffer weights = kernel.arguments[1].viewed(packed).fixed(0, panel.number);
  Layout runs = Layout::plain({plan.runs(), plan.run()});
  if (plan.runs() > 1)
    runs.dimensions[0][0].stride = paddedRun(plan, kernel.target);
  Layout withoutGaps = data.layout();
  withoutGaps.dimensions[2] = unwrap(runs.reshaped({plan.steps()})).dimensions[0];
  Buffer inputs = data.viewed(withoutGaps).fixed(0, position.number);

  kernel.loop(tiles.all, tiles.own, [&](const Chunk &rows) {
    // The row tiles between them fetch the next filters.
    auto prefetch = [&](const Index &k, int64_t steps) {
      prefetchShare(kernel, weights.fixed(0, position.filter + 1), rows.number - tiles.own.begin,
                    tiles.count, k, steps);
    };
    KLoopOptions options{.unroll = unrollFor(plan, rows), .longestSum = 2 * longestGemmSum};
    if (plan.knobs.prefetch)
      options.prefetch = prefetch;
    multiplyTile(kernel, inputs, rows, weights.fixed(0, position.filter),
                 roundUp(panel.size, kernel.target.lanes), options)
        .store(sums.fixed(0, position.number), rows.start, 0);
  });
}

void transformResult(const Kernel &kernel, const Plan &plan, const Buffer &sums, const Patch &patch,
                     function_ref<void(int64_t, const Values &)> take) {
  int64_t lanes = kernel.target.lanes;
  auto at = [&](int64_t y, int64_t x) {
    return sums.load({y * plan.horizontal.positions() + x, patch.numbers[x], 0}, {2, lanes, lanes});
  };
  linearMap(resultRowsOf(plan, plan.vertical, patch.size.height),
            resultRowsOf(plan, plan.horizontal, patch.size.width), at, [&](int64_t y, Values row) {
              if (plan.isInteger())
                for (Expr &sum : row)
                  sum = unscaled(sum, plan.knobs.tile);
              take(y, row);
            });
}

OpenTask::OpenTask(Kernel &kernel, const Plan &plan)
    : data(scratchForData(kernel, plan)), sums(scratchForSums(kernel, plan)), kernel_(kernel),
      plan_(plan), rowTiles_(Chunks::even(plan.allPatches(), plan.knobs.rows)),
      blocks_(plan, kernel.target,
              minimum(kernel.mostTasks.value_or(kernel.target.threads), kernel.target.threads)),
      place_(kernel.task({blocks_.columnBlocks, blocks_.bands})) {
  panels_ = kernel.share(place_[0], blocks_.columnBlocks, plan.panels.count());
  band_ = kernel.share(place_[1], blocks_.bands, rowTiles_.count());
  patches = pixelsOf(kernel, rowTiles_, band_);
  data = data.from(1, patches.begin * -1);
  sums = sums.from(1, patches.begin * -1);
}

void OpenTask::forEachPanel(function_ref<void(const Chunk &)> finish) const {
  RowTiles tiles{rowTiles_, band_, ceilDiv(rowTiles_.count(), blocks_.bands)};
  kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) {
    if (plan_.isOnline)
      multiplyOnline(panel);
    else if (plan_.isInteger())
      multiplyIntegerPanel(kernel_, plan_, data, sums, panel, rowTiles_, band_);
    else
      forEachPosition(kernel_, plan_, [&](const Position &position) {
        multiplyPosition(kernel_, plan_, data, sums, panel, position, tiles);
      });
    finish(panel);
  });
}

} // namespace tenon::winograd
