#include "schedules/cpu/attention/Panels.h"

#include "schedules/cpu/Tasks.h"
#include "schedules/cpu/attention/Padding.h"
#include "schedules/cpu/attention/Softmax.h"
#include "schedules/emit/BlockedSum.h"
#include "schedules/emit/KLoop.h"
#include "schedules/emit/PartialSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// The values and the scores of this many keys stay in L1.
constexpr int64_t keysInBlock = 64;

/// Some queries. A `size` that is known only at run time is at most one vector.
struct QueryPanel {
  Index start, size;
  int64_t vectors;
  KeyRange seen; ///< row 0 of the scores is for the first of these
};

/// One query head, with its keys and values staged.
class Head {
public:
  Head(Kernel &kernel, const AttentionOperands &operands, const PanelTiling &tiling,
       const Index &head, const Range &panels)
      : kernel_(kernel), operands_(operands), shape_(operands.shape), tiling_(tiling),
        lanes_(kernel.target.lanes), head_(head), panels_(panels),
        staged_(operands.seenByAny({panels.begin * tiling.width,
                                    operands.hidesKeys()
                                        ? kernel.min(panels.end * tiling.width, shape_.queries)
                                        : shape_.queries})),
        keys_(stage(operands.keys, paddedKeys())),
        values_(stage(operands.values, shape_.keys).transposed({1, 0})),
        queries_(kernel.scratch({shape_.keyFeatures, tiling.width})),
        scores_(kernel.scratch({paddedKeys(), tiling.width})),
        results_(kernel.scratch({shape_.valueFeatures, tiling.width})) {}

  void emit() const {
    int64_t width = tiling_.width;
    if (shape_.queries.isFixed())
      return kernel_.loop(Chunks::fixed(shape_.queries, width), panels_,
                          [&](const Chunk &panel) { emitPanel(panel.start, panel.size); });
    Index wholeEnd = kernel_.min(panels_.end, shape_.queries / width);
    kernel_.loop({panels_.begin, wholeEnd},
                 [&](const Index &panel) { emitPanel(panel * width, width); });
    Range vectors{kernel_.max(panels_.begin, wholeEnd) * (width / lanes_),
                  kernel_.min(panels_.end * (width / lanes_), ceilDiv(shape_.queries, lanes_))};
    kernel_.loop(vectors, [&](const Index &vector) {
      inPiece(kernel_, shape_.queries, lanes_, vector,
              [&](const Index &start, const Index &size) { emitPanel(start, size); });
    });
  }

private:
  /// Keys whose count is not constant are multiplied in whole tiles, from wherever they start.
  Extent paddedKeys() const {
    if (operands_.hidesKeys())
      return shape_.keys + tiling_.rows;
    return shape_.keys.isOpen() ? roundUp(shape_.keys, tiling_.rows) : shape_.keys;
  }

  /// True where a batch of texts of open length comes with a mask.
  bool mayHavePadding() const {
    return !operands_.hidesKeys() && !AttentionOp(operands_.op).getExtras().empty() &&
           shape_.keys.isOpen() && productOf(shape_.batch).highest() > 1 &&
           shape_.valueFeatures.isFixed() && values_.layout().innerDimension() == 0;
  }

  /// A copy of this head's keys or values in scratch, with the same inner dimension and no gaps. It
  /// has room for `rows`.
  Buffer stage(const Buffer &cache, Extent rows) const {
    Buffer matrix = cache.fixed(0, kernel_.divide(head_, shape_.group).first);
    Extent features = matrix.extent(1);
    int64_t inner = matrix.layout().innerDimension().value_or(1);
    Buffer copy = kernel_.scratch(Layout::blocked({rows, features}, inner, 0, 0));
    constexpr int64_t unroll = 4;
    Elementwise{{matrix}, copy}.sweep(
        kernel_, {staged_.first, 0}, {0, staged_.count}, {1, features},
        [&](ArrayRef<Expr> stored, const Point &, Lanes) { return operands_.widen(stored[0]); },
        lanes_, unroll);
    return copy;
  }

  /// The part of `tensor` [H, M, N] for a panel, as [N, queries].
  Buffer partOf(const Buffer &tensor, const QueryPanel &panel) const {
    return tensor.fixed(0, head_).transposed({1, 0}).from(1, panel.start);
  }

