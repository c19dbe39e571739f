#include "schedules/cpu/integer/SparseToken.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "schedules/emit/DotProduct.h"
#include "schedules/model/Estimate.h"

namespace tenon {
namespace {

/// The vectors of features that share a gathered word.
constexpr int64_t mostVectors = 4;

/// The values of `input` at the columns of `group`, as one word in each lane.
Expr gatherWord(const Kernel &kernel, const BsrArrays &weight, Dot dot, const Buffer &input,
                const Index &group) {
  Type value = valueTypeOf(dot, kernel.op->getContext());
  Values values(llvm::map_range(weight.columnsOf(group), [&](const Index &k) {
    return extend(input.load({k}), value, hasUnsignedInput(kernel.op));
  }));
  return kernel.splat(interleave(kernel, values), kernel.target.lanes);
}

/// The sums of some `features` of the block row that has these `groups`.
RegisterTile multiply(const Kernel &kernel, const BsrArrays &weight, Dot dot, const Buffer &input,
                      const Range &groups, const Chunk &features) {
  int64_t lanes = kernel.target.lanes, depth = formatOf(dot).depth;
  MicroKernel micro{
      MultiplyAdd::of(dot, kernel.op->getContext(), kernel.target, hasUnsignedInput(kernel.op)), 1,
      ceilDiv(features.size, lanes)};
  auto addGroup = [&](const Index &group, Values sums) {
    Buffer words = weight.wordOf(group, features.start).viewed(Layout::plain({largestSize}));
    auto wordsAt = [&](int64_t vector) {
      int64_t count = std::min(lanes, features.size - vector * lanes);
      return kernel.splat(words.load({vector * lanes * depth}, {0, count * depth, lanes * depth}),
                          lanes * depth);
    };
    return micro.step(
        kernel, std::move(sums), 0,
        [&](int64_t) { return gatherWord(kernel, weight, dot, input, group); }, wordsAt);
  };
  return micro.total(kernel.loop(groups, micro.zeros(kernel), addGroup));
}

} // namespace

void emitSparseToken(Kernel &kernel, const BsrArrays &weight, const Index &token,
                     const Range &spans) {
  auto packing = std::get<BsrPacking>(unwrap(choiceOf(kernel.op).preferences.packing));
  Buffer input = kernel.arguments[0].fixed(0, token);
  Chunks blockRows = Chunks::fixed(kernel.arguments.back().extent(1), packing.rows);
  auto firstOf = [&](const Index &span) {
    return kernel.min(span * (packing.span / packing.rows), blockRows.count());
  };
  kernel.loop(blockRows, {firstOf(spans.begin), firstOf(spans.end)}, [&](const Chunk &row) {
    Range groups = weight.blocksOf(0, row.number);
    kernel.loop(Chunks::fixed(row.size, mostVectors * kernel.target.lanes), [&](const Chunk &some) {
      kernel.epilogue().store(multiply(kernel, weight, packing.dot, input, groups, some), token,
                              row.start + some.start, some.size);
    });
  });
}

double sparseTokenCycles(const MultiplyAdd &multiplyAdd, int64_t rows) {
  // Each value of a word takes a cycle to find and to join.
  int64_t vectors = ceilDiv(rows, multiplyAdd.lanes);
  return real(formatOf(multiplyAdd.dot).depth * ceilDiv(vectors, mostVectors)) +
         real(vectors) * multiplyAdd.cycles;
}

} // namespace tenon
