#include "schedules/emit/ScalarBody.h"

#include "ir/support/Invariant.h"
#include "schedules/emit/LaneAnalysis.h"
#include "schedules/emit/VectorMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace arith = mlir::arith;
namespace math = mlir::math;

namespace tenon {
namespace {

using mlir::scf::ForOp;
using mlir::scf::IfOp;

bool isIntegerDivision(Operation &op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
}

/// Exact: the float has so many more digits that rounding never takes a quotient to a whole number.
Expr divideInFloats(Operation &op, Expr a, Expr b) {
  Type integer = op.getResult(0).getType();
  Type real = integer.isInteger(32) ? Type(a.builder().getF64Type()) : a.builder().getF32Type();
  Expr quotient =
      isa<arith::DivSIOp, arith::RemSIOp>(op)
          ? (a.to<arith::SIToFPOp>(real) / b.to<arith::SIToFPOp>(real)).to<arith::FPToSIOp>(integer)
          : (a.to<arith::UIToFPOp>(real) / b.to<arith::UIToFPOp>(real))
                .to<arith::FPToUIOp>(integer);
  return isa<arith::DivSIOp, arith::DivUIOp>(op) ? quotient : a - quotient * b;
}

/// A value that the analysis finds uniform stays a scalar, and others become vectors.
class BodyEmitter {
public:
  BodyEmitter(const Emitter &emitter, const BodyContext &context, Block &body,
              LaneAnalysis analysis)
      : emitter_(emitter), context_(context), lanes_(context.lanes), analysis_(std::move(analysis)),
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
  Values emit(Operation &op) {
    return llvm::TypeSwitch<Operation *, Values>(&op)
        .Case<IndexOp, ReadOp, WriteOp, CheckOp, ForOp, IfOp>(
            [&](auto known) { return emitOp(known); })
        .Default([&](Operation *other) { return Values{emitArithmetic(*other)}; });
  }

  // Values.

  Expr lookup(Value value) const { return emitter_.expr(values_.lookup(value)); }

  Values lookup(ValueRange values) const {
    return Values(llvm::map_range(values, [&](Value value) { return lookup(value); }));
  }

  Values wrap(ValueRange values) const {
    return Values(llvm::map_range(values, [&](Value value) { return emitter_.expr(value); }));
  }

  /// A ramp's first lane is computed in scalars, which leaves its vector unused by most accesses.
  Expr laneOf(Value value, int64_t lane) const {
    if (lane == 0 && analysis_.of(value).isRamp())
      return emitter_.expr(firstLanes_.lookup(value));
    return emitter_.lane(lookup(value), lane);
  }

  /// Defines `value` as `first`, `first` + 1, and so on.
  Expr ramp(Value value, Expr first) {
    firstLanes_.map(value, first.value());
    Expr all = emitter_.splat(first, lanes_.width);
    auto steps = mlir::DenseElementsAttr::get(cast<mlir::VectorType>(all.type()),
                                              ArrayRef(llvm::to_vector(llvm::seq(lanes_.width))));
    return all + all.with(arith::ConstantOp::create(emitter_.builder, emitter_.location, steps));
  }

  // Arithmetic.

  Expr emitArithmetic(Operation &op) {
    Values operands = lookup(op.getOperands());
    int64_t width = 1;
    for (Expr operand : operands)
      width = std::max(width, widthOf(operand));
    // Lanes past the count hold anything, and must not trap.
    if (isIntegerDivision(op) && widthOf(operands[1]) > 1)
      operands[1] = emitter_.keepFirst(operands[1], lanes_.used(), operands[1].like(1));
    for (Expr &operand : operands)
      operand = emitter_.splat(operand, width);

    if (width > 1 && dividesInFloats(op))
      return divideInFloats(op, operands[0], operands[1]);
    if (isa<math::ExpOp>(op))
      return vectorExp(operands[0]);
    if (isa<math::ErfOp>(op))
      return vectorErf(operands[0]);
    if (isa<math::TanhOp>(op))
      return vectorTanh(operands[0]);
    if (isa<arith::MaximumFOp>(op))
      return vectorCombine(Combiner::Max, operands[0], operands[1]);
    if (isa<arith::MinimumFOp>(op))
      return vectorCombine(Combiner::Min, operands[0], operands[1]);

    if (analysis_.of(op.getResult(0)).isRamp()) {
      Values firsts(llvm::map_range(op.getOperands(), [&](Value v) { return laneOf(v, 0); }));
      firstLanes_.map(op.getResult(0), clone(op, firsts, 1).value());
    }
    return clone(op, operands, width);
  }

