#include "schedules/emit/ScalarBody.h"

#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tenon {
namespace {

using mlir::scf::ForOp;
using mlir::scf::IfOp;

std::optional<int64_t> tripsOf(ForOp loop) {
  auto begin = mlir::getConstantIntValue(loop.getLowerBound());
  auto end = mlir::getConstantIntValue(loop.getUpperBound());
  auto step = mlir::getConstantIntValue(loop.getStep());
  if (!begin || !end || !step)
    return std::nullopt;
  return std::max<int64_t>(0, ceilDiv(*end - *begin, *step));
}

class BodyEmitter {
public:
  BodyEmitter(const Emitter &emitter, const BodyContext &context, Block &body)
      : emitter_(emitter), context_(context), lanes_(context.lanes),
        tables_(body.getArguments().take_back(context.tables.size())) {}

  /// Gives what the block yields.
  Values emit(Block &block, ArrayRef<Expr> arguments) {
    for (auto [argument, value] : llvm::zip(block.getArguments(), arguments))
      values_.map(argument, value.value());
    for (Operation &op : block.without_terminator())
      for (auto [result, value] : llvm::zip(op.getResults(), emit(op)))
        values_.map(result, value.value());
    return lookup(block.getTerminator()->getOperands());
  }

private:
  Values lookup(ValueRange values) const {
    return Values(
        llvm::map_range(values, [&](Value v) { return emitter_.expr(values_.lookup(v)); }));
  }

  SmallVector<Value> splat(const Values &values, int64_t width) const {
    return llvm::map_to_vector(values, [&](Expr v) { return emitter_.splat(v, width).value(); });
  }

  Values wrap(ValueRange values) const {
    return Values(llvm::map_range(values, [&](Value value) { return emitter_.expr(value); }));
  }

  const Buffer &table(Value argument) const {
    return context_.tables[llvm::find(tables_, argument) - tables_.begin()];
  }

  Values emit(Operation &op) {
    return llvm::TypeSwitch<Operation *, Values>(&op)
        .Case<IndexOp, ReadOp, WriteOp, CheckOp, ForOp, IfOp>(
            [&](auto known) { return emitOp(known); })
        .Default([&](Operation *other) { return Values{emitArithmetic(*other)}; });
  }

  Expr emitArithmetic(Operation &op) {
    Values operands = lookup(op.getOperands());
    int64_t width = 1;
    for (Expr operand : operands)
      width = std::max(width, widthOf(operand));
    Values wide = wrap(splat(operands, width));
    if (isa<mlir::math::ExpOp>(op))
      return vectorExp(wide[0]);
    if (isa<mlir::math::ErfOp>(op))
      return vectorErf(wide[0]);
    if (isa<mlir::math::TanhOp>(op))
      return vectorTanh(wide[0]);
    if (isa<mlir::arith::MaximumFOp, mlir::arith::MinimumFOp>(op))
      return vectorCombine(isa<mlir::arith::MaximumFOp>(op) ? Combiner::Max : Combiner::Min,
                           wide[0], wide[1]);
    // Lanes past the end hold whatever came of their zeros, and must not trap.
    if (isa<mlir::arith::DivSIOp, mlir::arith::DivUIOp, mlir::arith::RemSIOp, mlir::arith::RemUIOp>(
            op) &&
        widthOf(operands[1]) > 1)
      wide[1] = emitter_.keepFirst(wide[1], lanes_.count, wide[1].like(1));

    Operation *clone = emitter_.builder.insert(op.cloneWithoutRegions());
    clone->setLoc(emitter_.location);
    clone->setOperands(splat(wide, width));
    Value result = clone->getResult(0);
    result.setType(emitter_.vectorOf(result.getType(), width));
    if (isa<mlir::arith::AddIOp>(op))
      for (int side : {0, 1})
        if (Value first = firstOfRun_.lookup(operands[side]);
            first && widthOf(operands[1 - side]) == 1)
          firstOfRun_[result] = emitter_.expr(first) + operands[1 - side];
    return emitter_.expr(result);
  }

  Values emitOp(IndexOp op) {
    auto dimension = static_cast<int64_t>(op.getDimension());
    Expr first = emitter_.value(context_.point[dimension]);
    if (dimension != lanes_.dimension || lanes_.count == 1)
      return {first};
    Expr all = emitter_.splat(first, lanes_.width);
    auto steps = mlir::DenseElementsAttr::get(cast<mlir::VectorType>(all.type()),
                                              ArrayRef(llvm::to_vector(llvm::seq(lanes_.width))));
    all =
        all + all.with(mlir::arith::ConstantOp::create(emitter_.builder, emitter_.location, steps));
    firstOfRun_[all] = first;
    return {all};
  }

