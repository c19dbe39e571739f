#include "schedules/cpu/attention/Operands.h"

#include "ir/builders/Conversions.h"
#include "ir/support/Invariant.h"
#include "schedules/emit/VectorMath.h"
#include "schedules/emit/Widening.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// One entry of a tensor with heads. A matrix counts as one head.
Buffer headsOf(const Buffer &tensor, const Point &entry) {
  Layout layout = tensor.layout();
  if (layout.dimensions.size() > 2)
    return tensor.fixed(entry);
  layout.dimensions.insert(layout.dimensions.begin(), Factors());
  return tensor.viewed(layout);
}

std::optional<Buffer> optionalAt(const Kernel &kernel, mlir::MutableOperandRange operand,
                                 const Point &entry) {
  if (operand.empty())
    return std::nullopt;
  return kernel.arguments[operand[0].getOperandNumber()].fixed(entry);
}

} // namespace

AttentionOperands::AttentionOperands(const Kernel &kernel, const Point &entry)
    : op(cast<AttentionOp>(kernel.op)), shape(AttentionShape::of(op)),
      queries(headsOf(kernel.arguments[0], entry)),
      keys(headsOf(kernel.arguments[1], entry).transposed({0, 2, 1})),
      values(headsOf(kernel.arguments[2], entry)), results(headsOf(kernel.arguments.back(), entry)),
      kernel_(kernel), starts_(optionalAt(kernel, op.getStartsMutable(), entry)),
      ends_(optionalAt(kernel, op.getEndsMutable(), entry)),
      sinks_(optionalAt(kernel, op.getSinksMutable(), {})),
      cosines_(optionalAt(kernel, op.getCosinesMutable(), entry)),
      sines_(optionalAt(kernel, op.getSinesMutable(), entry)) {
  for (mlir::OpOperand &extra : op.getExtrasMutable())
    extras_.push_back(headsOf(kernel.arguments[extra.getOperandNumber()], entry));
}

Expr AttentionOperands::boundOf(const std::optional<Buffer> &bounds, Extent fallback,
                                const Index &query, Lanes lanes) const {
  Expr bound = kernel_.value(fallback);
  if (bounds)
    bound = minimum(maximum(bounds->load({query}, lanes), 0), shape.keys);
  if (lanes.width == 1)
    return bound;
  return kernel_.splat(bound.to<mlir::arith::TruncIOp>(kernel_.builder.getI32Type()), lanes.width);
}

Expr AttentionOperands::startOf(const Index &query, Lanes lanes) const {
  return boundOf(starts_, 0, query, lanes);
}

Expr AttentionOperands::endOf(const Index &query, Lanes lanes) const {
  return boundOf(ends_, shape.keys, query, lanes);
}

KeyRange AttentionOperands::seenBy(const Range &queries, bool all) const {
  if (!hidesKeys())
    return {0, shape.keys};
  Expr none = kernel_.value(0), every = kernel_.value(shape.keys);
  Values bounds = kernel_.loop(
      queries, all ? Values{none, every} : Values{every, none}, [&](const Index &query, Values it) {
        return Values{combine(all ? Combiner::Max : Combiner::Min, it[0], startOf(query)),
                      combine(all ? Combiner::Min : Combiner::Max, it[1], endOf(query))};
      });
  Index first = starts_ ? Index::of(bounds[0], 0, shape.keys) : 0;
  return {first, Index::of(maximum(bounds[1] - kernel_.value(first), 0), 0, shape.keys)};
}

KeyRange AttentionOperands::seenByAny(const Range &queries) const { return seenBy(queries, false); }
KeyRange AttentionOperands::seenByAll(const Range &queries) const { return seenBy(queries, true); }

void AttentionOperands::rotate(const Buffer &features, const Index &query) const {
  Buffer cosines = unwrap(cosines_).fixed(0, query), sines = unwrap(sines_).fixed(0, query);
  Extent pairs = cosines.extent(0);
  int64_t width = kernel_.target.lanes, step = AttentionOp(op).getInterleaved() ? 2 : 1;
  Buffer partners = features.from(0, step == 2 ? 1 : pairs);
  forEachPiece(kernel_, pairs, width, width, [&](const Index &pair, const Index &count) {
    Lanes ofAngles = Lanes::upTo(0, count, width), ofFeatures = ofAngles;
    ofFeatures.step = step;
    auto load = [&](const Buffer &from, Lanes lanes) {
      return kernel_.splat(from.load({pair * lanes.step}, lanes), width);
    };
    Expr cosine = load(cosines, ofAngles), sine = load(sines, ofAngles);
    Expr real = load(features, ofFeatures), imaginary = load(partners, ofFeatures);
    features.store(real * cosine - imaginary * sine, {pair * step}, ofFeatures);
    partners.store(imaginary * cosine + real * sine, {pair * step}, ofFeatures);
  });
}

Expr AttentionOperands::widen(Expr stored) const {
  std::optional<Type> half = AttentionOp(op).getHalfFloat();
  if (!half)
    return stored;
  if (half->isF16() && kernel_.target.convertsHalves)
    return tenon::widen(stored, {Storage::Float16});
  return widenHalf(stored, *half);
}

std::optional<Expr> AttentionOperands::sinkOf(const Index &head) const {
  if (!sinks_)
    return std::nullopt;
  return kernel_.splat(sinks_->load({head}), kernel_.target.lanes);
}

Epilogue AttentionOperands::scoring(function_ref<Buffer(const Buffer &)> view,
                                    const Buffer &scores) const {
  return {kernel_, AttentionOp(op).getScore(), {llvm::map_to_vector<4>(extras_, view), scores}};
}

} // namespace tenon
