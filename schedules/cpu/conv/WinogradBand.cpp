// The loop nest of one task of a Winograd convolution: a band of patches, and a block of panels.
// B and A are the matrices that transform the data and the sums, as in Lavin and Gray's paper.
//
//   fill the padded band;  for patch:  for vector:  data = B' d B
//   for panel:
//     for position of the transformed patch:  for row tile:  sums = data * weights
//     for patch:  for vector:  epilogue(A' sums A)
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/conv/Winograd.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/VectorMath.h"

namespace tenon::winograd {
namespace {

Expr plusTimes(Expr sum, double factor, Expr x) { return multiplyAdd(x, x.like(factor), sum); }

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
  return {m[0] + sum + wideSum, plusTimes(difference, 2, wideDifference),
          plusTimes(sum, 4, wideSum), plusTimes(difference + m[5], 8, wideDifference)};
}

/// Transforms a square along its columns and then its rows, and hands each row to `take`.
void transformSquare(int64_t size, function_ref<Expr(int64_t, int64_t)> at,
                     Values (*transform)(const Values &),
                     function_ref<void(int64_t, const Values &)> take) {
  std::vector<Values> columns;
  for (int64_t x = 0; x < size; ++x)
    columns.push_back(
        transform(Values(llvm::map_range(llvm::seq(size), [&](int64_t y) { return at(y, x); }))));
  for (int64_t y = 0; y < std::ssize(columns[0]); ++y)
    take(y, transform(
                Values(llvm::map_range(columns, [&](const Values &column) { return column[y]; }))));
}

/// [positions][patches][columns].
Layout transformedLayout(const Plan &plan, int64_t columns) {
  Layout layout = Layout::plain({plan.positions(), plan.patches, columns});
  layout.dimensions[0][0].stride = offCacheSets(plan.patches * columns);
  return layout;
}

void transformInputs(Kernel &kernel, const Plan &plan, const Buffer &band, const Buffer &data,
                     Extent patchRows) {
  int64_t lanes = kernel.target.lanes;
  kernel.loop(patchRows * plan.patchesAcross, [&](const Index &patch) {
    Point place = kernel.split(patch, {patchRows, plan.patchesAcross});
    kernel.loop(Chunks::fixed(plan.inChannels, lanes), [&](const Chunk &channels) {
      Lanes along{2, channels.size, lanes};
      transformSquare(
          plan.side(),
          [&](int64_t y, int64_t x) {
            return band.load(
                {place[0] * plan.knobs.tile + y, place[1] * plan.knobs.tile + x, channels.start},
                along);
          },
          transformData,
          [&](int64_t y, const Values &row) {
            data.store(row, {y * plan.side(), patch, channels.start}, 0, along);
          });
    });
  });
}

void multiplyPanel(Kernel &kernel, const Plan &plan, const Buffer &data, const Buffer &sums,
                   const Chunk &panel, Extent patches) {
  int64_t positions = plan.positions();
  Buffer weights =
      kernel.arguments[1]
          .viewed(Layout::plain({plan.panels.count(), positions, plan.inChannels, plan.panelWidth}))
          .fixed(0, panel.number);
  Chunks rowTiles = Chunks::even(patches, plan.knobs.rows);
  kernel.loop(positions, [&](const Index &position) {
    Buffer matrix = weights.fixed(0, position);
    kernel.loop(rowTiles, [&](const Chunk &rows) {
      // The row tiles between them fetch the next position's weights.
      auto prefetch = [&](const Index &k, int64_t steps) {
        prefetchShare(weights.fixed(0, position + 1), rows.number, rowTiles.count().fixed(), k,
                      steps);
      };
      KLoopOptions options{.unroll = plan.knobs.unroll, .longestSum = 2 * longestGemmSum};
      if (plan.knobs.prefetch)
        options.prefetch = prefetch;
      multiplyTile(kernel, data.fixed(0, position), rows, matrix,
                   roundUp(panel.size, kernel.target.lanes), options)
          .store(sums.fixed(0, position), rows.start, 0);
    });
  });
}

void transformResults(Kernel &kernel, const Plan &plan, const Buffer &sums, const Index &image,
                      const Chunk &band, const Chunk &panel) {
  int64_t lanes = kernel.target.lanes;
  Epilogue epilogue = kernel.epilogue();
  kernel.loop(band.size, [&](const Index &patchRow) {
    kernel.loop(Chunks::fixed(plan.width, plan.knobs.tile), [&](const Chunk &columns) {
      kernel.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
        Index patch = patchRow * plan.patchesAcross + columns.number;
        transformSquare(
            plan.side(),
            [&](int64_t y, int64_t x) {
              return sums.load({y * plan.side() + x, patch, channels.start}, {2, lanes, lanes});
            },
            transformSums,
            [&](int64_t y, const Values &row) {
              Index top = (band.start + patchRow) * plan.knobs.tile + y;
              kernel.ifInside(top, plan.height, [&] {
                epilogue.store(ArrayRef(row).take_front(columns.size),
                               {image, panel.start + channels.start, top, columns.start}, 3,
                               {1, channels.size, lanes});
              });
            });
      });
    });
  });
}

} // namespace

void generate(Kernel &kernel, const Plan &plan) {
  Point task = kernel.task({plan.columnBlocks, plan.images, plan.bands.count()});
  Index columnBlock = task[0], image = task[1], bandNumber = task[2];
  int64_t tile = plan.knobs.tile;
  Buffer padded = kernel.scratch(
      {plan.bands.largest() * tile + 2, plan.patchesAcross * tile + 2, plan.inChannels});
  Buffer data = kernel.scratch(transformedLayout(plan, plan.inChannels));
  Buffer sums = kernel.scratch(transformedLayout(plan, plan.panelWidth));

  kernel.loop(plan.bands, {bandNumber, bandNumber + 1}, [&](const Chunk &band) {
    fillBand(kernel, kernel.arguments[0].fixed(0, image), padded, cast<ConvOp>(kernel.op).getPads(),
             band.start * tile, band.size * tile + 2);
    transformInputs(kernel, plan, padded, data, band.size);
    Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
    kernel.loop(plan.panels, panels, [&](const Chunk &panel) {
      multiplyPanel(kernel, plan, data, sums, panel, band.size * plan.patchesAcross);
      transformResults(kernel, plan, sums, image, band, panel);
    });
  });
}

} // namespace tenon::winograd
