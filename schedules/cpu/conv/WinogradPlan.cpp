// How a Winograd convolution is cut into patches, bands and panels. Winograd.cpp chooses the knobs.
#include "schedules/cpu/conv/OpenBands.h"
#include "schedules/cpu/conv/Winograd.h"
#include "schedules/model/Bytes.h"

namespace tenon::winograd {
namespace {

/// With more patches along an axis, trimming the last saves too little to repay its code.
constexpr int64_t mostTrimmedPatches = 8;

} // namespace

bool numbersPatches(Operation *conv) {
  return hasOpenSizes(conv) || rankOf(conv->getResult(0)) == 3;
}

MultiplyAdd multiplyAddOf(Operation *conv, const Target &target) {
  if (multipliesBytes(conv))
    return MultiplyAdd::of(Dot::Int16, conv->getContext(), target, hasUnsignedInput(conv));
  return MultiplyAdd::of(elementOf(conv->getOperand(0)), target);
}

Plan::Plan(Operation *conv, const Target &target, const Knobs<int64_t> &knobs)
    : multiplyAdd(multiplyAddOf(conv, target)), knobs(knobs),
      vertical(WinogradAxis::of(cast<ConvOp>(conv), knobs.tile)[0]),
      horizontal(WinogradAxis::of(cast<ConvOp>(conv), knobs.tile)[1]),
      isNumbered(numbersPatches(conv)), dilation(cast<ConvOp>(conv).getDilations().back()),
      inChannels(shapeOf(conv->getOperand(0))[1].fixed()),
      outChannels(shapeOf(conv->getResult(0))[1].fixed()),
      panelWidth(std::min(knobs.vectors * target.lanes, roundUp(outChannels, target.lanes))),
      panels(Chunks::fixed(outChannels, panelWidth)),
      columnBlocks(std::min(knobs.columnBlocks, panels.count().fixed())),
      patches(knobs.band * knobs.rows) {
  resize(shapeOf(conv->getResult(0)));
  if (isNumbered)
    return;
  bands = Chunks::even(patchesDown(), knobs.band);
  strips = Chunks::fixed(patchesAcross, knobs.columns > 0 ? knobs.columns : patchesAcross);
  patches = bands.largest() * strips.largest();
}

void Plan::resize(ArrayRef<Extent> result) {
  images = result[0];
  height = result.size() == 3 ? 1 : result[2];
  width = result.back();
  patchesAcross = ceilDiv(width, horizontal.tile * dilation) * dilation;
}

PatchSize Plan::lastPatch() const {
  if (isNumbered || isInteger())
    return wholePatch();
  auto along = [](const Chunks &parts, Extent outputs, int64_t tile) {
    bool trims = parts.count() == 1 && parts.largest() <= mostTrimmedPatches;
    return trims ? (outputs.fixed() - 1) % tile + 1 : tile;
  };
  return {along(bands, height, vertical.tile), along(strips, width, horizontal.tile)};
}

int64_t Plan::weightBytes() const {
  int64_t taps = vertical.taps * horizontal.taps;
  int64_t filterBytes = isInteger() ? taps : (isOnline ? taps : filters()) * floatBytes;
  return filterBytes * runs() * run() * panels.count().fixed() * panelWidth;
}

int64_t Plan::channelsInBlock() const {
  // Enough to repay loading and storing the sums, and few enough to stay in L2.
  constexpr int64_t most = 64;
  int64_t channels = std::min(inChannels, most);
  while (inChannels % channels != 0)
    --channels;
  return channels;
}

Extent Plan::directSaving() const {
  // Transforming a filter takes about as long as multiplying this many more patches by it.
  constexpr int64_t transformInPatches = 4;
  return positions() * allPatches() + filters() * transformInPatches -
         vertical.taps * horizontal.taps * images * height * width;
}

OpenBlocks::OpenBlocks(const Plan &plan, const Target &target, Extent threads) {
  Extent rowTiles = ceilDiv(plan.allPatches(), plan.knobs.rows);
  Extent fewest = ceilDiv(rowTiles, plan.knobs.band);
  // Threads that share a band each transform it, and those that do not each read all the weights.
  bool areWeightsLarge = plan.weightBytes() > target.l2Bytes;
  Extent sharers = threads / maximum(areWeightsLarge ? fewest : rowTiles, 1);
  columnBlocks = minimum(maximum(sharers, plan.columnBlocks), plan.panels.count());
  // As many bands for one thread as for another.
  bands = maximum(minimum(roundUp(fewest, maximum(threads / columnBlocks, 1)), rowTiles), 1);
}

} // namespace tenon::winograd
