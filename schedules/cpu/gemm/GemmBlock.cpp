#include "schedules/cpu/gemm/GemmBlock.h"

#include "schedules/cpu/integer/IntegerGemm.h"
#include "schedules/cpu/integer/Residual.h"
#include "schedules/cpu/integer/RowPairs.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/TileLoop.h"
#include "schedules/emit/Widening.h"

namespace tenon {
namespace {

class GemmBlock {
public:
  GemmBlock(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands, Range rowTiles,
            Range panels, std::optional<Buffer> rowPairs = std::nullopt)
      : kernel_(kernel), plan_(plan), knobs_(plan.knobs), operands_(operands),
        rowTiles_(std::move(rowTiles)), panels_(std::move(panels)),
        packed_(packedNarrowingOf(kernel)), multiplyAdd_(plan.problem.multiplyAdd(kernel.target)),
        rowPairs_(std::move(rowPairs)) {
    if (plan.problem.hasResidual())
      residual_.emplace(kernel, plan, operands, rowTiles_);
  }

  void emit() const {
    if (!streamsFewRows())
      return emitManyRows(1);
    kernel_.ifInside(
        plan_.rowTiles.count(), 2,
        [&] {
          GemmBlock rest = *this;
          rest.panels_.begin = emitLoneRow();
          rest.emitFewRows();
        },
        [&] { emitManyRows(2); });
  }

private:
  using Multiply = function_ref<RegisterTile(const Chunk &rows)>;

  /// True if B cannot be read in whole vectors where it lies, whatever the schedule says: layouts
  /// are assigned after schedules are chosen.
  bool needsCopy() const {
    Extent n = plan_.problem.n;
    return !packed_ && (plan_.problem.isInWords() || n.isOpen() ||
                        (operands_.b.layout().runAlong(1) == 1 && n > 1));
  }

  /// Whether open rows have code of their own for when they make just one tile.
  bool streamsFewRows() const {
    return plan_.problem.m.isOpen() && !needsCopy() && (knobs_.streams > 1 || knobs_.staging);
  }

  /// If there is just one row, multiplies it by several panels at once, each a stream of its own.
  /// Gives the first panel that is left to do.
  Index emitLoneRow() const {
    MicroKernel micro{multiplyAdd_, 1, knobs_.streams * plan_.width / kernel_.target.lanes};
    Extent m = plan_.problem.m, k = plan_.problem.k, width = knobs_.streams * plan_.width;
    if (!packed_ || plan_.problem.isInWords() || knobs_.streams == 1 || m.lowest() > 1 ||
        plan_.problem.n < width || micro.vectors + spareRegisters > kernel_.target.registers)
      return panels_.begin;

    Index wholeEnd = kernel_.min(panels_.end, ifEqual(m, 1, plan_.problem.n / plan_.width, 0));
    Index groups =
        kernel_.divide(kernel_.max(wholeEnd, panels_.begin) - panels_.begin, knobs_.streams).first;
    Buffer sums = kernel_.scratch(Layout::plain({1, width}), multiplyAdd_.accumulator);
    auto convert = [&](Expr stored, const Point &, Lanes) { return asOperand(stored); };
    kernel_.loop({0, groups}, [&](const Index &group) {
      Index first = panels_.begin + group * knobs_.streams;
      Buffer panels = packedPanel(first).viewed(Layout::blocked({k, width}, 1, plan_.width, 0));
      multiplyTile(kernel_, operands_.a, {0, 0, 1}, panels, width.fixed(),
                   {.unroll = shortUnroll, .longestSum = longestPackedSum, .convert = convert})
          .store(sums, 0, 0);
      operands_.epilogue.storeFrom(sums, {0, first * plan_.width}, 1, width);
    });
    Value left = kernel_.value(panels_.begin + groups * knobs_.streams);
    return Index::of(left, 0, plan_.panels.count());
  }

