// Attention and position embeddings. A later pass makes one kernel of the products and the softmax.
#include "compiler/onnx/operators/Heads.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/routines/Caches.h"
#include "compiler/onnx/sizes/Broadcasting.h"

namespace tenon::onnx {
namespace {

/// The inputs of Attention, and the number of its output `qk_matmul_output`.
enum Input { Query, Key, Value, Mask, PastKey, PastValue, KeyLengths };
constexpr size_t scoresOutput = 3;

/// How many positions back and ahead a query sees, or a negative number for no limit.
std::pair<int64_t, int64_t> windowOf(const Node &node) {
  int64_t before = node.integer("left_window_size", -1),
          after = node.integer("right_window_size", -1);
  return {before, node.flag("is_causal") ? 0 : after};
}

/// The position of the first of `queries`, for all of the batch or for each entry.
Tensor offsetOf(const Node &node, Extent queries) {
  Tensor past = node.optional(PastKey), lengths = node.optional(KeyLengths);
  if (lengths && !past)
    return castTo(lengths, DType::Int64) + -queries;
  return constant(node.graph(), past ? past.extent(2) : Extent(0));
}

/// The float `mask` with a column for each of the `keys`. A short one hides the keys that it lacks,
/// except that before opset 24 a single column broadcasts.
Tensor widenMask(const Node &node, const Tensor &mask, Extent keys) {
  Graph &graph = node.graph();
  Extent columns = mask.extent(-1), missing = maximum(keys - columns, 0);
  Shape shape = withExtent(mask, -1, keys);
  bool mayBroadcast = node.opset() < 24 && mayBeOne(columns);
  if (mayBroadcast && (columns == 1 || columns == keys))
    return broadcast(mask, shape);
  require(graph, isBetween(columns, 0, keys).unlessEqual(columns, 1),
          "its mask of shape {0} is longer than the {1} keys", mask.shape(), keys);
  if (!mayBroadcast)
    return assumeShape(pad(mask, -1, 0, missing, fill(graph, mask.type, {}, -HUGE_VAL)), shape);
  // Only the run tells which it is. Usually no column is missing, and then this costs nothing.
  Tensor rest =
      generate(graph, mask.type, withExtent(mask, -1, missing), sliceWithin(mask, -1, 0, 1), {},
               [&](const Body &body) {
                 Expr first = body.inputs[0];
                 return select(equal(body.integer(columns), 1), first, first.like(-HUGE_VAL));
               });
  return assumeShape(concat({mask, rest}, -1), shape);
}

/// The sum of every mask that the node has, if it has any.
Tensor attentionBias(const Node &node, const Tensor &scores) {
  Tensor bias, lengths = node.optional(KeyLengths);
  auto add = [&](const Tensor &more) { bias = bias ? bias + more : more; };
  if (Tensor mask = node.optional(Mask)) {
    mask =
        mask.type == DType::Bool ? maskAsBias(scores, mask, -HUGE_VAL) : precisionOf(scores, mask);
    add(widenMask(node, mask, scores.extent(3)));
  }
  if (lengths)
    add(maskAsBias(scores, visibleUpTo(scores, lengths), -HUGE_VAL));
  if (auto [before, after] = windowOf(node); before >= 0 || after >= 0) {
    Tensor offset = offsetOf(node, scores.extent(2));
    add(maskAsBias(scores, visibleKeys(scores, offset, before, after), -HUGE_VAL));
  }
  return bias;
}

/// True for each query whose bias hides every key. It is absent if there is sure to be none.
Tensor fullyMaskedRows(const Node &node, const Tensor &bias) {
  // Causality alone always leaves a query the first key.
  if (!node.optional(Mask) && !node.optional(KeyLengths) &&
      node.integer("left_window_size", -1) < 0)
    return {};
  return mapTo(DType::Bool, reduce(Combiner::Max, bias, -1),
               [](ArrayRef<Expr> largest) { return equal(largest[0], -HUGE_VAL); });
}

/// `x`, but `replacement` of each of its elements in the `rows`, which may be absent.
Tensor replaceRows(const Tensor &x, const Tensor &rows, function_ref<Expr(Expr)> replacement) {
  if (!rows)
    return x;
  return mapTo(x.type, {x, rows}, [&](ArrayRef<Expr> it) {
    return select(isFalse(it[1]), it[0], replacement(it[0]));
  });
}

/// Whether `cache` is part of the state, perhaps with new rows.
bool isInState(const Tensor &cache) {
  auto joined = rootOf(cache.value).getDefiningOp<ConcatOp>();
  return isPartOfState(joined ? cache.with(joined.getInputs()[0]) : cache);
}

/// Builds a `tenon.attention` directly, if the node's only masks are a window and the keys'
/// lengths, so that each query sees one range of keys. Otherwise the result is absent.
Tensor attendToRanges(const Node &node, Attention attention) {
  auto [before, after] = windowOf(node);
  Tensor lengths = node.optional(KeyLengths);
  if ((before < 0 && after < 0 && !lengths) || node.optional(Mask) || node.wants(scoresOutput) ||
      !Attention::suits(attention.query) || attention.keys.extent(1).isOpen())
    return {};
  // By ONNX's definition, a NaN in the keys past a sequence's length reaches the result. The kernel
  // never reads those keys, so it serves only a cache in the state.
  if (lengths && !isInState(attention.keys))
    return {};
  node.ignore({"qk_matmul_output_mode"});
  Extent queries = attention.query.extent(2);
  Tensor positions = along(offsetOf(node, queries), 0, 2) + iota(node.graph(), queries);
  if (before >= 0)
    attention.starts = positions + Extent(-std::min(before, largestSize));
  if (after >= 0)
    attention.ends = positions + Extent(std::min(after, largestSize) + 1);
  if (lengths) {
    lengths = along(castTo(lengths, DType::Int64), 0, 2);
    attention.ends = map(attention.ends ? attention.ends : lengths, lengths,
                         [](Expr a, Expr b) { return minimum(a, b); });
  }
  attention.scale = node.real("scale", 0);
  attention.cap = node.real("softcap", 0);
  return attention.build();
}

Results attention(const Node &node) {
  node.ignore({"softmax_precision"});
  Tensor query = node.floatInput(Query), key = node.input(Key), value = node.input(Value);
  bool packed = query.rank() == 3;
  if (packed) {
    query = splitHeads(query, node.size("q_num_heads"));
    key = splitHeads(key, node.size("kv_num_heads"));
    value = splitHeads(value, node.size("kv_num_heads"));
  } else {
    node.ignore({"q_num_heads", "kv_num_heads"});
  }
  checkRank(value, 4, "the value");
  key = afterPast(node.optional(PastKey), key);
  value = afterPast(node.optional(PastValue), value);
  checkRank(query, 4, "the query");
  checkRank(key, 4, "the key");
  checkSameType(query, key);
  if (Tensor y = attendToRanges(node, {query, key, value}))
    return {packed ? joinHeads(y) : y, key, value};

  Tensor scores = scoresOf(node, query, key), capped = scores;
  if (double cap = node.real("softcap", 0); cap > 0)
    capped = map(scores, [&](Expr x) { return tanh(x / cap) * cap; });
  Tensor bias = attentionBias(node, scores), biased = plus(capped, bias);

  // A fully masked row has weights of 0 whatever its scores are, and a NaN in any other row stays.
  // So that nothing stands between the softmax and the second product, such a row gets equal
  // scores, and its result is cancelled: like 0 * value, that is 0 unless a value is not finite.
  Tensor masked = fullyMaskedRows(node, bias);
  auto zero = [](Expr x) { return x.like(0); };
  Tensor weights = softmax(replaceRows(biased, masked, zero), -1);
  Tensor y = matmul(weights, precisionOf(query, shareHeads(value, query.extent(1))));
  y = replaceRows(y, masked, [](Expr x) { return x - x; });

  Tensor stages[] = {scores, capped, biased, replaceRows(weights, masked, zero)};
  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  require(stage >= 0 && stage < 4, "'qk_matmul_output_mode' is {0}, but must be from 0 to 3",
          stage);
  return {packed ? joinHeads(y) : y, key, value, stages[stage]};
}

Tensor flexAttention(const Node &node) {
  auto modified = [&](StringRef name, const Tensor &x) {
    if (!node.has(name))
      return x;
    Results results = node.call(name, x);
    require(results.size() == 1 && results[0].value, "'{0}' must give one tensor", name);
    return broadcast(results[0], x.shape());
  };
  Tensor query = node.floatInput(0), value = node.input(2);
  checkRank(value, 4, "the value");
  DType usual = isHalf(query.type) ? DType::Float32 : query.type;
  DType precision = dtypeOf(node.integer("softmax_precision", static_cast<int64_t>(usual)));
  Tensor scores = modified("score_mod", castTo(scoresOf(node, query, node.input(1)), precision));
  Tensor weights = modified("prob_mod", softmax(scores, -1));
  return matmul(precisionOf(query, weights), shareHeads(value, query.extent(1)));
}

Tensor rotaryEmbedding(const Node &node) {
  node.ignore({"num_heads"}); // where the input is in heads already
  Tensor given = node.floatInput(0), positions = node.optional(3);
  Tensor x = given.rank() == 3 ? splitHeads(given, node.size("num_heads")) : given;
  checkRank(x, 4, "the input");
  Extent width =
      node.flag("rotary_embedding_dim") ? node.size("rotary_embedding_dim") : x.extent(3);
  auto perPosition = [&](const Tensor &cache) {
    Tensor rows = positions ? gather(cache, checkIndices(positions, cache.extent(0)), 0) : cache;
    checkRank(rows, 3, "a cache, once indexed by position,");
    return rows;
  };
  require(node.graph(), isEqual(width % 2, 0), "it cannot rotate {0} features in pairs", width);
  Rotation rotation{perPosition(node.input(1)), perPosition(node.input(2)),
                    node.flag("interleaved")};
  Tensor y = rotation.ofPairs(width / 2).of(x);
  return given.rank() == 3 ? joinHeads(y) : y;
}

} // namespace

Family attentionOperators() {
  return {"Attention",
          {{"Attention", attention},
           {"RotaryEmbedding", rotaryEmbedding},
           {"ai.onnx.preview.FlexAttention", flexAttention}}};
}

} // namespace tenon::onnx
