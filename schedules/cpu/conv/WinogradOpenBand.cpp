// The loop nest of one task of a Winograd convolution with open sizes: a band of patches, as
// OpenBands.h cuts them, and a block of panels.
//
//   for line of patches:  stage its input;  for patch:  transform that
//   for panel:
//     for position of the transformed patch:  for row tile:  sums = data * weights
//     for patch:  for vector:  transform its sums;  epilogue, of the pixels that exist
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/WinogradSteps.h"

namespace tenon::winograd {
namespace {

/// Some adjacent patches.
struct Line {
  Index image, top;
  Range columns;    ///< counted in patches
  Index firstPatch; ///< the number of the one in column 0
};

void forEachLineOf(const Kernel &kernel, const Plan &plan, const Range &patches,
                   function_ref<void(const Line &)> body) {
  forEachLine(kernel, patches, plan.patchesAcross, [&](const Index &line, const Range &columns) {
    Point place = kernel.split(line, {plan.images, plan.patchesDown()});
    body({place[0], place[1] * plan.vertical.tile, columns, line * plan.patchesAcross});
  });
}

void transformLine(const Kernel &kernel, const Plan &plan, const Line &line, const Buffer &padded,
                   const Buffer &data) {
  const WinogradAxis &vertical = plan.vertical, &horizontal = plan.horizontal;
  ArrayRef<int64_t> pads = cast<ConvOp>(kernel.op).getPads();
  Index first = line.columns.begin;
  int64_t step = horizontal.tile * horizontal.stride;
  stageLines(kernel, kernel.arguments[0].fixed(0, line.image), padded,
             {line.top * vertical.stride - pads[0], first * step - pads[1]},
             vertical.reach(vertical.tile), 1,
             horizontal.reach((line.columns.end - first) * horizontal.tile));
  kernel.loop(line.columns, [&](const Index &column) {
    transformInput(kernel, plan, padded.from(1, (column - first) * step), data,
                   Patch::whole(plan, line.firstPatch + column));
  });
}

void finishLine(const Kernel &kernel, const Plan &plan, const Line &line, const Buffer &sums,
                const Chunk &panel) {
  int64_t lanes = kernel.target.lanes, tile = plan.horizontal.tile;
  Epilogue epilogue = kernel.epilogue();
  // Only whole rows of a patch can be transposed in registers.
  bool storesRows = kernel.arguments.back().isAcross(3, 1);
  kernel.loop(line.columns, [&](const Index &column) {
    kernel.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
      auto finishRow = [&](int64_t y, const Values &row) {
        auto store = [&](int64_t x, int64_t count) {
          epilogue.store(
              ArrayRef(row).slice(x, count),
              {line.image, panel.start + channels.start, line.top + y, column * tile + x}, 3,
              {1, channels.size, lanes});
        };
        auto storeEach = [&] {
          for (int64_t x = 0; x < tile; ++x)
            kernel.ifInside(column * tile + x, plan.width, [&] { store(x, 1); });
        };
        kernel.ifInside(line.top + y, plan.height, [&] {
          if (!storesRows)
            return storeEach();
          kernel.ifInside(
              column * tile + (tile - 1), plan.width, [&] { store(0, tile); }, storeEach);
        });
      };
      transformResult(kernel, plan, sums.from(2, channels.start),
                      Patch::whole(plan, line.firstPatch + column), finishRow);
    });
  });
}

} // namespace

void generateOpen(Kernel &kernel, const Plan &plan) {
  OpenTask task(kernel, plan);
  Buffer padded = scratchForLines(kernel, plan.vertical.reach(plan.vertical.tile),
                                  plan.horizontal.reach(plan.patches * plan.horizontal.tile),
                                  plan.inChannels, kernel.arguments[0].element());
  task.convolve([&] {
    forEachLineOf(kernel, plan, task.patches,
                  [&](const Line &line) { transformLine(kernel, plan, line, padded, task.data); });
    task.forEachPanel([&](const Chunk &panel) {
      forEachLineOf(kernel, plan, task.patches,
                    [&](const Line &line) { finishLine(kernel, plan, line, task.sums, panel); });
    });
  });
}

} // namespace tenon::winograd
