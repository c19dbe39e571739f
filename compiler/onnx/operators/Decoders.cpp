#include "compiler/onnx/operators/Decoders.h"

#include "compiler/onnx/operators/Heads.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/CacheAppend.h"
#include "compiler/onnx/routines/Caches.h"
#include "compiler/onnx/sizes/Symbols.h"

namespace tenon::onnx {
namespace {

/// The inputs of GroupQueryAttention.
enum Input {
  Query,
  Key,
  Value,
  PastKey,
  PastValue,
  Lengths,
  TotalLength,
  Cosines,
  Sines,
  Positions,
  Bias,
  Sinks,
  KeyScale,
  ValueScale,
  QueryNorm,
  KeyNorm,
  QueryLengths
};

/// The rows of two tables [position, pair] at `positions` [batch, position].
Rotation rotationAt(const Tensor &cosines, const Tensor &sines, const Tensor &positions,
                    bool interleaved) {
  checkRank(cosines, 2, "the table of cosines");
  Tensor rows = checkBetween(positions, 0, cosines.extent(0) - 1, "a token's position");
  return {gather(cosines, rows, 0),
          gather(conform(sines, cosines.shape(), "the table of sines"), rows, 0), interleaved};
}

/// `count` positions from the first of `given` on.
Tensor countingFromFirst(const Tensor &given, Extent count) {
  return iota(*given.graph, count) + castTo(pick(flatten(given), 0, 0), DType::Int64);
}

void refuseUnsupported(const Node &node) {
  require(node.text("k_quant_type", "NONE") == "NONE" &&
              node.text("v_quant_type", "NONE") == "NONE",
          "a quantised cache is not supported");
  require(!node.optional(QueryLengths), "'query_seqlens' is not supported");
  require(!node.wants(3), "'output_qk' is not supported");
  node.ignore({"kv_cache_bit_width", "qk_output"}); // which only describe those
}

/// The query, the key and the value, as heads.
std::vector<Tensor> headsOf(const Node &node) {
  int64_t heads = node.size("num_heads"), keyHeads = node.size("kv_num_heads");
  Tensor query = node.floatInput(Query);
  if (!node.optional(Key))
    return split(splitHeads(query, heads + 2 * keyHeads), 1, {heads, keyHeads, keyHeads});
  query = splitHeads(query, heads);
  std::vector<Tensor> all{query};
  for (Input input : {Key, Value}) {
    Tensor x = splitHeads(node.floatInput(input), keyHeads);
    checkSameType(query, x);
    // A layer that shares another's cache adds nothing to it.
    Extent rows = x.extent(2) == 0 ? 0 : query.extent(2);
    all.push_back(conform(x, {query.extent(0), keyHeads, rows, query.extent(3)},
                          input == Key ? "the key, in heads," : "the value, in heads,"));
  }
  return all;
}

/// `x` after the RMS normalisation of each head, if the node has a `weight` for that.
Tensor normalized(const Node &node, const Tensor &x, Input weight, StringRef ownEpsilon) {
  double epsilon = node.real(ownEpsilon, node.real("qk_norm_epsilon", 1e-6));
  if (!node.optional(weight))
    return x;
  return normalize(x, -1, epsilon, false) *
         conform(node.input(weight), x.extent(3), "a normalisation's weight");
}

/// The past in `input`, if any, which has `length` positions of heads like `rows`.
Tensor pastOf(const Node &node, Input input, const Tensor &rows, Extent length) {
  if (!node.optional(PastKey) && !node.optional(PastValue))
    return {};
  checkSameType(rows, node.input(input));
  return conform(node.input(input), withExtent(rows, 2, length), "the past");
}

CacheAppend cacheAppendOf(const Node &node, const Tensor &query) {
  Graph &graph = node.graph();
  Extent rows = query.extent(2), past = 0;
  if (Tensor cache = node.optional(PastKey)) {
    checkRank(cache, 4, "the past");
    past = cache.extent(2);
  }
  require(graph, isAtLeast(rows, 1), "it needs at least one new token");
  Extent total = sizeFrom(node.integerInput(TotalLength), "the total length", {.min = rows});
  // Seeded inputs have the typical sizes, which should then make a step that can run.
  if (Tensor cosines = node.optional(Cosines))
    graph.symbols.prefer(isAtMost(past + rows, cosines.extent(0)));
  graph.symbols.prefer(isEqual(total, past + rows));
  return {conform(flatten(node.integerInput(Lengths)), query.extent(0), "'seqlens_k'"), rows, total,
          past};
}

/// The rotation of tokens at `positions` [batch, position], unless the node has others for them.
Rotation rotationOf(const Node &node, const CacheAppend &append, Tensor positions) {
  bool interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary"))
    return {};
  if (Tensor given = node.optional(Positions)) {
    // For a first prompt, ONNX Runtime reads only the first of them.
    checkRank(given, 2, "'position_ids'");
    Tensor counted = broadcast(countingFromFirst(given, append.rows), positions.shape());
    Extent isFirst = ifEqual(append.total, append.rows, 1, 0);
    positions =
        isFirst == 1
            ? counted
            : where(castTo(scalarOf(node.graph(), isFirst), DType::Bool), counted,
                    conform(castTo(given, DType::Int64), positions.shape(), "'position_ids'"));
  }
  return rotationAt(node.floatInput(Cosines), node.floatInput(Sines), positions, interleaved);
}

/// A token sees its own position and those before, up to its sequence's `last` and within the
/// window.
void setVisibleKeys(const Node &node, Attention &attention, Tensor last, const Tensor &positions) {
  last = broadcast(unsqueeze(last, 1), positions.shape());
  if (node.flag("causal", true))
    last = map(positions, last, [](Expr own, Expr ofSequence) { return minimum(own, ofSequence); });
  attention.ends = last + 1.0;
  if (int64_t window = node.integer("local_window_size", -1); window >= 0)
    attention.starts = attention.ends + Extent(-std::min(window, largestSize));
}

/// A cache of `sliding_window_cache` holds only a sequence's last positions. When it is full, it
/// drops all that the window has left behind.
class SlidingCache {
public:
  /// Absent for any other cache, and for one in the state: that grows like any other.
  static std::optional<SlidingCache> of(const Node &node, const CacheAppend &append) {
    if (!node.flag("sliding_window_cache") || !node.optional(PastKey) ||
        isPartOfState(node.input(PastKey)))
      return std::nullopt;
    require(!node.optional(Bias), "'attention_bias' is not supported with 'sliding_window_cache'");
    return SlidingCache(append, node.size("local_window_size"));
  }