  /// Open rows that make one tile. Each element of B is used once, so it is streamed.
  void emitFewRows() const {
    // Short panels follow each other in one long stream, which splitting each would only break up.
    int64_t shortPanelBytes = (hasWideVectors(kernel_.target) ? 64 : 16) << 10;
    Extent panelBytes = plan_.problem.k * stepLength() * bytesOf(operands_.b.element());
    bool isShort = !plan_.problem.isInWords() && isSurelyBelow(panelBytes, shortPanelBytes);
    forEachPanel([&](const Panel &panel) {
      forEachTile(rowTiles_, 1, panel, [&](const Chunk &rows) {
        MicroKernel micro{multiplyAdd_, rows.size, plan_.width / kernel_.target.lanes};
        int64_t partials = micro.usefulPartials(kernel_.target);
        return multiplyInPlace(rows, panel,
                               {.unroll = std::max({shortUnroll, partials, knobs_.streams}),
                                .partials = partials,
                                .streams = isShort ? 1 : knobs_.streams});
      });
    });
  }

  /// The whole product has at least `fewestTiles` row tiles.
  void emitManyRows(int64_t fewestTiles) const {
    if (!packed_ && (knobs_.staging || needsCopy()))
      emitCopiedPanels(fewestTiles);
    else if (knobs_.staging && plan_.problem.m.isFixed())
      emitWidenedPanels();
    else if (knobs_.staging)
      kernel_.ifInside(
          rowTiles_.end - rowTiles_.begin, rowTilesThatRepayStaging,
          [&] { emitPanelsOuter(fewestTiles); }, [&] { emitWidenedPanels(); });
    else if (knobs_.rowsOuter)
      emitRowsOuter(fewestTiles);
    else
      emitPanelsOuter(fewestTiles);
  }

  //   for row tile:  for panel:  multiply
  void emitRowsOuter(int64_t fewestTiles) const {
    if (isFixed({plan_.problem.m, plan_.problem.n}))
      return kernel_.loop(plan_.rowTiles, rowTiles_, [&](const Chunk &rows) {
        forEachPanel([&](const Panel &panel) {
          operands_.epilogue.store(multiplyInPlace(rows, panel, optionsOfMany()), rows.start,
                                   panel.start, panel.size.fixed());
        });
      });
    kernel_.loop(rowTiles_, [&](const Index &tile) {
      forEachPanel([&](const Panel &panel) { emitInPlace({tile, tile + 1}, fewestTiles, panel); });
    });
  }

  //   for panel:  for row tile:  multiply
  void emitPanelsOuter(int64_t fewestTiles) const {
    forEachPanel([&](const Panel &panel) { emitInPlace(rowTiles_, fewestTiles, panel); });
  }

  //   for panel:
  //     copy it
  //     for row tile:  multiply by the copy
  void emitCopiedPanels(int64_t fewestTiles) const {
    Buffer copy = stagingBuffer();
    forEachPanel([&](const Panel &panel) {
      if (plan_.problem.isInWords())
        stageWords(kernel_, plan_, storedPanel(panel), panel.size, copy);
      else
        copyMatrix(kernel_, storedPanel(panel), copy, plan_.problem.k, panel.size);
      forEachTile(rowTiles_, fewestTiles, panel,
                  [&](const Chunk &rows) { return multiply(rows, panel, copy, optionsOfMany()); });
    });
  }

  //   for panel:
  //     first row tile:       multiply, and keep each vector of weights that is widened
  //     for other row tiles:  multiply by what was kept
  void emitWidenedPanels() const {
    Buffer widened = stagingBuffer();
    auto widenAndKeep = [&](Expr stored, const Point &point, Lanes lanes) {
      Expr value = asOperand(stored);
      widened.store(value, point, lanes);
      return value;
    };
    KLoopOptions keeping = optionsOfMany();
    keeping.unroll = stagingUnroll;
    keeping.convert = widenAndKeep;
    Index second = rowTiles_.begin + 1;
    forEachPanel([&](const Panel &panel) {
      forEachTile(
          {rowTiles_.begin, second}, rowTilesThatRepayStaging, panel,
          [&](const Chunk &rows) { return multiply(rows, panel, storedPanel(panel), keeping); });
      forEachTile({second, rowTiles_.end}, rowTilesThatRepayStaging, panel, [&](const Chunk &rows) {
        return multiply(rows, panel, widened, optionsOfMany());
      });
    });
  }

