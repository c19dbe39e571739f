#include "schedules/emit/BsrArrays.h"

#include "ir/Choices.h"
#include "ir/support/Invariant.h"
#include "ir/target/Dots.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// Layers that share code store different numbers of blocks, so the code assumes no length.
constexpr int64_t anyLength = INT32_MAX;

Buffer unbounded(const Buffer &array) { return array.viewed(Layout::plain({anyLength})); }

} // namespace

BsrArrays::BsrArrays(const Kernel &kernel)
    : kernel_(kernel),
      packing_(std::get<BsrPacking>(unwrap(choiceOf(kernel.op).preferences.packing))),
      k_(kernel.arguments[0].extent(1).fixed()),
      blockRows_(ceilDiv(kernel.arguments.back().extent(1).fixed(), packing_.rows)),
      spans_(ceilDiv(kernel.arguments.back().extent(1).fixed(), packing_.span)),
      values_(
          kernel.arguments[1].viewed(Layout::plain({anyLength, packing_.columns, packing_.rows}))),
      columns_(unbounded(kernel.arguments[2])), starts_(unbounded(kernel.arguments[3])) {}

Index BsrArrays::load(const Buffer &array, const Index &position, int64_t most) const {
  return Index::of(array.load({position}).to<mlir::arith::ExtUIOp>(kernel_.builder.getI64Type()), 0,
                   most);
}

Range BsrArrays::spansOf(const Index &part) const {
  if (packing_.parts == 1)
    return spans_;
  Index bound = part + ceilDiv(k_, packing_.depth) * blockRows_ + 1;
  return {load(starts_, bound, spans_), load(starts_, bound + 1, spans_)};
}

Range BsrArrays::blocksOf(const Index &section, const Index &blockRow) const {
  Index start = section * blockRows_ + blockRow;
  return {load(starts_, start, anyLength), load(starts_, start + 1, anyLength)};
}

Values
BsrArrays::forEachColumn(const Index &block, Values carried,
                         function_ref<Values(const Index &, const Buffer &, Values)> step) const {
  Index first = load(columns_, block, k_ - packing_.columns);
  return kernel_.unrolledLoop(packing_.columns, unroll, std::move(carried),
                              [&](const Index &column, int64_t, Values values) {
                                return step(first + column, values_.fixed({block, column}),
                                            std::move(values));
                              });
}

Point BsrArrays::columnsOf(const Index &group) const {
  int64_t depth = formatOf(packing_.dot).depth;
  Point ks;
  for (int64_t i = 0; i < depth; ++i)
    ks.push_back(load(columns_, group * depth + i, k_ - 1));
  return ks;
}

Buffer BsrArrays::wordOf(const Index &group, const Index &row) const {
  return values_.viewed(Layout::plain({anyLength, packing_.rows, formatOf(packing_.dot).depth}))
      .fixed({group, row});
}

} // namespace tenon