  /// The cache for the next step, from one with all of the past and the new rows.
  Tensor afterStep(const Tensor &all) const {
    Tensor rows = iota(*all.graph, capacity_) + unsqueeze(droppedAfter_ - dropped, 1);
    rows = map(rows, [&](Expr row) { return minimum(row, all.extent(2) - 1); });
    return gatherElements(
        all, broadcast(unsqueeze(unsqueeze(rows, 1), 3), withExtent(all, 2, capacity_)), 2);
  }

  Tensor offsets; ///< of the new rows in their sequences
  Tensor dropped; ///< how many positions each sequence's past lacks
  CacheAppend append;

private:
  SlidingCache(const CacheAppend &given, int64_t window)
      : window_(window), capacity_(maximum(given.past, minimum(given.total, window))) {
    auto [lengths, rows, total, past] = given;
    require(*lengths.graph, isAtLeast(past, minimum(total - rows, window)),
            "its past has room for {0} positions, but its window needs more", past);
    offsets = CacheAppend{lengths, rows, total, total}.offsets();
    dropped = droppedOf(offsets, past);
    droppedAfter_ = droppedOf(castTo(lengths, DType::Int64) + 1.0, capacity_);
    append = {offsets - dropped + (rows - 1), rows, past + rows, past};
  }

  Tensor droppedOf(const Tensor &lengths, Extent capacity) const {
    Extent atOnce = maximum(capacity - window_ + 1, 1);
    return map(lengths, [&](Expr length) {
      return (maximum(length - capacity, 0) + (atOnce - 1)) / atOnce * atOnce;
    });
  }