  /// No CPU divides vectors of integers, though LLVM makes a multiplication of a constant divisor.
  /// An OpenCL device may lack float64.
  bool dividesInFloats(Operation &op) const {
    return isIntegerDivision(op) && op.getResult(0).getType().getIntOrFloatBitWidth() <= 32 &&
           !mlir::getConstantIntValue(op.getOperand(1)) && emitter_.target.device == Device::Cpu;
  }

  Expr clone(Operation &op, const Values &operands, int64_t width) const {
    Operation *copy = emitter_.builder.insert(op.cloneWithoutRegions());
    copy->setLoc(emitter_.location);
    copy->setOperands(SmallVector<Value>(operands.begin(), operands.end()));
    Value result = copy->getResult(0);
    result.setType(emitter_.vectorOf(result.getType(), width));
    return emitter_.expr(result);
  }

  Values emitOp(IndexOp op) {
    Expr first = emitter_.value(context_.point[op.getDimension()]);
    return {analysis_.isUniform(op) ? first : ramp(op, first)};
  }

  // Reads and writes.

  const Buffer &table(Value argument) const {
    return context_.tables[llvm::find(tables_, argument) - tables_.begin()];
  }

  Point pointOf(const Buffer &buffer, ValueRange indices, int64_t lane) const {
    Point point;
    for (auto [d, index] : llvm::enumerate(indices)) {
      // The position's formula may show that a vector stays in one block of a blocked dimension.
      auto position = index.getDefiningOp<IndexOp>();
      if (position && lane == 0 && buffer.layout().dimensions[d].size() > 1)
        point.push_back(context_.point[position.getDimension()]);
      else
        point.push_back(Index::of(indexAt(index, lane), 0, buffer.extent(d) - 1));
    }
    return point;
  }

  /// A lane that is not active may hold an index out of range, and so takes the first lane's.
  Expr indexAt(Value index, int64_t lane) const {
    if (!lanes_.active || lane == 0 || analysis_.isUniform(index))
      return laneOf(index, lane);
    return select(lane < emitter_.value(lanes_.used()), laneOf(index, lane), laneOf(index, 0));
  }

  Lanes lanesOf(const RampIndex &index) const {
    return {index.dimension, lanes_.count, lanes_.width, index.variation.step, lanes_.active};
  }

  Values emitOp(ReadOp op) {
    const Buffer &buffer = table(op.getTable());
    if (analysis_.areUniform(op.getIndices()))
      return {buffer.load(pointOf(buffer, op.getIndices(), 0))};
    std::optional<RampIndex> index = analysis_.rampIndexOf(op.getIndices());
    if (index && index->variation.kind == Variation::Ramp)
      return {loadRamp(op, *index)};
    if (index && buffer.loadsWhole(lanesOf(*index)))
      return {loadClampedRamp(op, *index)};
    return {gather(op)};
  }

  Expr loadRamp(ReadOp op, const RampIndex &index) const {
    const Buffer &buffer = table(op.getTable());
    return buffer.load(pointOf(buffer, op.getIndices(), 0), lanesOf(index));
  }

  /// One load where no lane is held back, as in the interior of an image, and otherwise a gather.
  Expr loadClampedRamp(ReadOp op, const RampIndex &index) const {
    Value clamped = op.getIndices()[index.dimension];
    int64_t last = lanes_.count - 1;
    Expr isRamp = equal(laneOf(clamped, last) - laneOf(clamped, 0), last * index.variation.step);
    auto yield = [&](Expr loaded) {
      mlir::scf::YieldOp::create(emitter_.builder, emitter_.location,
                                 emitter_.splat(loaded, lanes_.width).value());
    };
    auto branch = IfOp::create(
        emitter_.builder, emitter_.location, isRamp,
        [&](OpBuilder &, Location) { yield(loadRamp(op, index)); },
        [&](OpBuilder &, Location) { yield(gather(op)); });
    return emitter_.expr(branch.getResult(0));
  }