  Point pointOf(const Buffer &buffer, const Values &indices, int64_t lane) const {
    Point point;
    for (auto [index, extent] : llvm::zip(indices, buffer.layout().shape())) {
      Value first = lane == 0 ? firstOfRun_.lookup(index) : Value();
      point.push_back(Index::of(first ? first : emitter_.lane(index, lane), 0, extent - 1));
    }
    return point;
  }

  Values emitOp(ReadOp op) {
    const Buffer &buffer = table(op.getTable());
    Values indices = lookup(op.getIndices());
    auto varies = [](Expr index) { return widthOf(index) > 1; };
    auto *varying = llvm::find_if(indices, varies);
    if (varying == indices.end())
      return {buffer.load(pointOf(buffer, indices, 0))};
    if (llvm::count_if(indices, varies) == 1 && firstOfRun_.contains(*varying))
      return {buffer.load(pointOf(buffer, indices, 0),
                          {varying - indices.begin(), lanes_.count, lanes_.width})};
    Value gathered = Expr::integer(emitter_.builder, emitter_.location,
                                   emitter_.vectorOf(buffer.element(), lanes_.width), 0);
    for (int64_t lane = 0; lane < lanes_.count; ++lane)
      gathered = mlir::vector::InsertOp::create(emitter_.builder, emitter_.location,
                                                buffer.load(pointOf(buffer, indices, lane)),
                                                gathered, lane);
    return {emitter_.expr(gathered)};
  }

  Values emitOp(WriteOp op) {
    const Buffer &buffer = table(op.getTable());
    buffer.store(lookup(op.getValue())[0], pointOf(buffer, lookup(op.getIndices()), 0));
    return {};
  }

  Values emitOp(CheckOp op) {
    Expr holds = lookup(op.getCondition())[0];
    if (widthOf(holds) > 1)
      holds = holds.with(mlir::vector::ReductionOp::create(
          emitter_.builder, emitter_.location, mlir::vector::CombiningKind::AND,
          emitter_.keepFirst(holds, lanes_.count, holds.like(1))));
    context_.check(holds);
    return {};
  }

  Values emitOp(ForOp op) {
    Values bounds = lookup({op.getLowerBound(), op.getUpperBound(), op.getStep()});
    auto loop = ForOp::create(
        emitter_.builder, emitter_.location, bounds[0], bounds[1], bounds[2],
        splat(lookup(op.getInitArgs()), lanes_.width),
        [&](OpBuilder &builder, Location location, Value counter, ValueRange carried) {
          Values arguments = wrap(counter);
          arguments.append(wrap(carried));
          mlir::scf::YieldOp::create(builder, location,
                                     splat(emit(*op.getBody(), arguments), lanes_.width));
        });
    return wrap(loop.getResults());
  }

  Values emitOp(IfOp op) {
    OpBuilder &builder = emitter_.builder;
    auto branch = IfOp::create(builder, emitter_.location, op.getResultTypes(),
                               lookup(op.getCondition())[0], false, false);
    OpBuilder::InsertionGuard guard(builder);
    for (auto [from, to] : llvm::zip(op->getRegions(), branch->getRegions())) {
      if (from.empty())
        continue;
      builder.createBlock(&to);
      mlir::scf::YieldOp::create(builder, emitter_.location, splat(emit(from.front(), {}), 1));
    }
    return wrap(branch.getResults());
  }

  const Emitter &emitter_;
  const BodyContext &context_;
  Lanes lanes_;
  ArrayRef<mlir::BlockArgument> tables_;
  mlir::IRMapping values_;
  /// For a vector of consecutive integers, the first: reading at those is one load.
  llvm::DenseMap<Value, Value> firstOfRun_;
};

} // namespace

bool isVectorizable(Region &body) {
  return !body.walk([](Operation *op) {
                auto loop = dyn_cast<ForOp>(op);
                bool diverges = isa<IfOp, WriteOp>(op) || (loop && !tripsOf(loop));
                return diverges ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
              })
              .wasInterrupted();
}

int64_t operationsIn(Region &body) {
  constexpr int64_t transcendental = 16, unknownTrips = 16, most = int64_t{1} << 30;
  int64_t count = 0;
  for (Operation &op : body.getOps()) {
    auto loop = dyn_cast<ForOp>(op);
    int64_t trips = loop ? std::min(tripsOf(loop).value_or(unknownTrips), most) : 1;
    for (Region &region : op.getRegions())
      count += trips * operationsIn(region);
    if (isa<mlir::math::ExpOp, mlir::math::ErfOp, mlir::math::TanhOp>(op))
      count += transcendental;
    else
      count += !isa<mlir::arith::ConstantOp>(op);
    count = std::min(count, most);
  }
  return count;
}

std::optional<Expr> emitBody(const Emitter &emitter, Region &body, ArrayRef<Expr> elements,
                             const BodyContext &context) {
  Values yielded = BodyEmitter(emitter, context, body.front()).emit(body.front(), elements);
  return yielded.empty() ? std::nullopt : std::optional(yielded.front());
}

} // namespace tenon
