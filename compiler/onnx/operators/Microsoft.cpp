// The fused operators that ONNX Runtime's optimiser writes, taken apart again.
#include "compiler/onnx/operators/Activations.h"
#include "compiler/onnx/operators/Decoders.h"
#include "compiler/onnx/operators/Heads.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

template <bool approximate>
Tensor biasGelu(const Node &node) {
  return map(plus(node.floatInput(0), node.optional(1)),
             [](Expr x) { return gelu(x, approximate); });
}

Tensor quickGelu(const Node &node) {
  Activation swish = Activation::named("Swish");
  swish.alpha = node.real("alpha", 1.702);
  return swish(node.input(0));
}

Tensor fusedMatMul(const Node &node) {
  auto operand = [&](size_t index, StringRef batchLast, StringRef transposed) {
    Tensor x = node.flag(batchLast) ? moveAxis(node.input(index), 0, -2) : node.input(index);
    return node.flag(transposed) && x.rank() > 1 ? swapLast(x) : x;
  };
  return matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")) *
         node.real("alpha", 1);
}

Tensor fusedGemm(const Node &node) {
  StringRef name = node.text("activation");
  bool isSelu = name == "Selu";
  node.ignore({"activation_gamma"}); // which is only for Selu
  Activation activation = Activation::named(isSelu ? StringRef("Elu") : name);
  activation.alpha = node.real("activation_alpha", activation.alpha);
  activation.beta = node.real("activation_beta", activation.beta);
  Tensor y = activation(findOperator("Gemm")->import(node)[0]);
  return isSelu ? y * node.real("activation_gamma") : y;
}

Tensor fusedConv(const Node &node) {
  Tensor y = plus(findOperator("Conv")->import(node)[0], node.optional(3));
  SmallVector<double> given = node.reals("activation_params");
  if (!node.has("activation"))
    return y;
  Activation activation = Activation::named(node.text("activation"));
  activation.alpha = given.empty() ? activation.alpha : given[0];
  activation.beta = given.size() < 2 ? activation.beta : given[1];
  return activation(y);
}

/// Gives the normalised `sum`, its mean, its inverse deviation, and `sum` itself.
Results normalizeSum(const Node &node, const Tensor &sum, const Tensor &bias, bool centered) {
  double epsilon = node.real("epsilon", 1e-12);
  Results results{plus(normalize(sum, -1, epsilon, centered) * node.input(2), bias), {}, {}, sum};
  if (!node.wants(1) && !node.wants(2))
    return results;
  Tensor single = castTo(sum, DType::Float32);
  results[1] =
      centered ? mean(single, -1) : fill(node.graph(), DType::Float32, withExtent(sum, -1, 1), 0);
  Tensor deviation = single - results[1];
  results[2] =
      map(mean(deviation * deviation, -1), [&](Expr it) { return 1 / sqrt(it + epsilon); });
  return results;
}

Results skipLayerNormalization(const Node &node) {
  Tensor sum = plus(plus(node.input(0), node.optional(4)), node.input(1));
  return normalizeSum(node, sum, node.optional(3), true);
}

Results skipSimplifiedLayerNormalization(const Node &node) {
  return normalizeSum(node, plus(plus(node.input(0), node.optional(3)), node.input(1)), {}, false);
}

Results embedLayerNormalization(const Node &node) {
  Graph &graph = node.graph();
  node.ignore({"mask_index_type"}); // which is only for shape inference
  Tensor words = node.input(0), mask = node.optional(7), positions = node.optional(8);
  checkRank(words, 2, "the token ids");
  auto embed = [&](size_t table, const Tensor &ids) {
    Tensor rows = node.input(table);
    return gather(rows, checkBetween(ids, 0, rows.extent(0) - 1, "an index"), 0);
  };
  Tensor sum =
      plus(embed(2, words), embed(3, positions ? positions : iota(graph, words.extent(1))));
  if (Tensor segments = node.optional(1))
    sum = plus(sum, embed(4, segments));
  Tensor y = normalize(sum, -1, node.real("epsilon", 1e-12)) * node.input(5) + node.input(6);
  Tensor lengths =
      mask ? flatten(reduce(Combiner::Sum, castTo(castTo(mask, DType::Bool), DType::Int32), 1))
           : fill(graph, DType::Int32, words.extent(0), 0);
  return {y, lengths, sum};
}

/// A mask holds each sequence's length; or all their ends and then all their starts; or a number
/// for each key, which is positive if the key is visible.
Tensor visibleUnder(const Tensor &scores, const Tensor &mask) {
  if (mask.rank() == 2 || mask.rank() == 3) {
    Tensor flags = mapTo(DType::Bool, mask, [](ArrayRef<Expr> it) { return it[0] > 0; });
    return unsqueeze(mask.rank() == 2 ? unsqueeze(flags, 1) : flags, 1);
  }
  Extent batch = scores.extent(0);
  const char *unsupported = "a mask of shape {0} is not supported";
  if (mask.rank() != 1)
    refuse(unsupported, toString(mask.shape()));
  bool hasStarts = mask.count() == 2 * batch;
  if (!hasStarts)
    require(*mask.graph, isEqual(mask.count(), batch), unsupported, mask.shape());
  Tensor visible = visibleUpTo(scores, slice(mask, 0, 0, batch));
  if (!hasStarts)
    return visible;
  return visible * map(visibleUpTo(scores, slice(mask, 0, batch, batch)), isFalse);
}

