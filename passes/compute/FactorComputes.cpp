// Takes work out of the innermost loop of a compute, in two ways:
// - A part of the term that ignores some axes is computed once beforehand. So the sum of
//   exp(a[i, k]) * b[k, j] becomes a map and a matmul, and a weight that is scaled or cast becomes
//   a constant again.
// - Two factors are summed by themselves over the axes that no other factor has. So a bilinear form
//   becomes a matmul and a short sum.
#include "passes/Passes.h"
#include "passes/Rewriting.h"
#include "passes/compute/Accesses.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// A value is stored only if it is then used this many times.
constexpr double leastReuse = 4;

/// A partial sum that saves no terms pays only if it is this long, and is stored only up to a size.
constexpr double shortestPartialSum = 16, mostPartialSums = 1 << 24;

/// A bit for each axis.
using Axes = uint64_t;

class Factoring {
public:
  Factoring(const GraphBuilder &graph, ComputeOp op)
      : graph_(graph), op_(op), computation_(Computation::of(op)),
        all_(llvm::maskTrailingOnes<Axes>(computation_.axisCount())),
        ofResult_(llvm::maskTrailingOnes<Axes>(computation_.rank)) {
    for (auto [element, access] : llvm::zip(op.getBody().getArguments(), computation_.accesses)) {
      for (int64_t axis : axesOf(access))
        sources_[element].axes |= Axes{1} << axis;
      sources_[element].elements = static_cast<double>(productOf(shapeOf(access.tensor)).typical());
    }
    for (Operation &inner : op.getBody().front().without_terminator()) {
      Sources joined;
      for (Value operand : inner.getOperands()) {
        Sources own = sources_.lookup(operand);
        joined = {joined.axes | own.axes, std::max(joined.elements, own.elements)};
      }
      sources_[inner.getResult(0)] = joined;
    }
  }

  /// A compute that does less for each term, or null.
  Value step() {
    for (Operation &inner : llvm::reverse(op_.getBody().front().without_terminator()))
      if (isWorthHoisting(inner))
        return hoist(inner.getResult(0));
    return op_.getCombiner() == Combiner::Sum ? sumPairFirst() : nullptr;
  }

private:
  /// What a value of the body is computed from.
  struct Sources {
    Axes axes = 0;
    double elements = 0; ///< of the largest input
  };

  Axes axesIn(Value value) const { return sources_.lookup(value).axes; }

  Integers listed(Axes axes) const {
    return llvm::filter_to_vector<5>(llvm::seq(computation_.axisCount()),
                                     [&](int64_t axis) { return axes >> axis & 1; });
  }

  double pointsOf(Axes axes) const {
    double points = 1;
    for (int64_t axis : listed(axes))
      points *= static_cast<double>(computation_.extents[axis].typical());
    return points;
  }

  /// `computation` over just some of its axes.
  Computation over(Computation computation, Axes kept, Axes reduced) const {
    Integers axes = listed(kept);
    computation.rank = std::ssize(axes);
    axes.append(listed(reduced));
    computation.extents = extentsAlong(computation.extents, axes);
    for (Access &access : computation.accesses)
      for (AffineIndex &index : access.indices)
        index.coefficients =
            llvm::map_to_vector<5>(axes, [&](int64_t axis) { return index.coefficients[axis]; });
    return computation;
  }

  /// The computation with one more input, whose dimensions are `axes`.
  Computation withInput(Value tensor, Axes axes) const {
    Computation computation = computation_;
    Access access{tensor, {}};
    for (int64_t axis : listed(axes))
      access.indices.push_back(AffineIndex::of(axis, computation.extents.size()));
    computation.accesses.push_back(std::move(access));
    return computation;
  }

  mlir::IRMapping cloneInto(const Body &body) const {
    return cloneTerm(body, op_, body.builder.getBlock()->getArguments());
  }

  bool isWorthHoisting(Operation &inner) const {
    Value value = inner.getResult(0);
    auto [axes, elements] = sources_.lookup(value);
    // Products of bytes have kernels of their own.
    bool widensByte =
        isa<arith::ExtSIOp, arith::ExtUIOp>(inner) && isa<mlir::BlockArgument>(inner.getOperand(0));
    return axes != 0 && !widensByte && !value.getType().isInteger(1) && value != termOf(op_) &&
           pointsOf(axes) <= 2 * elements && pointsOf(all_ & ~axes) >= leastReuse;
  }

