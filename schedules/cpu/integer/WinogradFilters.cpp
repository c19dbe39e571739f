#include "schedules/cpu/integer/WinogradFilters.h"

#include "schedules/cpu/conv/WinogradSteps.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/PartialSums.h"
#include "schedules/model/Bytes.h"

namespace tenon::winograd {
namespace {

/// Of a transformed patch.
int64_t sideOf(const Plan &plan) { return plan.horizontal.positions(); }

/// 2 G g for a tile of 2, and 24 G g for one of 4. There the last would overflow an int16, and so
/// is only a quarter of that.
Values transformFilter(const Values &g, int64_t tile) {
  Expr ends = g[0] + g[2];
  if (tile == 2)
    return {g[0] * 2, ends + g[1], ends - g[1], g[2] * 2};
  Expr even = g[0] + g[2] * 4, odd = g[1] * 2;
  return {g[0] * 6, (ends + g[1]) * -4, (g[1] - ends) * 4, even + odd, even - odd, g[2] * 6};
}

/// Computes row `y` of G g G' for the filters g of one panel and a `block` of input channels.
/// `transformed` is [x, steps, the words of one step].
void transformFilters(const Kernel &kernel, const Plan &plan, const Chunk &panel,
                      const Chunk &block, int64_t y, const Buffer &transformed) {
  int64_t tile = plan.knobs.tile, size = kernel.target.lanes * plan.depth();
  Buffer filters = kernel.arguments[1]
                       .viewed(Layout::plain({plan.panels.count(), 3, 3, plan.steps(),
                                              plan.panelWidth * plan.depth()}))
                       .fixed(0, panel.number);
  constexpr int64_t taps = 9;
  int64_t stepBytes = taps * plan.panelWidth * plan.depth(),
          pace = ceilDiv(stepBytes, sideOf(plan));
  kernel.loop(ceilDiv(block.size, plan.depth()), [&](const Index &inBlock) {
    Index step = block.number * transformed.extent(1) + inBlock;
    // The rows between them fetch the next panel.
    for (int64_t fetched = 0; plan.knobs.prefetch && fetched < pace; fetched += cacheLineBytes)
      filters.prefetch(Point(4),
                       (step + y * plan.steps()) * pace + (plan.steps() * stepBytes + fetched));
    for (int64_t first = 0; first < panel.size * plan.depth(); first += size) {
      Values row;
      for (int64_t x = 0; x < 3; ++x) {
        Values column;
        for (int64_t tap = 0; tap < 3; ++tap)
          column.push_back(extend(filters.load({tap, x, step, first}, {3, size, size}),
                                  transformed.element(), /*isUnsigned=*/false));
        row.push_back(transformFilter(column, tile)[y]);
      }
      transformed.store(transformFilter(row, tile), {0, inBlock, first}, 0, {2, size, size});
    }
  });
}

} // namespace

int64_t stepsInBlock(const Plan &plan, const Target &target) {
  // With one row tile, transforming takes half the time, and gains from leaving more of L1 free.
  int64_t bytes = target.l1Bytes * 3 / (plan.patches <= plan.knobs.rows ? 8 : 4);
  int64_t most = bytes / (sideOf(plan) * plan.panelWidth * floatBytes);
  return ceilDiv(plan.steps(), ceilDiv(plan.steps(), std::max<int64_t>(most, 1)));
}

void multiplyIntegerPanel(Kernel &kernel, const Plan &plan, const Buffer &data, const Buffer &sums,
                          const Chunk &panel, const Chunks &rowTiles, const Range &some) {
  int64_t steps = stepsInBlock(plan, kernel.target);
  Layout layout = Layout::plain({sideOf(plan), steps, plan.panelWidth * plan.depth()});
  layout.dimensions[0][0].stride = offCacheSets(steps * plan.panelWidth) * plan.depth();
  Buffer filters = kernel.scratch(layout, data.element());

  auto multiplyAt = [&](const Index &position, const Buffer &weights, const Chunk &block) {
    Buffer inputs = data.fixed(0, position).from(1, block.start);
    Layout ofBlock = inputs.layout();
    ofBlock.dimensions[1] = Layout::plain({block.size}).dimensions[0];
    inputs = inputs.viewed(ofBlock);
    kernel.loop(rowTiles, some, [&](const Chunk &rows) {
      KLoopOptions options{
          .unroll = unrollFor(plan, rows), .dot = plan.multiplyAdd, .run = block.size};
      int64_t columns = roundUp(panel.size, kernel.target.lanes);
      accumulate(kernel, multiplyTile(kernel, inputs, rows, weights, columns, options),
                 block.number, sums.fixed(0, position), rows.start);
    });
  };
  kernel.loop(sideOf(plan), [&](const Index &y) {
    kernel.loop(Chunks::fixed(plan.inChannels, steps * plan.depth()), [&](const Chunk &block) {
      kernel.switchOn(y, 0, sideOf(plan) - 1, [&](int64_t known) {
        transformFilters(kernel, plan, panel, block, known, filters);
      });
      kernel.loop(sideOf(plan), [&](const Index &x) {
        multiplyAt(y * sideOf(plan) + x, filters.fixed(0, x), block);
      });
    });
  });
}

Expr unscaled(Expr result, int64_t tile) {
  // 576 is 9 times 64, and 9 has an inverse modulo 2^32.
  constexpr int32_t ninth = 954437177;
  return tile == 2 ? result >> 2 : result * ninth >> 6;
}

} // namespace tenon::winograd
