#include "schedules/cpu/attention/Decoding.h"

#include "ir/builders/Attention.h"
#include "schedules/cpu/attention/Softmax.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/model/Bytes.h"

namespace tenon {
namespace {

/// Memory gives a core more when it is read in several places at once, so a step takes one key from
/// each of this many stretches.
constexpr int64_t streams = 4;

/// A register tile has up to this many query heads, by the keys of a step or as many vectors.
constexpr int64_t tileHeads = 3;

/// The values are summed in blocks of this many steps, which keeps the rounding error small.
constexpr int64_t blockSteps = 64;

/// A vector whose first four lanes are the sums of the lanes of four vectors.
Expr sumsOfFour(const Emitter &emitter, ArrayRef<Expr> vectors) {
  int64_t width = widthOf(vectors[0]);
  // Within each group of four lanes: adds its halves, with runs of lanes of `a` and `b` by turns.
  auto fold = [&](Expr a, Expr b, int64_t run) {
    auto half = [&](int64_t first) {
      return emitter.shuffle(a, b, llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
                               int64_t turn = lane % 4 / run;
                               return turn % 2 * width + lane / 4 * 4 + first + turn / 2 +
                                      lane % run;
                             }));
    };
    return half(0) + half(2);
  };
  Expr sums = fold(fold(vectors[0], vectors[1], 1), fold(vectors[2], vectors[3], 1), 2);
  for (int64_t distance = width / 2; distance >= 4; distance /= 2) {
    auto swapped = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return i ^ distance; });
    sums = sums + emitter.shuffle(sums, sums, swapped);
  }
  return sums;
}

/// Whether a key's heads lie together, as in a cache that grows in place.
bool areHeadsInner(const Buffer &cache) {
  const Factors &heads = cache.layout().dimensions[0], &keys = cache.layout().dimensions[1];
  return !heads.empty() && !keys.empty() &&
         orderOf(heads.front().stride) < orderOf(keys.back().stride);
}

/// One query, in some key heads that are swept together.
class Sweep {
public:
  /// There are at most `mostKeyHeads`.
  Sweep(Kernel &kernel, const AttentionOperands &operands, const Index &query,
        const Range &keyHeads, Extent mostKeyHeads)
      : kernel_(kernel), operands_(operands), shape_(operands.shape), lanes_(kernel.target.lanes),
        keysAhead_(mostKeyHeads == 1 ? 4 : 1), query_(query),
        firstHead_(keyHeads.begin * shape_.group),
        keyHeads_(Index::of(kernel.value(keyHeads.end - keyHeads.begin), 0, mostKeyHeads)),
        seen_(operands.seenByAny({query, query + 1})),
        steps_(kernel.divide(seen_.count, streams).first),
        keys_(operands.keys.from(0, keyHeads.begin).from(1, seen_.first)),
        values_(operands.values.from(0, keyHeads.begin).from(1, seen_.first)),
        queries_(rowsOf(mostKeyHeads, shape_.keyFeatures)),
        scores_(rowsOf(mostKeyHeads, shape_.keys + lanes_)),
        blockSums_(rowsOf(mostKeyHeads, shape_.valueFeatures)),
        totals_(rowsOf(mostKeyHeads, shape_.valueFeatures)) {}

  void emit() const {
    Range leftKeys{steps_ * streams, seen_.count};
    stageQueries();
    kernel_.loop({0, steps_}, [&](const Index &step) { scoreKeys(keysOf(step)); });
    kernel_.loop(leftKeys, [&](const Index &key) { scoreKeys({key}); });
    emitSoftmax();

    clear(totals_);
    Index blocks = kernel_.divide(steps_ + (blockSteps - 1), blockSteps).first;
    kernel_.loop({0, blocks}, [&](const Index &block) {
      clear(blockSums_);
      kernel_.loop({block * blockSteps, kernel_.min((block + 1) * blockSteps, steps_)},
                   [&](const Index &step) { addValues(keysOf(step), blockSums_); });
      forEachVector(totals_, [&](const Point &at) {
        totals_.store(totals_.load(at, whole()) + blockSums_.load(at, whole()), at, whole());
      });
    });
    kernel_.loop(leftKeys, [&](const Index &key) { addValues({key}, totals_); });
    copyMatrix(kernel_, totals_, partOf(operands_.results), heads(), shape_.valueFeatures);
  }

private:
  /// Scratch with a row of whole vectors for each query head.
  Buffer rowsOf(Extent keyHeads, Extent columns) const {
    return kernel_.scratch({keyHeads * shape_.group, roundUp(columns, lanes_)});
  }