  void emitPanel(const Index &start, const Index &size) const {
    QueryPanel panel{start, size, ceilDiv(size.high().fixed(), lanes_),
                     operands_.seenByAny({start, start + size})};
    stageQueries(panel);
    emitScores(panel);
    if (mayHavePadding())
      panel.seen.count = keysBeforePadding(kernel_, scores_, size, values_.transposed({1, 0}));
    Values scales = emitSoftmax(panel);
    if (hasBlocksOfKeys())
      weighBlocksOfValues(panel, scales);
    else
      kernel_.loop(featureTiles(), [&](const Chunk &features) {
        storeScaled(weighValues(panel, features), scales, features);
      });
    copyMatrix(kernel_, results_, partOf(operands_.results, panel), shape_.valueFeatures, size);
  }

  void stageQueries(const QueryPanel &panel) const {
    Buffer given = partOf(operands_.queries, panel);
    if (!operands_.rotates())
      return copyMatrix(kernel_, given, queries_, shape_.keyFeatures, panel.size);
    Buffer rotated = kernel_.scratch({tiling_.width, shape_.keyFeatures}).transposed({1, 0});
    copyMatrix(kernel_, given, rotated, shape_.keyFeatures, panel.size);
    kernel_.loop({0, panel.size}, [&](const Index &query) {
      operands_.rotate(rotated.fixed(1, query), panel.start + query);
    });
    copyMatrix(kernel_, rotated, queries_, shape_.keyFeatures, panel.size);
  }

  /// Of the last tile of keys, only the rows that exist are scored.
  void emitScores(const QueryPanel &panel) const {
    auto [first, count] = panel.seen;
    Epilogue scoring = operands_.scoring(
        [&](const Buffer &extra) { return partOf(extra, panel).from(0, panel.seen.first); },
        scores_);
    Buffer keys = keys_.from(0, first);
    auto multiply = [&](const Chunk &rows) {
      return multiplyTile(kernel_, keys, rows, queries_, panel.vectors * lanes_,
                          {.unroll = tiling_.unroll});
    };
    auto scoreInline = [&](const Chunk &rows) {
      scoring.store(multiply(rows), rows.start, 0, panel.size.fixed());
    };
    auto scoreInScratch = [&](const Chunk &rows, const Index &existing) {
      multiply(rows).store(scores_, rows.start, 0);
      scoring.storeFrom(scores_.from(0, rows.start), {rows.start, 0}, existing, panel.size);
    };

    int64_t height = tiling_.rows;
    if (count.isConstant())
      return kernel_.loop(Chunks::fixed(count.fixed(), height), [&](const Chunk &rows) {
        panel.size.isConstant() ? scoreInline(rows) : scoreInScratch(rows, rows.size);
      });
    Index inlineTiles = panel.size.isConstant() ? kernel_.divide(count, height).first : 0;
    kernel_.loop({0, inlineTiles},
                 [&](const Index &tile) { scoreInline({tile, tile * height, height}); });
    kernel_.loop(
        {inlineTiles, kernel_.divide(count + (height - 1), height).first}, [&](const Index &tile) {
          Expr existing = kernel_.value(kernel_.min(panel.seen.count - tile * height, height));
          scoreInScratch({tile, tile * height, height}, Index::of(existing, 1, height));
        });
  }

  /// Turns the scores into the numerators of their softmax, and gives the reciprocal of the
  /// denominator for each vector of queries.
  Values emitSoftmax(const QueryPanel &panel) const {
    Values scales;
    for (int64_t first = 0; first < panel.vectors * lanes_; first += lanes_) {
      ScoreVectors column(kernel_, scores_.from(1, first), panel.seen.count,
                          ScoreVectors::Along::Queries);
      std::optional<Expr> isBlind;
      if (operands_.hidesKeys())
        isBlind = hideKeys(column, panel.seen, panel.start + first,
                           kernel_.min(panel.size - first, lanes_));
      Expr sum = column.exponentiate(operands_.sinkOf(head_), isBlind);
      if (AttentionOp(operands_.op).getZeroNan())
        sum = column.zeroNanQueries(sum);
      scales.push_back(1 / sum);
    }
    return scales;
  }

  /// Gives a score of -inf to each of `keys` that its query does not see, in the `column` of
  /// `count` queries from `query` on. The result is true for those that see none.
  Expr hideKeys(const ScoreVectors &column, const KeyRange &keys, const Index &query,
                const Index &count) const {
    Lanes lanes = Lanes::upTo(0, count, lanes_);
    Expr starts = operands_.startOf(query, lanes), ends = operands_.endOf(query, lanes);
    auto hide = [&](Expr score, const Index &row) {
      Type i32 = kernel_.builder.getI32Type();
      Expr key =
          kernel_.splat(kernel_.value(keys.first + row).to<mlir::arith::TruncIOp>(i32), lanes_);
      return select((starts <= key) & (key < ends), score, score.like(-HUGE_VAL));
    };
    KeyRange shared = operands_.seenByAll({query, query + count});
    Index sharedRow = shared.first - keys.first;
    column.update({0, kernel_.min(sharedRow, keys.count)}, hide);
    column.update({sharedRow + shared.count, keys.count}, hide);
    return ends <= starts;
  }

