#include "schedules/cpu/attention/Decoding.h"

#include "schedules/cpu/attention/Softmax.h"
#include "schedules/emit/MicroKernel.h"
#include "schedules/emit/VectorMath.h"

namespace tenon {
namespace {

/// A register tile has up to this many query heads, by this many keys or vectors of the values.
constexpr int64_t tileHeads = 3, tileWidth = 4;

/// The values that are summed in registers at a time, and how far ahead both loops prefetch.
constexpr int64_t blockKeys = 16;

constexpr int64_t cacheLineBytes = 64;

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
        query_(query), firstHead_(keyHeads.begin * shape_.group),
        keyHeads_(Index::of(kernel.value(keyHeads.end - keyHeads.begin), 0, mostKeyHeads)),
        seen_(operands.seenByAny({query, query + 1})),
        keys_(operands.keys.from(0, keyHeads.begin).from(1, seen_.first)),
        values_(operands.values.from(0, keyHeads.begin).from(1, seen_.first)),
        queries_(rowsOf(mostKeyHeads, shape_.keyFeatures)),
        scores_(rowsOf(mostKeyHeads, shape_.keys + lanes_)),
        results_(rowsOf(mostKeyHeads, shape_.valueFeatures)) {}

  void emit() const {
    prefetchStart(keys_);
    stageQueries();
    kernel_.loop({0, piecesOf(tileWidth)}, [&](const Index &tile) { scoreKeys(tile * tileWidth); });
    prefetchStart(values_);
    emitSoftmax();
    kernel_.loop({0, piecesOf(blockKeys)},
                 [&](const Index &block) { weighValues(block * blockKeys); });
    copyMatrix(kernel_, results_, partOf(operands_.results), heads(), shape_.valueFeatures);
  }

private:
  /// Scratch with a row of whole vectors for each query head.
  Buffer rowsOf(Extent keyHeads, Extent columns) const {
    return kernel_.scratch({keyHeads * shape_.group, roundUp(columns, lanes_)});
  }

  Index heads() const { return keyHeads_ * shape_.group; }
  Index piecesOf(int64_t size) const {
    return kernel_.divide(seen_.count + (size - 1), size).first;
  }
  Lanes whole() const { return {1, lanes_, lanes_}; }

  /// The part of `tensor` [H, M, N] for these heads, as [heads, N].
  Buffer partOf(const Buffer &tensor) const { return tensor.fixed(1, query_).from(0, firstHead_); }

  /// A vector of features of one key, with zeros after the last. It starts to fetch the same of the
  /// key that is `ahead`.
  Expr loadFeatures(const Buffer &head, const Index &key, int64_t first, const Index &ahead) const {
    if (first * bytesOf(head.element()) % cacheLineBytes == 0)
      head.prefetch({key + ahead, first}, 0);
    int64_t count = std::min(lanes_, head.extent(1).fixed() - first);
    Expr features = operands_.widen(head.load({key, first}, {1, count, lanes_}));
    if (widthOf(features) == lanes_)
      return features;
    return kernel_.keepFirst(kernel_.splat(features, lanes_), count, kernel_.floats(0));
  }

  /// How far to look ahead of `key` without passing the last one.
  Index aheadOf(const Index &key) const { return kernel_.min(seen_.count - key - 1, blockKeys); }

  void prefetchStart(const Buffer &cache) const {
    int64_t line = cacheLineBytes / bytesOf(cache.element());
    kernel_.loop({0, kernel_.min(seen_.count, blockKeys)}, [&](const Index &key) {
      kernel_.loop({0, keyHeads_}, [&](const Index &head) {
        for (int64_t first = 0; first < cache.extent(2); first += line)
          cache.prefetch({head, key, first}, 0);
      });
    });
  }

  /// Also clears the results.
  void stageQueries() const {
    kernel_.loop({0, heads()}, [&](const Index &head) {
      queries_.store(kernel_.floats(0), {head, queries_.extent(1) - lanes_}, whole());
      for (int64_t first = 0; first < shape_.valueFeatures; first += lanes_)
        results_.store(kernel_.floats(0), {head, first}, whole());
    });
    copyMatrix(kernel_, partOf(operands_.queries), queries_, heads(), shape_.keyFeatures);
    if (operands_.rotates())
      kernel_.loop({0, heads()},
                   [&](const Index &head) { operands_.rotate(queries_.fixed(0, head), query_); });
  }