  Index heads() const { return keyHeads_ * shape_.group; }
  Lanes whole() const { return {1, lanes_, lanes_}; }

  Point keysOf(const Index &step) const {
    return llvm::map_to_vector<4>(llvm::seq(streams),
                                  [&](int64_t stream) { return steps_ * stream + step; });
  }

  /// The part of `tensor` [H, M, N] for these heads, as [heads, N].
  Buffer partOf(const Buffer &tensor) const { return tensor.fixed(1, query_).from(0, firstHead_); }

  void forEachVector(const Buffer &rows, function_ref<void(const Point &)> body) const {
    kernel_.loop({0, heads()}, [&](const Index &head) {
      for (int64_t first = 0; first < rows.extent(1); first += lanes_)
        body({head, first});
    });
  }

  void clear(const Buffer &rows) const {
    forEachVector(rows, [&](const Point &at) { rows.store(kernel_.floats(0), at, whole()); });
  }

  /// A vector of features of one key, with zeros after the last.
  Expr loadFeatures(const Buffer &head, const Index &key, int64_t first) const {
    if (first * bytesOf(head.element()) % cacheLineBytes == 0)
      head.prefetch({key + keysAhead_, first}, 0);
    int64_t count = std::min(lanes_, head.extent(1).fixed() - first);
    Expr features = operands_.widen(head.load({key, first}, {1, count, lanes_}));
    if (widthOf(features) == lanes_)
      return features;
    return kernel_.keepFirst(kernel_.splat(features, lanes_), count, kernel_.floats(0));
  }

  void stageQueries() const {
    if (shape_.keyFeatures % lanes_ != 0)
      clear(queries_);
    copyMatrix(kernel_, partOf(operands_.queries), queries_, heads(), shape_.keyFeatures);
    if (operands_.rotates())
      kernel_.loop({0, heads()},
                   [&](const Index &head) { operands_.rotate(queries_.fixed(0, head), query_); });
  }

  /// Goes through the heads of `cache`, and the tiles of the query heads that each serves.
  void forEachTile(const Buffer &cache,
                   function_ref<void(const Buffer &, const Index &head, int64_t rows)> body) const {
    kernel_.loop({0, keyHeads_}, [&](const Index &keyHead) {
      kernel_.loop(Chunks::even(shape_.group, tileHeads), [&](const Chunk &tile) {
        body(cache.fixed(0, keyHead), keyHead * shape_.group + tile.start, tile.size);
      });
    });
  }

  MicroKernel microKernel(int64_t rows, int64_t vectors) const {
    return MicroKernel::float32(kernel_.builder.getContext(), kernel_.target, rows, vectors);
  }

  void scoreKeys(const Point &keys) const {
    int64_t count = std::ssize(keys);
    forEachTile(keys_, [&](const Buffer &matrix, const Index &head, int64_t rows) {
      MicroKernel micro = microKernel(rows, count);
      Values sums = micro.zeros(kernel_);
      for (int64_t first = 0; first < shape_.keyFeatures; first += lanes_)
        sums = micro.step(
            kernel_, std::move(sums), 0,
            [&](int64_t row) { return queries_.load({head + row, first}, whole()); },
            [&](int64_t number) { return loadFeatures(matrix, keys[number], first); });
      for (int64_t row = 0; row < rows; ++row) {
        Expr scores = count == 1 ? kernel_.acrossLanes(Combiner::Sum, sums[row])
                                 : sumsOfFour(kernel_, ArrayRef(sums).slice(row * count, count));
        for (int64_t number = 0; number < count; ++number)
          scores_.store(kernel_.lane(scores, number), {head + row, keys[number]});
      }
    });
  }