  Value hoist(Value value) const {
    Axes axes = axesIn(value);
    Value stored = over(computation_, axes, 0).build(graph_, [&](const Body &body) {
      return body.inputs[0].with(cloneInto(body).lookup(value));
    });
    return withInput(stored, axes).build(graph_, [&](const Body &body) {
      mlir::IRMapping clones = cloneInto(body);
      clones.lookup(value).replaceAllUsesWith(body.inputs.back());
      return body.inputs[0].with(clones.lookup(termOf(op_)));
    });
  }

  SmallVector<Value> factorsOfTerm() const {
    SmallVector<Value> factors, pending{termOf(op_)};
    while (!pending.empty()) {
      Value next = pending.pop_back_val();
      if (llvm::isa_and_nonnull<arith::MulFOp, arith::MulIOp>(next.getDefiningOp()) &&
          next.hasOneUse())
        llvm::append_range(pending, next.getDefiningOp()->getOperands());
      else
        factors.push_back(next);
    }
    return factors;
  }

  /// Two factors, the axes that they are summed over, and those that their sum has.
  struct Pair {
    Value a, b;
    SmallVector<Value> others;
    Axes summed, kept;
  };

  std::optional<Pair> pairOf(SmallVector<Value> factors, size_t first, size_t second) const {
    Pair pair{factors[first], factors[second], {}, 0, 0};
    factors.erase(factors.begin() + second);
    factors.erase(factors.begin() + first);
    pair.summed = axesIn(pair.a) & axesIn(pair.b) & ~ofResult_;
    for (Value other : factors)
      pair.summed &= ~axesIn(other);
    pair.others = std::move(factors);
    pair.kept = (axesIn(pair.a) | axesIn(pair.b)) & ~pair.summed;
    bool savesTerms = pointsOf(all_ & ~pair.summed & ~pair.kept) >= leastReuse;
    bool isWholeSum = pointsOf(all_ & ~ofResult_ & ~pair.summed) == 1;
    bool pays = (savesTerms || isWholeSum || pointsOf(pair.summed) >= shortestPartialSum) &&
                pointsOf(pair.kept) <= std::max(mostPartialSums, pointsOf(ofResult_));
    if (pair.others.empty() || pair.summed == 0 || pair.kept == 0 || !pays)
      return std::nullopt;
    return pair;
  }

  Value sumPairFirst() const {
    SmallVector<Value> factors = factorsOfTerm();
    std::optional<Pair> best;
    for (size_t second = 1; second < factors.size(); ++second)
      for (size_t first = 0; first < second; ++first)
        if (std::optional<Pair> pair = pairOf(factors, first, second);
            pair && (!best || pointsOf(pair->kept) < pointsOf(best->kept)))
          best = pair;
    if (!best)
      return nullptr;
    Value sums = over(computation_, best->kept, best->summed).build(graph_, [&](const Body &body) {
      mlir::IRMapping clones = cloneInto(body);
      Expr any = body.inputs[0];
      return any.with(clones.lookup(best->a)) * any.with(clones.lookup(best->b));
    });
    Computation rest =
        over(withInput(sums, best->kept), ofResult_, all_ & ~ofResult_ & ~best->summed);
    return rest.build(graph_, [&](const Body &body) {
      mlir::IRMapping clones = cloneInto(body);
      Expr product = body.inputs.back();
      for (Value other : best->others)
        product = product * product.with(clones.lookup(other));
      return product;
    });
  }

  const GraphBuilder &graph_;
  mutable ComputeOp op_;
  Computation computation_;
  Axes all_, ofResult_;
  llvm::DenseMap<Value, Sources> sources_;
};

} // namespace

void factorComputes(FuncOp function) {
  // Each step rebuilds the body, so a huge one must not take a step for each of its parts.
  constexpr int mostSteps = 16;
  OpBuilder builder(function.getContext());
  for (ComputeOp op : opsOf<ComputeOp>(function)) {
    if (!isPointwise(op) || !op.getEpilogue().empty())
      continue;
    for (int steps = 0; steps < mostSteps && !op.getReduction().empty(); ++steps) {
      GraphBuilder graph = GraphBuilder::before(builder, op);
      Value simpler = Factoring(graph, op).step();
      if (!simpler)
        break;
      replace(std::exchange(op, simpler.getDefiningOp<ComputeOp>()), simpler);
    }
  }
}

} // namespace tenon
