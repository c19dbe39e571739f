#include "schedules/cpu/integer/WinogradFilters.h"

#include "schedules/emit/DotProduct.h"

namespace tenon::winograd {
namespace {

/// 2 G g for a tile of 2, and 24 G g for one of 4. There the last would overflow an int16, and so
/// is only a quarter of that.
Values transformFilter(const Values &g, int64_t tile) {
  Expr ends = g[0] + g[2];
  if (tile == 2)
    return {g[0] * 2, ends + g[1], ends - g[1], g[2] * 2};
  Expr even = g[0] + g[2] * 4, odd = g[1] * 2;
  return {g[0] * 6, (ends + g[1]) * -4, (g[1] - ends) * 4, even + odd, even - odd, g[2] * 6};
}

} // namespace

void transformFilters(const Kernel &kernel, const Plan &plan, const Chunk &panel, int64_t y,
                      const Buffer &transformed) {
  int64_t tile = plan.knobs.tile, size = kernel.target.lanes * plan.depth();
  Buffer filters = kernel.arguments[1]
                       .viewed(Layout::plain({plan.panels.count(), 3, 3, plan.steps(),
                                              plan.panelWidth * plan.depth()}))
                       .fixed(0, panel.number);
  constexpr int64_t taps = 9, cacheLineBytes = 64;
  int64_t stepBytes = taps * plan.panelWidth * plan.depth(), pace = ceilDiv(stepBytes, plan.side());
  kernel.loop(plan.steps(), [&](const Index &step) {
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
      transformed.store(transformFilter(row, tile), {0, step, first}, 0, {2, size, size});
    }
  });
}

Expr unscaled(Expr result, int64_t tile) {
  // 576 is 9 times 64, and 9 has an inverse modulo 2^32.
  constexpr int32_t ninth = 954437177;
  return tile == 2 ? result >> 2 : result * ninth >> 6;
}

} // namespace tenon::winograd