  void emitSoftmax() const {
    AttentionOp op = operands_.op;
    if (!op.getScore().empty())
      operands_
          .scoring([&](const Buffer &extra) { return partOf(extra).from(1, seen_.first); }, scores_)
          .storeFrom(scores_, Point(2), heads(), seen_.count);
    Index vectors = kernel_.divide(seen_.count + (lanes_ - 1), lanes_).first;
    kernel_.loop({0, heads()}, [&](const Index &head) {
      scores_.store(kernel_.floats(-HUGE_VAL), {head, seen_.count}, whole());
      Layout inVectors = Layout::plain({scores_.extent(1) / lanes_, lanes_});
      ScoreVectors row(kernel_, scores_.fixed(0, head).viewed(inVectors), vectors,
                       ScoreVectors::Along::Keys);
      if (isPartial(op))
        return exponentiatePart(row, head);
      Expr sum = row.exponentiate(operands_.sinkOf(firstHead_ + head), std::nullopt);
      Expr scale = 1 / (op.getZeroNan() ? row.zeroNanQueries(sum) : sum);
      row.update({0, vectors}, [&](Expr power, const Index &) { return power * scale; });
    });
  }

  /// Leaves the division to the kernel that joins the parts.
  void exponentiatePart(const ScoreVectors &row, const Index &head) const {
    Expr shift = maximum(row.largest(), std::numeric_limits<float>::lowest());
    Buffer columns = partOf(operands_.results).fixed(0, head).from(0, shape_.valueFeatures);
    columns.store(kernel_.lane(shift, 0), {0});
    columns.store(kernel_.lane(row.addPowers(shift), 0), {1});
  }

  void addValues(const Point &keys, const Buffer &sums) const {
    forEachTile(values_, [&](const Buffer &matrix, const Index &head, int64_t rows) {
      int64_t features = shape_.valueFeatures.fixed();
      for (int64_t first = 0; first < features; first += streams * lanes_) {
        MicroKernel micro = microKernel(rows, std::min(streams, ceilDiv(features - first, lanes_)));
        Buffer part = sums.from(0, head).from(1, first);
        Values tile;
        for (int64_t row = 0; row < rows; ++row)
          for (int64_t vector = 0; vector < micro.vectors; ++vector)
            tile.push_back(part.load({row, vector * lanes_}, whole()));
        for (const Index &key : keys)
          tile = micro.step(
              kernel_, std::move(tile), 0,
              [&](int64_t row) { return scores_.load({head + row, key}); },
              [&](int64_t vector) { return loadFeatures(matrix, key, first + vector * lanes_); });
        micro.total(std::move(tile)).store(part, 0, 0);
      }
    });
  }

  Kernel &kernel_;
  const AttentionOperands &operands_;
  const AttentionShape &shape_;
  int64_t lanes_;
  int64_t keysAhead_; ///< how far each stream is prefetched
  Index query_, firstHead_;
  Index keyHeads_; ///< how many there are
  KeyRange seen_;
  Index steps_;
  Buffer keys_, values_; ///< from the first key head, and the first key that is seen
  Buffer queries_, scores_, blockSums_, totals_;
};

} // namespace

int64_t decodingRegisters(const AttentionShape &shape) {
  return std::min(shape.group, tileHeads) * (streams + 1) + 1;
}

void emitDecoding(Kernel &kernel, const AttentionOperands &operands, const Range &keyHeads) {
  auto sweep = [&](const Range &together, Extent most) {
    kernel.loop(operands.shape.queries,
                [&](const Index &query) { Sweep(kernel, operands, query, together, most).emit(); });
  };
  if (areHeadsInner(operands.keys))
    return sweep(keyHeads, operands.shape.keyHeads);
  kernel.loop(keyHeads, [&](const Index &head) { sweep({head, head + 1}, 1); });
}

} // namespace tenon