  int64_t window_;
  Extent capacity_;
  Tensor droppedAfter_;
};

Tensor sinksOf(const Node &node, const Tensor &query) {
  bool isSmooth = node.integer("smooth_softmax", 0) == 1;
  if (Tensor sinks = node.optional(Sinks))
    return conform(castTo(sinks, query.type), query.extent(1), "'head_sink'");
  return isSmooth ? fill(node.graph(), query.type, query.extent(1), 0) : Tensor();
}

} // namespace

Results groupQueryAttention(const Node &node) {
  refuseUnsupported(node);
  std::vector<Tensor> heads = headsOf(node);
  Tensor query = normalized(node, heads[0], QueryNorm, "q_norm_epsilon");
  Tensor key = normalized(node, heads[1], KeyNorm, "k_norm_epsilon"), value = heads[2];
  CacheAppend append = cacheAppendOf(node, query);
  std::optional<SlidingCache> sliding = SlidingCache::of(node, append);
  Tensor last = castTo(append.lengths, DType::Int64);
  Tensor positions =
      unsqueeze(sliding ? sliding->offsets : append.offsets(), 1) + iota(node.graph(), append.rows);
  Rotation rotation = rotationOf(node, append, positions);
  if (sliding) { // From here on, positions count from the first in the cache.
    append = sliding->append;
    positions = positions - unsqueeze(sliding->dropped, 1);
    last = last - sliding->dropped;
  }

  Tensor keys = pastOf(node, PastKey, key, append.past);
  Tensor values = pastOf(node, PastValue, value, append.past);
  require(key.extent(2) != 0 || (keys && !sliding), "without new keys, it needs a whole past");
  if (key.extent(2) != 0) {
    keys = append.appendTo(
        keys, [&](Extent count) { return rotation.first(count).of(slice(key, 2, 0, count)); });
    values = append.appendTo(values, [&](Extent count) { return slice(value, 2, 0, count); });
  }

  Attention attention{.query = query, .keys = keys, .values = values, .rotation = rotation};
  attention.scale = node.real("scale", 0);
  attention.cap = node.real("softcap", 0);
  attention.sinks = sinksOf(node, query);
  if (Tensor bias = node.optional(Bias)) {
    // It has a column for each position in use, and the cache may have room for more.
    checkRank(bias, 4, "'attention_bias'");
    Extent used = minimum(append.total, keys.extent(2));
    attention.bias = sliceWithin(bias, 3, 0, used);
    attention.keys = slice(keys, 2, 0, used);
    attention.values = slice(values, 2, 0, used);
  }
  setVisibleKeys(node, attention, last, positions);
  Tensor y = joinHeads(attention.build());
  return sliding ? Results{y, sliding->afterStep(keys), sliding->afterStep(values)}
                 : Results{y, keys, values};
}

Tensor microsoftRotaryEmbedding(const Node &node) {
  require(!node.flag("is_packed_batching"), "'is_packed_batching' is not supported");
  node.ignore({"scale"}); // as ONNX Runtime does
  Tensor x = node.floatInput(0), positions = node.integerInput(1), cosines = node.floatInput(2);
  checkRank(cosines, 2, "the table of cosines");
  auto sizeOrZero = [&](StringRef name) { return node.flag(name) ? node.size(name) : 0; };
  Extent heads = sizeOrZero("num_heads"), width = sizeOrZero("rotary_embedding_dim");
  bool isPacked = x.rank() == 3;
  if (isPacked) {
    require(heads != 0 || (width == 0 && cosines.extent(1) != 0), "it needs 'num_heads'");
    x = splitHeads(x, heads != 0 ? heads : x.extent(2) / (2 * cosines.extent(1)));
  }
  checkRank(x, 4, "the input");

  Shape perToken{x.extent(0), x.extent(2)};
  bool isOffset = positions.rank() < 2 || positions.count() == 1;
  if (isOffset)
    positions = countingFromFirst(reshape(positions, {1}), x.extent(2));
  Rotation rotation = rotationAt(cosines, node.floatInput(3), broadcast(positions, perToken),
                                 node.flag("interleaved"));
  Tensor y = rotation.ofPairs((width != 0 ? width : x.extent(3)) / 2).of(x);
  return isPacked ? joinHeads(y) : y;
}

} // namespace tenon::onnx