  void emitInPlace(const Range &rowTiles, int64_t fewestTiles, const Panel &panel) const {
    forEachTile(rowTiles, fewestTiles, panel,
                [&](const Chunk &rows) { return multiplyInPlace(rows, panel, optionsOfMany()); });
  }

  void forEachPanel(function_ref<void(const Panel &)> body) const {
    tenon::forEachPanel(kernel_, plan_.panels, panels_, [&](const Panel &panel) {
      if (residual_)
        residual_->multiply(panel.number);
      body(panel);
    });
  }

  void forEachTile(const Range &rowTiles, int64_t fewestTiles, const Panel &panel,
                   Multiply multiply) const {
    TileLoop{kernel_,
             plan_.rowTiles,
             panel,
             operands_.epilogue,
             multiplyAdd_.accumulator,
             TileLoop::lowestOf(plan_.rowTiles, fewestTiles)}
        .emit(rowTiles, multiply);
  }

  /// With open rows, the streams are for when they are few.
  KLoopOptions optionsOfMany() const {
    return {.unroll = knobs_.unroll,
            .partials = knobs_.partials,
            .streams = plan_.problem.m.isFixed() ? knobs_.streams : 1};
  }

  /// One register tile, from B as it is stored.
  RegisterTile multiplyInPlace(const Chunk &rows, const Panel &panel, KLoopOptions options) const {
    auto convert = [&](Expr stored, const Point &, Lanes) {
      return packed_ ? asOperand(stored) : stored;
    };
    options.convert = convert;
    return multiply(rows, panel, storedPanel(panel), options);
  }

  RegisterTile multiply(const Chunk &rows, const Panel &panel, const Buffer &b,
                        KLoopOptions options) const {
    if (packed_)
      options.longestSum = longestPackedSum;
    bool isAlone = plan_.problem.m.isOpen() && rows.size < TileLoop::lowestOf(plan_.rowTiles, 2);
    if (isAlone)
      options.partials =
          MicroKernel{multiplyAdd_, rows.size, plan_.width / kernel_.target.lanes}.usefulPartials(
              kernel_.target);
    // A weight that is worth streaming often meets a few dozen rows, whose tiles are all lower.
    if (plan_.problem.m.isOpen() && rows.size < plan_.rowTiles.largest() && knobs_.streams == 1)
      options.unroll = std::max(std::min(options.unroll, shortUnroll), options.partials);

    // The row tiles between them fetch the next panel, which after the last is the next layer's.
    auto prefetchNextPanel = [&](const Index &k, int64_t steps) {
      prefetchShare(kernel_, packedPanel(panel.number + 1), rows.number - rowTiles_.begin,
                    plan_.rowTilesInBlock(), k, steps);
    };
    bool isStreamed = plan_.problem.m.isOpen() ? options.streams > 1 : plan_.rowTilesInBlock() == 1;
    if (knobs_.prefetch && packed_ && !knobs_.rowsOuter && !isStreamed && !isAlone)
      options.prefetch = prefetchNextPanel;

    // A packed panel is padded with zeros to whole vectors. The copy of an open one is read whole.
    int64_t columns = panel.size.high().fixed();
    if (knobs_.prefetchResult)
      operands_.epilogue.prefetch(rows, {panel.number, panel.start, columns});
    if (packed_)
      columns = roundUp(columns, kernel_.target.lanes);
    if (!plan_.problem.isInWords())
      return multiplyTile(kernel_, operands_.a, rows, b, columns, options);

    options.dot = multiplyAdd_;
    options.run = plan_.problem.words.run;
    auto inOrder = [&](const Index &k, int64_t word) {
      return offsetOfWord(kernel_, plan_, operands_, panel.number, k, word);
    };
    if (multiplyAdd_.dot == Dot::MaddubsTwice)
      options.offsetOfWord = inOrder;
    if (rowPairs_)
      options.copyOfWords = rowPairs_->fixed(0, rows.number - rowTiles_.begin);
    RegisterTile tile = multiplyTile(kernel_, operands_.a, rows, b, columns, options);
    if (residual_)
      residual_->addTo(tile, rows);
    return tile;
  }

