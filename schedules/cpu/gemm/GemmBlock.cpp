#include "schedules/cpu/gemm/GemmBlock.h"

#include "schedules/emit/KLoop.h"
#include "schedules/emit/Widening.h"

namespace tenon {
namespace {

class GemmBlock {
public:
  GemmBlock(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands, Range rowTiles,
            Range panels)
      : kernel_(kernel), plan_(plan), knobs_(plan.knobs), operands_(operands),
        rowTiles_(std::move(rowTiles)), panels_(std::move(panels)),
        packed_(packedNarrowingOf(kernel)) {}

  void emit() const {
    if (packed_ && knobs_.staging)
      emitWidenedPanels();
    else if (!packed_ && (knobs_.staging || lacksVectors()))
      emitCopiedPanels();
    else if (knobs_.rowsOuter)
      emitRowsOuter();
    else
      emitPanelsOuter();
  }

private:
  /// True if the columns of B are not adjacent in memory. Only a copy can then be read in vectors,
  /// whatever the schedule says: layouts are assigned after schedules are chosen.
  bool lacksVectors() const { return operands_.b.layout().runAlong(1) == 1 && plan_.problem.n > 1; }

  //   for row tile:  for panel:  multiply
  void emitRowsOuter() const {
    kernel_.loop(plan_.rowTiles, rowTiles_, [&](const Chunk &rows) {
      kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) { emitInPlace(rows, panel); });
    });
  }

  //   for panel:  for row tile:  multiply
  void emitPanelsOuter() const {
    kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) {
      kernel_.loop(plan_.rowTiles, rowTiles_, [&](const Chunk &rows) { emitInPlace(rows, panel); });
    });
  }

  //   for panel:
  //     copy it
  //     for row tile:  multiply by the copy
  void emitCopiedPanels() const {
    Buffer copy = stagingBuffer();
    kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) {
      copyMatrix(kernel_, storedPanel(panel), copy, plan_.problem.k, panel.size);
      kernel_.loop(plan_.rowTiles, rowTiles_,
                   [&](const Chunk &rows) { emitTile(rows, panel, copy, knobs_.unroll); });
    });
  }

  //   for panel:
  //     first row tile:       multiply, and keep each vector of weights that is widened
  //     for other row tiles:  multiply by what was kept
  void emitWidenedPanels() const {
    Buffer widened = stagingBuffer();
    auto widenAndKeep = [&](Expr stored, const Point &point, Lanes lanes) {
      Expr value = widen(stored, *packed_);
      widened.store(value, point, lanes);
      return value;
    };
    Index second = rowTiles_.begin + 1;
    kernel_.loop(plan_.panels, panels_, [&](const Chunk &panel) {
      kernel_.loop(plan_.rowTiles, {rowTiles_.begin, second}, [&](const Chunk &rows) {
        emitTile(rows, panel, storedPanel(panel), stagingUnroll, widenAndKeep);
      });
      kernel_.loop(plan_.rowTiles, {second, rowTiles_.end},
                   [&](const Chunk &rows) { emitTile(rows, panel, widened, knobs_.unroll); });
    });
  }

  /// One register tile, from B as it is stored.
  void emitInPlace(const Chunk &rows, const Chunk &panel) const {
    emitTile(rows, panel, storedPanel(panel), knobs_.unroll,
             [&](Expr stored, const Point &, Lanes) {
               return packed_ ? widen(stored, *packed_) : stored;
             });
  }

  void emitTile(const Chunk &rows, const Chunk &panel, const Buffer &b, int64_t unroll,
                KLoopOptions::Convert convert = nullptr) const {
    KLoopOptions options{.unroll = unroll,
                         .partials = knobs_.partials,
                         .streams = knobs_.streams,
                         .convert = convert};
    if (packed_)
      options.longestSum = longestPackedSum;

    // The row tiles between them fetch the next panel, which after the last is the next layer's.
    auto prefetchNextPanel = [&](const Index &k, int64_t steps) {
      prefetchShare(packedPanel(panel.number + 1), rows.number - rowTiles_.begin,
                    plan_.rowTilesInBlock(), k, steps);
    };
    if (knobs_.prefetch && packed_ && !knobs_.rowsOuter && plan_.rowTilesInBlock() > 1)
      options.prefetch = prefetchNextPanel;
    if (knobs_.prefetchResult)
      operands_.epilogue.prefetch(rows, panel);

    // A packed panel is padded with zeros to whole vectors.
    int64_t columns = packed_ ? roundUp(panel.size, kernel_.target.lanes) : panel.size;
    RegisterTile tile = multiplyTile(kernel_, operands_.a, rows, b, columns, options);
    operands_.epilogue.store(tile, rows.start, panel.start, panel.size);
  }

  Buffer stagingBuffer() const {
    return kernel_.scratch(Layout::plain({plan_.problem.k, plan_.width}), plan_.problem.element);
  }

  Buffer storedPanel(const Chunk &panel) const {
    return packed_ ? packedPanel(panel.number) : operands_.b.from(1, panel.start);
  }

  Buffer packedPanel(const Index &number) const {
    // One more than there are, for the prefetch.
    int64_t count = (plan_.problem.batch * plan_.panels.count() + 1).fixed();
    return operands_.b.viewed(Layout::plain({count, plan_.problem.k, plan_.width}))
        .fixed(0, operands_.packedMatrix * plan_.panels.count() + number);
  }

  /// ONNX Runtime sums a packed weight in blocks twice as long as other operands, and so does this.
  static constexpr int64_t longestPackedSum = 2 * longestGemmSum;

  Kernel &kernel_;
  const GemmPlan &plan_;
  const GemmKnobs<int64_t> &knobs_;
  const GemmOperands &operands_;
  Range rowTiles_, panels_;
  std::optional<Narrowing> packed_;
};

} // namespace

void emitGemmBlock(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Range &rowTiles, const Range &panels) {
  GemmBlock(kernel, plan, operands, rowTiles, panels).emit();
}

std::optional<Narrowing> packedNarrowingOf(const Kernel &kernel) {
  std::optional<Packing> packing = choiceOf(kernel.op).preferences.packing;
  if (!packing)
    return std::nullopt;
  invariant(std::holds_alternative<PanelPacking>(*packing), "a GEMM's weight is packed in panels");
  return std::get<PanelPacking>(*packing).narrowing;
}

} // namespace tenon