  Expr gather(ReadOp op) const {
    const Buffer &buffer = table(op.getTable());
    Value gathered = Expr::integer(emitter_.builder, emitter_.location,
                                   emitter_.vectorOf(buffer.element(), lanes_.width), 0);
    for (int64_t lane = 0; lane < lanes_.count; ++lane)
      gathered = mlir::vector::InsertOp::create(emitter_.builder, emitter_.location,
                                                buffer.load(pointOf(buffer, op.getIndices(), lane)),
                                                gathered, lane);
    return emitter_.expr(gathered);
  }

  Values emitOp(WriteOp op) {
    const Buffer &buffer = table(op.getTable());
    Expr value = lookup(op.getValue());
    std::optional<RampIndex> index = analysis_.rampIndexOf(op.getIndices());
    if (index && index->variation.kind == Variation::Ramp) {
      buffer.store(value, pointOf(buffer, op.getIndices(), 0), lanesOf(*index));
      return {};
    }
    for (int64_t lane = 0; lane < lanes_.count; ++lane)
      emitter_.ifInside(lane, lanes_.used(), [&] {
        buffer.store(emitter_.lane(value, lane), pointOf(buffer, op.getIndices(), lane));
      });
    return {};
  }

  Values emitOp(CheckOp op) {
    Expr holds = lookup(op.getCondition());
    if (widthOf(holds) > 1)
      holds = holds.with(mlir::vector::ReductionOp::create(
          emitter_.builder, emitter_.location, mlir::vector::CombiningKind::AND,
          emitter_.keepFirst(holds, lanes_.used(), holds.like(1))));
    context_.check(holds);
    return {};
  }

  // Control flow, which all lanes share.

  int64_t widthFor(Value value) const { return analysis_.isUniform(value) ? 1 : lanes_.width; }

  /// `values`, each as wide as the result of the loop or branch `op` that it flows into.
  SmallVector<Value> carriedBy(Operation *op, const Values &values) const {
    SmallVector<Value> carried;
    for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
      carried.push_back(emitter_.splat(value, widthFor(result)));
    return carried;
  }

  Values emitOp(ForOp op) {
    Expr begin = lookup(op.getLowerBound()), end = lookup(op.getUpperBound());
    if (context_.iteration && isa<ProgramOp>(op->getParentOp()))
      return emitIteration(op, begin, *context_.iteration);
    if (context_.loopWidth > 1 && isParallelLoop(op))
      begin = emitWholeVectors(op, begin, end);
    auto loop = ForOp::create(
        emitter_.builder, emitter_.location, begin, end, lookup(op.getStep()),
        carriedBy(op, lookup(op.getInitArgs())),
        [&](OpBuilder &builder, Location location, Value counter, ValueRange carried) {
          Values arguments = wrap(counter);
          arguments.append(wrap(carried));
          mlir::scf::YieldOp::create(builder, location,
                                     carriedBy(op, emit(*op.getBody(), arguments)));
        });
    return wrap(loop.getResults());
  }

  Values emitIteration(ForOp op, Expr begin, const Iteration &iteration) {
    auto lanesOf = [&](Value result) { return Lanes{0, widthFor(result), widthFor(result)}; };
    Expr number = emitter_.value(iteration.number);
    Values arguments{begin + number};
    for (auto [result, initial, memory] : llvm::zip_equal(
             op.getResults(), carriedBy(op, lookup(op.getInitArgs())), iteration.carried))
      arguments.push_back(
          select(equal(number, 0), emitter_.expr(initial), memory.load({0}, lanesOf(result))));
    Values next = emit(*op.getBody(), arguments);
    for (auto [result, value, memory] : llvm::zip_equal(op.getResults(), next, iteration.carried))
      memory.store(value, {0}, lanesOf(result));
    return next;
  }

