// Random schedules of a decoder's attention, for few queries and for many.
#include "ir/builders/Conversions.h"
#include "tests/schedules/Trial.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <gtest/gtest.h>

namespace tenon::testing {
namespace {

/// For each query: its position plus `offset`, or at times any number.
Value boundsOf(Trial &trial, ArrayRef<Extent> queries, int64_t offset) {
  double noise = trial.chance(0.3) ? 40 : 0;
  return trial.graph.map(queries, trial.input(queries), {}, [&](const Body &body) {
    Expr random = (body.inputs[0] * noise).to<mlir::arith::FPToSIOp>(body.builder.getI64Type());
    return body.index(1) + offset + random;
  });
}

Value narrowed(Trial &trial, Value x, Type half) {
  if (!half)
    return x;
  return trial.graph.map(shapeOf(x), x, {},
                         [&](const Body &body) { return narrowToHalf(body.inputs[0], half); });
}

void addBias(Trial &trial, AttentionOp op, ArrayRef<Extent> scores) {
  OpBuilder builder(op);
  OpBuilder::InsertionGuard guard(trial.graph.builder);
  trial.graph.builder.setInsertionPoint(op);
  op.getExtrasMutable().assign(trial.input(scores));
  Type f32 = builder.getF32Type();
  Block *block = builder.createBlock(&op.getScore(), {}, {f32, f32}, {op.getLoc(), op.getLoc()});
  Expr product(builder, op.getLoc(), block->getArgument(0));
  YieldOp::create(builder, op.getLoc(), product * 0.5 + product.with(block->getArgument(1)));
}

Value attention(Trial &trial, int64_t queryCount) {
  auto perhapsOpen = [&](int64_t size) { return trial.chance(0.5) ? trial.open(size) : size; };
  auto perhaps = [&](function_ref<Value()> make) { return trial.chance(0.5) ? make() : nullptr; };
  int64_t keyCount = trial.awkward(65) + 1, keyHeads = trial.between(1, 3);
  int64_t heads = keyHeads * trial.oneOf({1, 3, 4}), features = trial.awkward(33) + 1;
  Extent batch = trial.between(1, 2), queries = perhapsOpen(queryCount);
  Extent keys = perhapsOpen(keyCount), valueFeatures = trial.awkward(65);
  OpBuilder &builder = trial.graph.builder;
  Type half = trial.chance(0.3) ? builder.getF16Type() : Type();

  Value query = trial.input({batch, heads, queries, features});
  Value key = narrowed(trial, trial.input({batch, keyHeads, features, keys}), half);
  Value value = narrowed(trial, trial.input({batch, keyHeads, keys, valueFeatures}), half);
  int64_t past = keyCount - queryCount;
  Value starts = perhaps([&] { return boundsOf(trial, {batch, queries}, past - 10); });
  Value ends = perhaps([&] { return boundsOf(trial, {batch, queries}, past + 1); });
  Value sinks = perhaps([&] { return trial.input({heads}); });
  Shape angles{batch, queries, trial.between(1, features / 2)};
  Value cosines = perhaps([&] { return trial.input(angles); });
  Value sines = cosines ? trial.input(angles) : nullptr;
  auto op = AttentionOp::create(
      builder, trial.graph.location, withShape(query, {batch, heads, queries, valueFeatures}),
      query, key, value, starts, ends, sinks, cosines, sines, ValueRange(), false,
      trial.chance(0.5), half ? mlir::TypeAttr::get(half) : nullptr);
  if (trial.chance(0.5))
    addBias(trial, op, {batch, heads, queries, keys});
  return op;
}

TEST(Attention, Decoding) {
  checkAgainstPlainLoops("attention", 6,
                         [](Trial &trial) { return attention(trial, trial.between(1, 3)); });
}

TEST(Attention, Prompts) {
  checkAgainstPlainLoops("attention", 4,
                         [](Trial &trial) { return attention(trial, trial.awkward(48) + 3); });
}

} // namespace
} // namespace tenon::testing
