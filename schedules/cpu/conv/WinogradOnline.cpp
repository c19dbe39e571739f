// A Winograd convolution whose filters are stored as their 9 taps, in a quarter of the bytes of
// F(4, 3)'s. One packing then suits every size: a large image hardly notices that the filters are
// transformed as they are used, and a very small one is convolved directly. For one panel:
//
//   for block of input channels:
//     filters = G g G', into scratch that stays in L2, while the next block's taps are fetched
//     for position:  for row tile:  sums += data * filters
#include "schedules/cpu/conv/DirectConv.h"
#include "schedules/cpu/conv/LinearMap.h"
#include "schedules/cpu/conv/WinogradSteps.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/PartialSums.h"

namespace tenon::winograd {
namespace {

constexpr int64_t taps = 9;

/// From `stored`, which is [taps, channels, columns], to `filters`, [matrices, channels, columns].
void transformFilters(const Kernel &kernel, const Plan &plan, const Buffer &stored,
                      const Buffer &next, const Buffer &filters, int64_t vectors) {
  int64_t lanes = kernel.target.lanes;
  Lanes whole{2, lanes, lanes};
  kernel.loop(filters.extent(1), [&](const Index &channel) {
    kernel.loop(vectors, [&](const Index &vector) {
      auto tapAt = [&](int64_t y, int64_t x) {
        Point point{y * 3 + x, channel, vector * lanes};
        if (plan.knobs.prefetch)
          next.prefetch(point, 0);
        return stored.load(point, whole);
      };
      linearMap(plan.vertical.filterTransform(0), plan.horizontal.filterTransform(0), tapAt,
                [&](int64_t y, const Values &row) {
                  filters.store(row, {y * plan.horizontal.filters(), channel, vector * lanes}, 0,
                                whole);
                });
    });
  });
}

} // namespace

void OpenTask::convolve(function_ref<void()> byPatches) const {
  if (!plan_.isOnline)
    return byPatches();
  auto directly = [&] {
    GemmKnobs<int64_t> knobs{.rows = plan_.knobs.rows,
                             .vectors = plan_.knobs.vectors,
                             .unroll = 2,
                             .partials = 1,
                             .rowBlocks = 4,
                             .columnBlocks = plan_.outChannels,
                             .streams = 2,
                             .prefetch = 1};
    GemmPlan direct(directProblemOf(cast<ConvOp>(kernel_.op)), kernel_.target, knobs);
    direct.columnBlocks = blocks_.columnBlocks;
    kernel_.loop(kernel_.share(place_[1], blocks_.bands, direct.rowBlocks), [&](const Index &rows) {
      emitDirectBlock(kernel_, direct, 0, 0, rows, place_[0]);
    });
  };
  kernel_.ifInside(0, maximum(plan_.directSaving(), 0), directly, byPatches);
}

void OpenTask::multiplyOnline(const Chunk &panel) const {
  int64_t lanes = kernel_.target.lanes, vectors = ceilDiv(panel.size, lanes);
  int64_t width = plan_.panelWidth, channels = plan_.channelsInBlock(),
          blocks = plan_.inChannels / channels;
  Buffer panels = kernel_.arguments[1].viewed(
      Layout::plain({plan_.panels.count() + 1, taps, plan_.inChannels, width}));
  // In the order of the transform's stores, since L2 takes one stream much faster than 36.
  Layout order = Layout::plain({channels, width / lanes, plan_.filters() + 1, lanes});
  Buffer filters = kernel_.scratch(
      unwrap(order.transposed({2, 0, 1, 3}).reshaped({plan_.filters() + 1, channels, width})));

  kernel_.loop(blocks, [&](const Index &block) {
    auto [carry, nextBlock] = kernel_.divide(block + 1, blocks);
    transformFilters(kernel_, plan_, panels.fixed(0, panel.number).from(1, block * channels),
                     panels.fixed(0, panel.number + carry).from(1, nextBlock * channels), filters,
                     vectors);
    forEachPosition(kernel_, plan_, [&](const Position &position) {
      Buffer inputs = data.fixed(0, position.number).from(1, block * channels);
      Layout ofBlock = inputs.layout();
      ofBlock.dimensions[1] = Layout::plain({channels}).dimensions[0];
      inputs = inputs.viewed(ofBlock);

      kernel_.loop(rowTiles_, band_, [&](const Chunk &rows) {
        RegisterTile tile = multiplyTile(kernel_, inputs, rows, filters.fixed(0, position.filter),
                                         vectors * lanes, {.unroll = unrollFor(plan_, rows)});
        accumulate(kernel_, tile, block, sums.fixed(0, position.number), rows.start);
      });
    });
  });
}

} // namespace tenon::winograd
