// The loop nest of one task of a Winograd convolution of fixed sizes: a band of whole rows of
// patches, and a block of panels.
//
//   fill the padded band;  for patch:  transform its input
//   for panel:
//     for position of the transformed patch:  for row tile:  sums = data * weights
//     for patch:  for vector:  transform its sums;  epilogue
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/conv/WinogradSteps.h"

namespace tenon::winograd {
namespace {

void finishPanel(Kernel &kernel, const Plan &plan, const Buffer &sums, const Index &image,
                 const Chunk &band, const Chunk &panel) {
  int64_t lanes = kernel.target.lanes;
  Epilogue epilogue = kernel.epilogue();
  kernel.loop(band.size, [&](const Index &patchRow) {
    kernel.loop(Chunks::fixed(plan.width, plan.knobs.tile), [&](const Chunk &columns) {
      kernel.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
        Index patch = patchRow * plan.patchesAcross + columns.number;
        transformResult(
            kernel, plan, sums, patch, channels.start, [&](int64_t y, const Values &row) {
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

void generateFixed(Kernel &kernel, const Plan &plan) {
  Point task = kernel.task({plan.columnBlocks, plan.images, plan.bands.count()});
  Index columnBlock = task[0], image = task[1], bandNumber = task[2];
  int64_t tile = plan.knobs.tile;
  Buffer padded = kernel.scratch(Layout::plain({plan.bands.largest() * tile + 2,
                                                plan.patchesAcross * tile + 2, plan.inChannels}),
                                 kernel.arguments[0].element());
  Buffer data = transformedScratch(kernel, plan, plan.inChannels, plan.multiplyAdd.operand);
  Buffer sums = transformedScratch(kernel, plan, plan.panelWidth, plan.multiplyAdd.accumulator);

  kernel.loop(plan.bands, {bandNumber, bandNumber + 1}, [&](const Chunk &band) {
    fillBand(kernel, kernel.arguments[0].fixed(0, image), padded, cast<ConvOp>(kernel.op).getPads(),
             band.start * tile, band.size * tile + 2);
    Extent patches = band.size * plan.patchesAcross;
    kernel.loop(patches, [&](const Index &patch) {
      Point place = kernel.split(patch, {band.size, plan.patchesAcross});
      transformInput(kernel, plan, padded, place[0] * tile, place[1] * tile, data, patch);
    });
    Chunks rowTiles = Chunks::even(patches, plan.knobs.rows);
    Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
    kernel.loop(plan.panels, panels, [&](const Chunk &panel) {
      multiplyPanel(kernel, plan, data, sums, panel, rowTiles, rowTiles.count(), rowTiles.count());
      finishPanel(kernel, plan, sums, image, band, panel);
    });
  });
}

} // namespace tenon::winograd