/// What `unidirectional` leaves visible: query i sees the keys up to `pastLength` + i. ONNX Runtime
/// never masks the last query, which matters where there are more new keys than queries.
Tensor visibleLookingBack(const Tensor &scores, Extent pastLength) {
  Graph &graph = *scores.graph;
  Extent queries = scores.extent(2), keys = scores.extent(3);
  return mapTo(DType::Bool, {unsqueeze(iota(graph, queries), 1), iota(graph, keys)},
               [&](ArrayRef<Expr> it) {
                 Expr query = it[0], key = it[1];
                 return (key <= query + pastLength) | equal(query, queries - 1);
               });
}

/// What the mask and `unidirectional` add to the scores, if anything.
Tensor maskingBias(const Node &node, const Tensor &scores, const Tensor &mask, Extent pastLength) {
  Graph &graph = node.graph();
  Tensor bias;
  if (mask)
    bias = maskAsBias(scores, visibleUnder(scores, mask), node.real("mask_filter_value", -10000));
  if (!node.flag("unidirectional"))
    return bias;
  // As in ONNX Runtime, a later key gets the lowest finite number in place of the mask's.
  return where(visibleLookingBack(scores, pastLength),
               bias ? bias : fill(graph, scores.type, {}, 0),
               fill(graph, scores.type, {}, std::numeric_limits<float>::lowest()));
}

/// The first `pastLength` positions of `key` and `value` are the past.
Tensor attend(const Node &node, const Tensor &query, const Tensor &key, const Tensor &value,
              Extent pastLength, const Tensor &mask, const Tensor &bias) {
  require(!node.flag("do_rotary") && !node.flag("past_present_share_buffer"),
          "'do_rotary' and 'past_present_share_buffer' are not supported");
  node.ignore({"rotary_embedding_dim"});
  if (!mask)
    node.ignore({"mask_filter_value"});
  Extent queries = query.extent(2);
  if (node.flag("unidirectional") && !mask && !bias && key.extent(2) == pastLength + queries &&
      Attention::suits(query)) {
    Attention causal{.query = query, .keys = key, .values = value, .scale = node.real("scale", 0)};
    causal.ends = iota(node.graph(), queries) + (pastLength + 1);
    return joinHeads(causal.build());
  }
  Tensor scores = plus(scoresOf(node, query, key), bias);
  scores = plus(scores, maskingBias(node, scores, mask, pastLength));
  return joinHeads(matmul(softmax(scores, -1), value));
}

/// `packed` holds the queries, keys and values side by side, and `past` stacks keys and values.
Results attendPacked(const Node &node, const Tensor &packed, const Tensor &mask, const Tensor &past,
                     const Tensor &bias) {
  Shape widths = node.extents("qkv_hidden_sizes", Shape(3, packed.extent(-1) / 3));
  require(widths.size() == 3, "'qkv_hidden_sizes' must have 3 numbers");
  std::vector<Tensor> parts = split(packed, -1, widths);
  for (Tensor &part : parts)
    part = splitHeads(part, node.size("num_heads"));
  Tensor key = afterPast(past ? pick(past, 0, 0) : past, parts[1]);
  Tensor value = afterPast(past ? pick(past, 0, 1) : past, parts[2]);
  Extent pastLength = key.extent(2) - parts[1].extent(2);
  return {attend(node, parts[0], key, value, pastLength, mask, bias),
          node.wants(1) ? stack({key, value}, 0) : Tensor()};
}

Results attention(const Node &node) {
  Tensor packed = plus(matmul(node.floatInput(0), node.input(1)), node.optional(2));
  return attendPacked(node, packed, node.optional(3), node.optional(4), node.optional(5));
}

Results multiHeadAttention(const Node &node) {
  require(!node.optional(8) && !node.optional(9), "a shared cache is not supported");
  Tensor biases = node.optional(3);
  Extent start = 0;
  auto heads = [&](size_t index) {
    Tensor x = node.floatInput(index);
    if (index > 0 && x.rank() == 4) // already projected and split, for cross-attention
      return x;
    if (biases)
      x = plus(x, sliceWithin(biases, 0, std::exchange(start, start + x.extent(-1)), x.extent(-1)));
    return splitHeads(x, node.size("num_heads"));
  };
  Tensor query = heads(0), newKey = heads(1), newValue = heads(2);
  Tensor key = afterPast(node.optional(6), newKey), value = afterPast(node.optional(7), newValue);
  Extent pastLength = key.extent(2) - newKey.extent(2);
  return {attend(node, query, key, value, pastLength, node.optional(4), node.optional(5)), key,
          value};
}

} // namespace

Family microsoftOperators() {
  StringRef attentionNote = "No rotary embedding, shared cache or 4-D mask.";
  return {"ONNX Runtime's fused operators",
          {{"com.microsoft.Attention", attention, "", attentionNote},
           {"com.microsoft.BiasGelu", biasGelu<false>},
           {"com.microsoft.EmbedLayerNormalization", embedLayerNormalization},
           {"com.microsoft.FastGelu", biasGelu<true>},
           {"com.microsoft.FusedConv", fusedConv},
           {"com.microsoft.FusedGemm", fusedGemm},
           {"com.microsoft.FusedMatMul", fusedMatMul},
           {"com.microsoft.Gelu", biasGelu<false>},
           {"com.microsoft.GroupQueryAttention", groupQueryAttention, "",
            "No quantised cache, `query_seqlens` or `output_qk`."},
           {"com.microsoft.MultiHeadAttention", multiHeadAttention, "",
            "No packed inputs or shared cache."},
           {"com.microsoft.QuickGelu", quickGelu},
           {"com.microsoft.RotaryEmbedding", microsoftRotaryEmbedding, "", "No packed batching."},
           {"com.microsoft.SkipLayerNormalization", skipLayerNormalization},
           {"com.microsoft.SkipSimplifiedLayerNormalization", skipSimplifiedLayerNormalization}}};
}

} // namespace tenon::onnx
