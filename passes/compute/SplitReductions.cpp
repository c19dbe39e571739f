#include "passes/compute/SplitReductions.h"

#include "ir/weights/Constants.h"
#include "passes/Rewriting.h"
#include "passes/compute/Accesses.h"

namespace tenon {
namespace {

/// When a split pays.
struct Limits {
  int64_t results;     ///< that are enough to keep the device busy
  int64_t parts;       ///< at the most
  int64_t termsOfPart; ///< at the least

  static Limits of(const Target &target) {
    constexpr int64_t resultsOfTile = 64;
    if (target.device == Device::OpenClGpu)
      return {.results = 1024, .parts = 4096, .termsOfPart = 256};
    return {.results = target.threads > 1 ? resultsOfTile * target.threads : 0,
            .parts = 64,
            .termsOfPart = 1 << 15};
  }
};

int64_t longestReductionAxis(const Computation &computation) {
  ArrayRef<Extent> reduction = computation.reduction();
  return computation.rank +
         (std::ranges::max_element(reduction, {}, &Extent::typical) - reduction.begin());
}

/// How many positions along `axis` go into one part, or 0 if the reduction is to stay whole.
int64_t lengthOfParts(const Computation &computation, int64_t axis, Limits limits) {
  constexpr int64_t fewestParts = 4, fewestTermsOfResult = 64;
  int64_t results = productOf(computation.shape()).typical();
  int64_t terms = productOf(computation.reduction()).typical();
  int64_t extent = computation.extents[axis].typical();
  if (results >= limits.results)
    return 0;
  int64_t parts = std::min(
      {limits.parts, extent, terms / fewestTermsOfResult, results * terms / limits.termsOfPart});
  if (parts < fewestParts)
    return 0;
  // Parts that leave nothing over save a kernel.
  for (int64_t count = parts; 2 * count > parts; --count)
    if (extent % count == 0)
      return extent / count;
  return extent / parts;
}

/// Gives the term of a computation at `point`, inside `body`.
using Term = function_ref<Expr(const Body &body, ArrayRef<Expr> point)>;

/// The results for `count` parts of `length` positions along `axis`, from `start` on.
Value partsOf(const GraphBuilder &graph, Computation computation, Term term, int64_t axis,
              Extent start, Extent count, Extent length) {
  int64_t axes = computation.axisCount(), step = count == 1 ? 0 : length.fixed();
  computation.extents[axis] = length;
  computation.extents.insert(computation.extents.begin(), count);
  ++computation.rank;
  for (Access &access : computation.accesses) {
    for (auto &[coefficients, offset] : access.indices) {
      offset += start * coefficients[axis];
      coefficients.insert(coefficients.begin(), step * coefficients[axis]);
    }
  }
  return computation.build(graph, [&](const Body &body) {
    auto point =
        llvm::map_to_vector(llvm::seq(axes), [&](int64_t it) { return body.index(1 + it); });
    point[axis] = point[axis] + body.index(0) * step + start;
    return term(body, point);
  });
}

/// Replaces `op`, which computes `computation`, if that pays.
void split(Operation *op, const Computation &computation, Term term, Limits limits) {
  int64_t axis = longestReductionAxis(computation);
  int64_t length = lengthOfParts(computation, axis, limits);
  if (length == 0)
    return;
  OpBuilder builder(op->getContext());
  GraphBuilder graph = GraphBuilder::before(builder, op);
  Extent extent = computation.extents[axis], rest = extent % length;
  SmallVector<Value> parts{partsOf(graph, computation, term, axis, 0, extent / length, length)};
  if (rest != 0)
    parts.push_back(partsOf(graph, computation, term, axis, extent - rest, 1, rest));
  Value total = graph.reduce(computation.combiner, graph.concat(parts, 0), 0);
  op->getResult(0).replaceAllUsesWith(graph.reshape(total, computation.shape()));
  eraseWithOperands(op);
}

Computation computationOf(ReduceOp op) {
  Shape extents(shapeOf(op));
  int64_t rank = std::ssize(extents), axis = static_cast<int64_t>(op.getAxis());
  extents.push_back(shapeOf(op.getInput())[axis]);
  Access input{op.getInput(), {}};
  for (int64_t d = 0; d < rank; ++d)
    input.indices.push_back(AffineIndex::of(d == axis ? rank : d, extents.size()));
  return {op.getCombiner(), extents, rank, {input}, {}};
}

} // namespace

void splitReductions(FuncOp function, const Target &target) {
  // A GPU's work-items share a row only if it is of float32, in "gpu_lines".
  SmallVector<ReduceOp> unshared;
  for (ReduceOp op : opsOf<ReduceOp>(function))
    if (target.device == Device::OpenClGpu && !elementOf(op).isF32() && op.getEpilogue().empty())
      unshared.push_back(op);

  for (ComputeOp op : opsOf<ComputeOp>(function)) {
    Computation computation = Computation::of(op);
    auto term = [&](const Body &body, ArrayRef<Expr> point) {
      return inlineTerm(body, op, body.builder.getBlock()->getArguments(), point);
    };
    if (!computation.reduction().empty() && op.getEpilogue().empty())
      split(op, computation, term, Limits::of(target));
  }
  auto element = [](const Body &body, ArrayRef<Expr>) { return body.inputs[0]; };
  for (ReduceOp op : unshared)
    split(op, computationOf(op), element, Limits::of(target));
}

} // namespace tenon
