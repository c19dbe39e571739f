// A task prepares its rows of activations, and then goes through its panels in one of two ways.
// Streamed. A few rows are bound by memory, and a core gets more bandwidth from several streams
// than from one. So the task's panels are cut into `streams` stretches, which are read side by
// side:
//   for position in a stretch:
//     for row:  a tile of that panel of each of `streams` stretches
//   the epilogue of all the task's columns
// Staged. More rows share the work of unpacking the weights:
//   for `vectors` panels:
//     unpack them into scratch
//     for tile of rows:  the tile, which fetches a part of the next panels; its epilogue
#include "schedules/cpu/blocks/BlockMatmul.h"
#include "schedules/cpu/blocks/BlockTile.h"

namespace tenon {
namespace {

class BlockLoops {
public:
  BlockLoops(Kernel &kernel, const BlockMatmulKnobs &knobs)
      : kernel_(kernel), knobs_(knobs),
        arithmetic_(BlockArithmetic::of(cast<BlockMatmulOp>(kernel.op), kernel.target)),
        weight_(kernel.arguments[1]), rows_(kernel.arguments.back().extent(0)),
        columns_(kernel.arguments.back().extent(1).fixed()), lanes_(arithmetic_.packing.width),
        panels_(weight_.extent(0).fixed()), blocks_(weight_.extent(1).fixed()),
        band_(std::clamp<int64_t>(rows_.highest(), 1, knobs.band)),
        activations_(kernel, arithmetic_, band_) {}

  void emit() const {
    BlockTasks tasks(rows_, panels_, knobs_);
    Point task = kernel_.task({tasks.rowParts, tasks.columnParts});
    Range rows = kernel_.share(task[0], tasks.rowParts, rows_);
    Range groups = kernel_.share(task[1], tasks.columnParts, ceilDiv(panels_, knobs_.vectors));
    Range panels(groups.begin * knobs_.vectors, kernel_.min(groups.end * knobs_.vectors, panels_));
    kernel_.ifInside(
        rows_, knobs_.streamedRows + 1, [&] { emitStreamed(panels); },
        [&] { emitStaged(rows, groups); });
  }

private:
  /// A tile that reaches past `last` computes that panel again.
  PackedPanel panelAt(const Index &number, const Index &last) const {
    return {kernel_, arithmetic_, weight_.fixed(0, kernel_.min(number, last))};
  }

  BlockTile emptyTile() const { return {kernel_, arithmetic_, activations_, blocks_}; }

  /// Every task has all the rows, since they are few.
  void emitStreamed(const Range &panels) const {
    int64_t mostRows = std::min(knobs_.streamedRows, band_);
    Index rows = rows_.isFixed() ? Index(rows_) : Index::of(kernel_.value(rows_), 1, mostRows);
    Index count = Index::of(kernel_.value(panels.end - panels.begin), 1, panels_);
    Index stretch = kernel_.divide(count + (knobs_.streams - 1), knobs_.streams).first;
    // The first weights arrive while the activations are prepared.
    kernel_.loop(knobs_.prefetch, [&](const Index &line) {
      for (int64_t stream = 0; stream < knobs_.streams; ++stream)
        weight_.prefetch({panels.begin + stretch * stream, 0, 0}, line * wordsPerLine);
    });
    kernel_.loop({0, rows}, [&](const Index &row) { activations_.prepare(row, row); });

    Buffer totals = kernel_.scratch({mostRows, (panels_ + knobs_.streams) * lanes_});
    kernel_.loop({0, stretch}, [&](const Index &position) {
      auto numbers = llvm::map_to_vector<4>(
          llvm::seq(knobs_.streams), [&](int64_t stream) { return stretch * stream + position; });
      auto streams = llvm::map_to_vector<4>(numbers, [&](const Index &number) {
        return panelAt(panels.begin + number, panels.end - 1);
      });
      kernel_.loop({0, rows}, [&](const Index &row) {
        BlockTile tile = emptyTile();
        for (auto [stream, number] : llvm::zip(streams, numbers))
          tile.add(stream, totals.from(0, row).from(1, number * lanes_));
        tile.emit(row, 1, [&](const Index &group) {
          for (const PackedPanel &stream : streams)
            if (knobs_.prefetch > 0)
              stream.prefetch(group, knobs_.prefetch);
        });
      });
    });
    Index first = panels.begin * lanes_;
    kernel_.epilogue().storeFrom(totals, {0, first}, rows, columnsFrom(first, count * lanes_));
  }

  void emitStaged(const Range &rows, const Range &groups) const {
    Index count = rows_.isFixed() && (rows.end - rows.begin).isConstant()
                      ? rows.end - rows.begin
                      : Index::of(kernel_.value(rows.end - rows.begin), 1, band_);
    kernel_.loop({0, count},
                 [&](const Index &row) { activations_.prepare(row, rows.begin + row); });

    std::vector<StagedPanel> staged = StagedPanel::allocate(kernel_, arithmetic_, knobs_.vectors);
    Buffer totals = kernel_.scratch({knobs_.rows, knobs_.vectors * lanes_});
    BlockTile tile = emptyTile();
    for (int64_t vector = 0; vector < knobs_.vectors; ++vector)
      tile.add(staged[vector], totals.from(1, vector * lanes_));
    // A tile fetches one line for each group of K.
    int64_t linesPerTile = blocks_ * arithmetic_.packing.block / arithmetic_.packing.group();
    Index tiles = kernel_.divide(count + (knobs_.rows - 1), knobs_.rows).first;
    kernel_.loop(groups, [&](const Index &group) {
      Index panel = group * knobs_.vectors;
      stage(staged, panel);
      kernel_.loop({0, tiles}, [&](const Index &number) {
        Index first = number * knobs_.rows;
        Index height = Index::of(kernel_.value(kernel_.min(count - first, knobs_.rows)), 1,
                                 std::min(knobs_.rows, band_));
        auto prefetch = [&](const Index &line) {
          weight_.prefetch({panel + knobs_.vectors, 0, 0},
                           (number * linesPerTile + line) * wordsPerLine);
        };
        kernel_.switchOn(height, 1, knobs_.rows,
                         [&](int64_t known) { tile.emit(first, known, prefetch); });
        kernel_.epilogue().storeFrom(totals, {rows.begin + first, panel * lanes_}, height,
                                     columnsFrom(panel * lanes_, knobs_.vectors * lanes_));
      });
    });
  }

  void stage(ArrayRef<StagedPanel> staged, const Index &first) const {
    auto sources = llvm::map_to_vector<4>(llvm::seq(knobs_.vectors), [&](int64_t vector) {
      return panelAt(first + vector, panels_ - 1);
    });
    kernel_.loop(blocks_, [&](const Index &block) {
      for (auto [destination, source] : llvm::zip(staged, sources))
        destination.fill(source, block);
    });
  }

  /// Those of `count` columns from `first` on that the result has.
  Index columnsFrom(const Index &first, const Index &count) const {
    bool areWhole = columns_ % (knobs_.vectors * lanes_) == 0;
    return areWhole ? count : kernel_.min(count, columns_ - first);
  }

  Kernel &kernel_;
  BlockMatmulKnobs knobs_;
  BlockArithmetic arithmetic_;
  Buffer weight_;
  Extent rows_;
  int64_t columns_, lanes_, panels_, blocks_, band_;
  Activations activations_;
};

} // namespace

void generateBlockMatmul(Kernel &kernel, const BlockMatmulKnobs &knobs) {
  // Work is not in proportion to the rows: one row already reads all the weights.
  kernel.mostTasks.reset();
  BlockLoops(kernel, knobs).emit();
}

} // namespace tenon