  /// Goes through the key heads, and the tiles of the query heads that each serves.
  void
  forEachTile(function_ref<void(const Index &keyHead, const Index &head, int64_t)> body) const {
    kernel_.loop({0, keyHeads_}, [&](const Index &keyHead) {
      kernel_.loop(Chunks::even(shape_.group, tileHeads), [&](const Chunk &tile) {
        body(keyHead, keyHead * shape_.group + tile.start, tile.size);
      });
    });
  }

  /// The last tile repeats its last key.
  void scoreKeys(const Index &firstKey) const {
    Point keys;
    for (int64_t turn = 0; turn < tileWidth; ++turn)
      keys.push_back(turn == 0 ? firstKey : kernel_.min(firstKey + turn, seen_.count - 1));
    Index ahead = aheadOf(keys.back());
    forEachTile([&](const Index &keyHead, const Index &head, int64_t rows) {
      Buffer matrix = keys_.fixed(0, keyHead);
      auto micro =
          MicroKernel::float32(kernel_.builder.getContext(), kernel_.target, rows, tileWidth);
      Values sums = micro.zeros(kernel_);
      for (int64_t first = 0; first < shape_.keyFeatures; first += lanes_)
        sums = micro.step(
            kernel_, std::move(sums), 0,
            [&](int64_t row) { return queries_.load({head + row, first}, whole()); },
            [&](int64_t key) { return loadFeatures(matrix, keys[key], first, ahead); });
      for (int64_t row = 0; row < rows; ++row)
        scores_.store(sumsOfFour(kernel_, ArrayRef(sums).slice(row * tileWidth, tileWidth)),
                      {head + row, firstKey}, {1, tileWidth, lanes_});
    });
  }

  void emitSoftmax() const {
    AttentionOp op = operands_.op;
    if (!op.getScore().empty())
      operands_
          .scoring([&](const Buffer &extra) { return partOf(extra).from(1, seen_.first); }, scores_)
          .storeFrom(scores_, Point(2), heads(), seen_.count);
    Index vectors = piecesOf(lanes_);
    kernel_.loop({0, heads()}, [&](const Index &head) {
      scores_.store(kernel_.floats(-HUGE_VAL), {head, seen_.count}, whole());
      Layout inVectors = Layout::plain({scores_.extent(1) / lanes_, lanes_});
      ScoreVectors row(kernel_, scores_.fixed(0, head).viewed(inVectors), vectors,
                       ScoreVectors::Along::Keys);
      Expr sum = row.exponentiate(operands_.sinkOf(firstHead_ + head), std::nullopt);
      Expr scale = 1 / (op.getZeroNan() ? row.zeroNanQueries(sum) : sum);
      row.update({0, vectors}, [&](Expr power, const Index &) { return power * scale; });
    });
  }

  void weighValues(const Index &firstKey) const {
    Index end = kernel_.min(firstKey + blockKeys, seen_.count), ahead = aheadOf(end - 1);
    int64_t features = shape_.valueFeatures.fixed();
    forEachTile([&](const Index &keyHead, const Index &head, int64_t rows) {
      Buffer matrix = values_.fixed(0, keyHead);
      for (int64_t first = 0; first < features; first += tileWidth * lanes_) {
        auto micro = MicroKernel::float32(kernel_.builder.getContext(), kernel_.target, rows,
                                          std::min(tileWidth, ceilDiv(features - first, lanes_)));
        auto addKey = [&](const Index &key, Values sums) {
          return micro.step(
              kernel_, std::move(sums), 0,
              [&](int64_t row) { return scores_.load({head + row, key}); },
              [&](int64_t vector) {
                return loadFeatures(matrix, key, first + vector * lanes_, ahead);
              });
        };
        RegisterTile tile =
            micro.total(kernel_.loop({firstKey, end}, micro.zeros(kernel_), addKey));
        addTo(results_.from(0, head).from(1, first), tile);
      }
    });
  }

  void addTo(const Buffer &totals, const RegisterTile &tile) const {
    for (int64_t row = 0; row < tile.rows; ++row)
      for (int64_t vector = 0; vector < tile.vectors; ++vector) {
        Point at{row, vector * lanes_};
        totals.store(totals.load(at, whole()) + tile.at(row, vector), at, whole());
      }
  }

  Kernel &kernel_;
  const AttentionOperands &operands_;
  const AttentionShape &shape_;
  int64_t lanes_;
  Index query_, firstHead_;
  Index keyHeads_; ///< how many there are
  KeyRange seen_;
  Buffer keys_, values_; ///< from the first key head, and the first key that is seen
  Buffer queries_, scores_, results_;
};

} // namespace

int64_t decodingRegisters(const AttentionShape &shape) {
  return std::min(shape.group, tileHeads) * (tileWidth + 1) + 1;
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