  /// What a vector of a packed weight stands for.
  Expr asOperand(Expr stored) const {
    return plan_.problem.isInWords() ? extend(stored, plan_.problem.element, /*isUnsigned=*/false)
                                     : widen(stored, *packed_);
  }

  /// The elements of one step of a panel.
  int64_t stepLength() const { return plan_.width * plan_.problem.depth(); }

  Buffer stagingBuffer() const {
    return kernel_.scratch(Layout::plain({plan_.problem.k, stepLength()}), plan_.problem.element);
  }

  Buffer storedPanel(const Panel &panel) const {
    return packed_ ? packedPanel(panel.number) : operands_.b.from(1, panel.start);
  }

  Buffer packedPanel(const Index &number) const {
    // One more than there are, for the prefetch.
    Extent count = plan_.problem.batch * plan_.panels.count() + 1;
    return operands_.b.viewed(Layout::plain({count, plan_.problem.k, stepLength()}))
        .fixed(0, operands_.packedMatrix * plan_.panels.count() + number);
  }

  /// Open rows have a tile of each height, so those that are seldom hot keep their code short.
  static constexpr int64_t shortUnroll = 2;

  /// Beside a lone row's accumulators: for an element of A, a vector of B, and widening that.
  static constexpr int64_t spareRegisters = 3;

  /// ONNX Runtime sums a packed weight in blocks twice as long as other operands, and so does this.
  static constexpr int64_t longestPackedSum = 2 * longestGemmSum;

  Kernel &kernel_;
  const GemmPlan &plan_;
  const GemmKnobs<int64_t> &knobs_;
  const GemmOperands &operands_;
  Range rowTiles_, panels_;
  std::optional<Narrowing> packed_;
  MultiplyAdd multiplyAdd_;
  std::optional<Buffer> rowPairs_; ///< a copy of `rowTiles_`
  std::optional<Residual> residual_;
};

} // namespace

void emitGemmBlock(Kernel &kernel, const GemmPlan &plan, const GemmOperands &operands,
                   const Range &rowTiles, const Range &panels) {
  // The last word of an A in scratch may reach past its end.
  if (plan.problem.words.run % plan.problem.depth() != 0)
    kernel.scratch(Layout::plain({plan.problem.depth()}), plan.problem.element);
  if (!plan.problem.words.pairsRows)
    return GemmBlock(kernel, plan, operands, rowTiles, panels).emit();
  forEachInPairs(kernel, plan, operands.a, rowTiles, [&](const Range &some, const Buffer &pairs) {
    GemmBlock(kernel, plan, operands, some, panels, pairs).emit();
  });
}

std::optional<Narrowing> packedNarrowingOf(const Kernel &kernel) {
  std::optional<Packing> packing = choiceOf(kernel.op).preferences.packing;
  if (!packing)
    return std::nullopt;
  if (std::holds_alternative<DotPacking>(*packing))
    return Narrowing{Storage::Int8};
  invariant(std::holds_alternative<PanelPacking>(*packing), "a GEMM's weight is packed in panels");
  return std::get<PanelPacking>(*packing).narrowing;
}

} // namespace tenon
