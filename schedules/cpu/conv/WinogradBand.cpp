// The loop nest of one task of a Winograd convolution of fixed sizes: a band of whole rows of
// patches, and a block of panels.
//
//   fill the padded band
//   for strip of the band:
//     for patch:  transform its input
//     for panel:
//       for position of the transformed patch:  for row tile:  sums = data * weights
//       for patch:  for vector:  transform its sums;  epilogue
//
// At a position that a trimmed last row or column of patches leaves out, the GEMM has fewer rows.
#include "schedules/cpu/conv/PaddedBand.h"
#include "schedules/cpu/conv/WinogradSteps.h"
#include "schedules/cpu/integer/WinogradFilters.h"

namespace tenon::winograd {
namespace {

class Strip {
public:
  /// `band` counts patches, and `outputs` the columns of the result.
  Strip(Kernel &kernel, const Plan &plan, const Chunk &band, const Chunk &outputs)
      : kernel_(kernel), plan_(plan), band_(band), outputs_(outputs), last_(plan.lastPatch()),
        columns_(ceilDiv(outputs.size, plan.horizontal.tile)) {}

  void transformInputs(const Buffer &padded, const Buffer &data) const {
    int64_t width = (columns_ - 1) * plan_.horizontal.tile + last_.width;
    forEachPatch(width, [&](const Chunk &rows, const Chunk &columns) {
      Buffer corner = padded.from(0, rows.start * plan_.vertical.stride)
                          .from(1, (outputs_.start + columns.start) * plan_.horizontal.stride);
      transformInput(kernel_, plan_, corner, data, patchAt(rows, columns));
    });
  }

  void multiply(const Buffer &data, const Buffer &sums, const Chunk &panel) const {
    if (plan_.isInteger()) {
      Chunks rowTiles = Chunks::even(band_.size * columns_, plan_.knobs.rows);
      return multiplyIntegerPanel(kernel_, plan_, data, sums, panel, rowTiles, rowTiles.count());
    }
    forEachPosition(kernel_, plan_, [&](const Position &position) {
      switchOnTrimming(plan_.vertical, last_.height, position.y, [&](int64_t fewerRows) {
        switchOnTrimming(plan_.horizontal, last_.width, position.x, [&](int64_t fewerColumns) {
          int64_t patches = (band_.size - fewerRows) * (columns_ - fewerColumns);
          if (patches == 0)
            return;
          Chunks rowTiles = Chunks::even(patches, plan_.knobs.rows);
          multiplyPosition(kernel_, plan_, data, sums, panel, position,
                           {rowTiles, rowTiles.count(), rowTiles.count()});
        });
      });
    });
  }

  void finishPanel(const Buffer &sums, const Index &image, const Chunk &panel) const {
    int64_t lanes = kernel_.target.lanes;
    Epilogue epilogue = kernel_.epilogue();
    forEachPatch(outputs_.size, [&](const Chunk &rows, const Chunk &columns) {
      Patch patch = patchAt(rows, columns);
      // A patch that is not trimmed computes all its outputs, whether they exist or not.
      if (last_.width == plan_.horizontal.tile)
        patch.size.width = last_.width;
      kernel_.loop(Chunks::fixed(panel.size, lanes), [&](const Chunk &channels) {
        auto finishRow = [&](int64_t y, const Values &row) {
          Index top = band_.start * plan_.vertical.tile + rows.start + y;
          kernel_.ifInside(top, plan_.height, [&] {
            epilogue.store(
                ArrayRef(row).take_front(columns.size),
                {image, panel.start + channels.start, top, outputs_.start + columns.start}, 3,
                {1, channels.size, lanes});
          });
        };
        transformResult(kernel_, plan_, sums.from(2, channels.start), patch, finishRow);
      });
    });
  }

private:
  /// Gives `body` the rows and the columns of each patch's outputs, in a strip of that `width`.
  void forEachPatch(int64_t width, function_ref<void(const Chunk &, const Chunk &)> body) const {
    int64_t height = (band_.size - 1) * plan_.vertical.tile + last_.height;
    kernel_.loop(Chunks::fixed(height, plan_.vertical.tile), [&](const Chunk &rows) {
      kernel_.loop(Chunks::fixed(width, plan_.horizontal.tile),
                   [&](const Chunk &columns) { body(rows, columns); });
    });
  }

  Patch patchAt(const Chunk &rows, const Chunk &columns) const {
    Patch patch{{rows.size, columns.size}, {}};
    for (int64_t x = 0; x < plan_.horizontal.positions(); ++x) {
      int64_t across = plan_.horizontal.uses(x, last_.width) ? columns_ : columns_ - 1;
      patch.numbers.push_back(rows.number * across + columns.number);
    }
    return patch;
  }

  /// Runs `body` with 1 if the last patch along `axis` leaves out `position`, and else with 0.
  void switchOnTrimming(const WinogradAxis &axis, int64_t lastOutputs, const Index &position,
                        function_ref<void(int64_t)> body) const {
    int64_t leftOut = 0;
    for (int64_t each = 0; each < axis.positions(); ++each)
      leftOut |= axis.uses(each, lastOutputs) ? 0 : 1 << each;
    if (leftOut == 0)
      return body(0);
    Index bit = Index::of(kernel_.value(leftOut) >> kernel_.value(position) & 1, 0, 1);
    kernel_.switchOn(bit, 0, 1, body);
  }

  Kernel &kernel_;
  const Plan &plan_;
  Chunk band_, outputs_;
  PatchSize last_;
  int64_t columns_; ///< of patches
};

} // namespace

void generateFixed(Kernel &kernel, const Plan &plan) {
  Point task = kernel.task({plan.columnBlocks, plan.images, plan.bands.count()});
  const Index &columnBlock = task[0], &image = task[1], &bandNumber = task[2];
  const WinogradAxis &vertical = plan.vertical, &horizontal = plan.horizontal;
  Buffer padded = kernel.scratch(
      Layout::plain({vertical.reach(plan.bands.largest() * vertical.tile),
                     horizontal.reach(plan.patchesAcross * horizontal.tile), plan.inChannels}),
      kernel.arguments[0].element());
  // The data comes next, so a last vector of channels may reach past the band's end.
  Buffer data = scratchForData(kernel, plan), sums = scratchForSums(kernel, plan);
  Range panels = kernel.share(columnBlock, plan.columnBlocks, plan.panels.count());
  Chunks strips = Chunks::fixed(plan.width, plan.strips.largest() * horizontal.tile);

  kernel.loop(plan.bands, {bandNumber, bandNumber + 1}, [&](const Chunk &band) {
    fillBand(kernel, kernel.arguments[0].fixed(0, image), padded, cast<ConvOp>(kernel.op).getPads(),
             band.start * (vertical.tile * vertical.stride),
             vertical.reach(band.size * vertical.tile));
    kernel.loop(strips, [&](const Chunk &outputs) {
      Strip strip(kernel, plan, band, outputs);
      strip.transformInputs(padded, data);
      kernel.loop(plan.panels, panels, [&](const Chunk &panel) {
        strip.multiply(data, sums, panel);
        strip.finishPanel(sums, image, panel);
      });
    });
  });
}

} // namespace tenon::winograd
