#include "passes/compute/SplitReductions.h"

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

/// The results of `op` for `count` parts of `length` positions along `axis`, from `start` on.
Value partsOf(const GraphBuilder &graph, ComputeOp op, int64_t axis, Extent start, Extent count,
              Extent length) {
  Computation computation = Computation::of(op);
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
    return inlineTerm(body, op, body.builder.getBlock()->getArguments(), point);
  });
}

} // namespace

void splitReductions(FuncOp function, const Target &target) {
  OpBuilder builder(function.getContext());
  for (ComputeOp op : opsOf<ComputeOp>(function)) {
    Computation computation = Computation::of(op);
    if (computation.reduction().empty() || !op.getEpilogue().empty())
      continue;
    int64_t axis = longestReductionAxis(computation);
    int64_t length = lengthOfParts(computation, axis, Limits::of(target));
    if (length == 0)
      continue;
    GraphBuilder graph = GraphBuilder::before(builder, op);
    Extent extent = computation.extents[axis], rest = extent % length;
    SmallVector<Value> parts{partsOf(graph, op, axis, 0, extent / length, length)};
    if (rest != 0)
      parts.push_back(partsOf(graph, op, axis, extent - rest, 1, rest));
    Value total = graph.reduce(computation.combiner, graph.concat(parts, 0), 0);
    replace(op, graph.reshape(total, computation.shape()));
  }
}

} // namespace tenon