  Chunks featureTiles() const { return Chunks::even(shape_.valueFeatures, tiling_.rows); }

  void storeScaled(RegisterTile tile, const Values &scales, const Chunk &features) const {
    for (auto [i, accumulator] : llvm::enumerate(tile.accumulators))
      accumulator = accumulator * scales[i % tile.vectors];
    tile.store(results_, features.start, 0);
  }

  /// Each tile of features reads all the scores, and a little of each row of the values. With many
  /// keys, neither would stay in L1 for the next tile. The blocks make one running sum, so they may
  /// not be too many either.
  bool hasBlocksOfKeys() const {
    return !operands_.hidesKeys() && isFixed({shape_.keys, shape_.valueFeatures}) &&
           shape_.keys > longestGemmSum && shape_.keys <= keysInBlock * longestGemmSum &&
           values_.layout().innerDimension() == 0;
  }

  //   for block of keys:  for tile of features:  results += values * scores
  void weighBlocksOfValues(const QueryPanel &panel, const Values &scales) const {
    int64_t columns = panel.vectors * lanes_, features = shape_.valueFeatures.fixed();
    Chunks tiles = featureTiles();
    kernel_.loop(Chunks::even(shape_.keys, keysInBlock), [&](const Chunk &keys) {
      Layout block = Layout::plain({keys.size, features});
      Buffer values = values_.from(1, keys.start).viewed(block).transposed({1, 0});
      Buffer next = values_.from(1, keys.start + keys.size).viewed(block);
      kernel_.loop(tiles, [&](const Chunk &rows) {
        auto prefetch = [&](const Index &key, int64_t steps) {
          prefetchShare(kernel_, next, rows.number, tiles.count(), key, steps);
        };
        RegisterTile tile = multiplyTile(kernel_, values, rows, scores_.from(0, keys.start),
                                         columns, {.unroll = tiling_.unroll, .prefetch = prefetch});
        accumulate(kernel_, tile, keys.number, results_, rows.start);
      });
    });
    kernel_.loop(features, [&](const Index &feature) {
      for (int64_t vector = 0; vector < panel.vectors; ++vector) {
        Point point{feature, vector * lanes_};
        Lanes whole{1, lanes_, lanes_};
        results_.store(results_.load(point, whole) * scales[vector], point, whole);
      }
    });
  }

  RegisterTile weighValues(const QueryPanel &panel, const Chunk &features) const {
    if (!operands_.hidesKeys() && !mayHavePadding())
      return multiplyTile(kernel_, values_, features, scores_, panel.vectors * lanes_,
                          {.unroll = tiling_.unroll});
    // `multiplyTile` cannot take a K that comes from data.
    auto micro = MicroKernel::float32(kernel_.builder.getContext(), kernel_.target, features.size,
                                      panel.vectors);
    auto addKeys = [&](const Range &rows, const Values &initial) {
      Index count = Index::of(kernel_.value(rows.end - rows.begin), 0, shape_.keys);
      Buffer values = values_.from(0, features.start).from(1, panel.seen.first + rows.begin);
      Buffer weights = scores_.from(0, rows.begin);
      return unrolledLoop(
          kernel_, count, tiling_.unroll, initial, [&](const Index &key, int64_t, Values sums) {
            return micro.step(
                kernel_, std::move(sums), 0, [&](int64_t row) { return values.load({row, key}); },
                [&](int64_t vector) {
                  return weights.load({key, vector * lanes_}, {1, lanes_, lanes_});
                });
          });
    };
    return micro.total(blockedSum(kernel_, {0, panel.seen.count}, {shape_.keys, longestGemmSum},
                                  micro.zeros(kernel_), addKeys));
  }

  Kernel &kernel_;
  const AttentionOperands &operands_;
  const AttentionShape &shape_;
  PanelTiling tiling_;
  int64_t lanes_;
  Index head_;
  Range panels_;
  KeyRange staged_;
  Buffer keys_, values_; ///< [L, D] and [E, L]
  Buffer queries_, scores_, results_;
};

} // namespace

void emitPanels(Kernel &kernel, const AttentionOperands &operands, const PanelTiling &tiling,
                const Index &head, const Range &panels) {
  Head(kernel, operands, tiling, head, panels).emit();
}

} // namespace tenon