  /// Runs a parallel loop's iterations a vector at a time, and gives the first that is left over.
  Expr emitWholeVectors(ForOp op, Expr begin, Expr end) {
    int64_t width = context_.loopWidth;
    Expr rest = begin + maximum(end - begin, 0) / width * width;
    Lanes outerLanes = std::exchange(lanes_, {0, width, width});
    LaneAnalysis outerAnalysis = std::exchange(analysis_, LaneAnalysis(op));
    ForOp::create(emitter_.builder, emitter_.location, begin, rest, begin.like(width), {},
                  [&](OpBuilder &builder, Location location, Value counter, ValueRange) {
                    emit(*op.getBody(), ramp(op.getInductionVar(), emitter_.expr(counter)));
                    mlir::scf::YieldOp::create(builder, location);
                  });
    lanes_ = outerLanes;
    analysis_ = std::move(outerAnalysis);
    return rest;
  }

  Values emitOp(IfOp op) {
    OpBuilder &builder = emitter_.builder;
    auto types = llvm::map_to_vector(op.getResults(), [&](Value result) {
      return emitter_.vectorOf(result.getType(), widthFor(result));
    });
    auto branch =
        IfOp::create(builder, emitter_.location, types, lookup(op.getCondition()), false, false);
    OpBuilder::InsertionGuard guard(builder);
    for (auto [from, to] : llvm::zip(op->getRegions(), branch->getRegions())) {
      if (from.empty())
        continue;
      builder.createBlock(&to);
      mlir::scf::YieldOp::create(builder, emitter_.location, carriedBy(op, emit(from.front(), {})));
    }
    return wrap(branch.getResults());
  }

  const Emitter &emitter_;
  const BodyContext &context_;
  Lanes lanes_;
  LaneAnalysis analysis_;
  ArrayRef<mlir::BlockArgument> tables_;
  mlir::IRMapping values_, firstLanes_;
};

/// For an analysis in which no position differs between lanes.
constexpr int64_t noDimension = -1;

} // namespace

bool isVectorizable(Region &body) {
  auto map = cast<MapOp>(body.getParentOp());
  SmallVector<Value> elements(body.getArguments().take_front(map.getInputs().size()));
  return llvm::none_of(llvm::seq(noDimension, rankOf(map)), [&](int64_t dimension) {
    return LaneAnalysis(body, dimension, elements).diverges();
  });
}

int64_t tripsOf(Operation &op) {
  constexpr int64_t guess = 16;
  auto loop = dyn_cast<ForOp>(op);
  if (!loop)
    return 1;
  auto begin = mlir::getConstantIntValue(loop.getLowerBound());
  auto end = mlir::getConstantIntValue(loop.getUpperBound());
  if (auto open = loop.getUpperBound().getDefiningOp<ExtentOp>())
    end = open.getValue().typical();
  auto step = mlir::getConstantIntValue(loop.getStep());
  if (!begin || !end || !step)
    return guess;
  return std::clamp<int64_t>(ceilDiv(*end - *begin, *step), 0, mostCounted);
}

int64_t operationsOf(Operation &op) {
  constexpr int64_t inPolynomial = 16; // about what each function of VectorMath.h takes
  if (isa<math::ExpOp, math::ErfOp, math::TanhOp>(op))
    return inPolynomial;
  return isa<arith::ConstantOp, ExtentOp>(op) ? 0 : 1;
}

int64_t operationsIn(Region &body) {
  int64_t count = 0;
  for (Operation &op : body.getOps()) {
    for (Region &region : op.getRegions())
      count += tripsOf(op) * operationsIn(region);
    count = std::min(count + operationsOf(op), mostCounted);
  }
  return count;
}

std::optional<Expr> emitBody(const Emitter &emitter, Region &body, ArrayRef<Expr> elements,
                             const BodyContext &context) {
  SmallVector<Value> varying;
  for (auto [argument, element] : llvm::zip(body.getArguments(), elements))
    if (widthOf(element) > 1)
      varying.push_back(argument);
  Lanes lanes = context.lanes;
  LaneAnalysis analysis(body, lanes.count > 1 ? lanes.dimension : noDimension, varying);
  invariant(!analysis.diverges(), "all lanes take one path through the body");
  Values yielded =
      BodyEmitter(emitter, context, body.front(), std::move(analysis)).emit(body.front(), elements);
  return yielded.empty() ? std::nullopt : std::optional(yielded.front());
}

} // namespace tenon
