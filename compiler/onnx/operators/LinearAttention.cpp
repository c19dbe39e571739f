#include "compiler/onnx/operators/LinearAttention.h"

#include "compiler/onnx/flow/Loops.h"
#include "compiler/onnx/operators/Heads.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {

Results linearAttention(const Node &node) {
  node.ignore({"chunk_size"});
  StringRef rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  int64_t keyHeads = node.size("kv_num_heads"), queryHeads = node.size("q_num_heads");
  int64_t heads = node.integer("v_num_heads", 0) == 0 ? keyHeads : node.size("v_num_heads");
  queryHeads = std::max(queryHeads, heads);
  Tensor query = shareHeads(splitHeads(node.floatInput(0), node.size("q_num_heads")), queryHeads);
  Tensor key = shareHeads(splitHeads(node.input(1), keyHeads), heads);
  Tensor value = splitHeads(node.input(2), heads), past = node.optional(3);
  Tensor decay =
      rule.starts_with("gated") ? map(splitHeads(node.floatInput(4), heads), exp) : Tensor();
  Tensor rate =
      rule.ends_with("delta") ? splitHeads(node.input(5), node.input(5).extent(-1)) : Tensor();
  Tensor state = broadcast(past ? past : fill(node.graph(), query.type, {}, 0),
                           {query.extent(0), heads, key.extent(3), value.extent(3)});
  Extent steps = query.extent(2);
  // With one batch for all, the results' shapes are known even after no step.
  for (Tensor *each : {&key, &value, &decay, &rate})
    if (*each)
      *each = conform(*each, {query.extent(0), each->extent(1), steps, each->extent(3)},
                      "each input, split into heads,");
  auto step = [&](Extent time, ArrayRef<Tensor> before) {
    auto now = [&](const Tensor &x) { return slice(x, 2, time, 1); };
    Tensor kept = decay ? before[0] * broadcast(swapLast(now(decay)), state.shape()) : before[0];
    Tensor written = rate ? (now(value) - matmul(now(key), kept)) * now(rate) : now(value);
    Tensor next = kept + swapLast(now(key)) * written;
    Trip trip{{next}, {pick(scoresOf(node, now(query), swapLast(next)), 2, 0)}};
    if (node.wants(2))
      trip.scanned.push_back(next);
    return trip;
  };
  std::vector<Tensor> results =
      build(node.graph(), {.trips = steps, .initial = {state}, .body = step});
  return {joinHeads(moveAxis(results[1], 0, 2)), results[0],
          node.wants(2) ? moveAxis(results[2], 0, 1) : Tensor()};
}

} // namespace tenon::onnx
