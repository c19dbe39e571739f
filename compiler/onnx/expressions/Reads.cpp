#include "compiler/onnx/expressions/Reads.h"

#include "compiler/onnx/sizes/Requirements.h"

namespace tenon::onnx {
namespace {

/// A padded copy may be this many times its tensor, and as large as any small one.
constexpr double mostPaddedGrowth = 4, smallTensor = 1 << 16;

/// Under which conditions the value of a step is used.
struct Use {
  std::set<std::pair<StepId, bool>> guards; ///< the outcomes that all its uses are under
  bool isUnconditional = false;
};

/// Null for a step that the root does not need.
std::vector<std::optional<Use>> usesOf(const Expression &expression) {
  std::vector<std::optional<Use>> uses(expression.steps.size());
  uses.back() = {{}, true};
  for (StepId number : llvm::reverse(llvm::seq(uses.size()))) {
    const Step &step = expression.steps[number];
    for (size_t position = 0; uses[number] && position < step.operands.size(); ++position) {
      Use added = *uses[number];
      if (step.is("where") && position > 0) {
        added.guards.emplace(step.operands[0], position == 1);
        added.isUnconditional = false;
      }
      if (const std::optional<Use> &earlier = uses[step.operands[position]]) {
        std::erase_if(added.guards, [&](auto guard) { return !earlier->guards.contains(guard); });
        added.isUnconditional |= earlier->isUnconditional;
      }
      uses[step.operands[position]] = std::move(added);
    }
  }
  return uses;
}

class Planner {
public:
  Planner(Graph &graph, const Expression &expression, const IndexRanges &ranges,
          ArrayRef<Tensor> inputs)
      : graph_(graph), steps_(expression.steps), ranges_(ranges), inputs_(inputs),
        uses_(usesOf(expression)) {}

  Reads run() {
    for (auto [number, step, use] : llvm::enumerate(steps_, uses_)) {
      if (use && step.is("read"))
        reads_.byStep[number] = planRead(step, *use);
      if (use && step.is("within"))
        reads_.byStep[number].indices = {
            planIndex(step.operands[0], ranges_.extentOf(step.operands[1]), *use, step.place)};
      if (use && step.is("where"))
        for (bool outcome : {true, false})
          findPadding(number, outcome);
    }
    return std::move(reads_);
  }

private:
  std::optional<AffineIndex> affineOf(StepId step) const {
    const LinearForm &form = ranges_.formOf(step);
    AffineIndex index{Integers(ranges_.extents.size(), 0), form.constant};
    for (auto [atom, multiple] : form.terms) {
      if (!steps_[atom].is("axis"))
        return std::nullopt;
      index.coefficients[steps_[atom].number] += multiple;
    }
    return index;
  }

  /// Requires `relation` whenever anything is computed.
  template <typename... Values>
  void requireOfAxes(Relation relation, const char *format, const Values &...values) const {
    if (relation.surelyHolds())
      return;
    Extent points = productOf(ranges_.extents);
    bool isSettled = isSurelyAtMost(1, points) || relation.surelyFails();
    require(graph_, isSettled ? relation : relation.unlessEqual(points, 0), format, values...);
  }

  GuardedIndex planIndex(StepId step, Extent extent, const Use &use,
                         const std::string &place) const {
    if (ranges_.provesInRange(step, extent, {}))
      return {step, extent, place, true};
    if (std::optional<AffineIndex> index = affineOf(step); index && use.isUnconditional) {
      Extent low = index->low(ranges_.extents), high = index->high(ranges_.extents);
      const char *format = "{0} is out of range: it goes from {1} to {2}, and the extent is {3}";
      for (Relation fits : {isAtLeast(low, 0), isAtMost(high, extent - 1)})
        requireOfAxes(fits, format, place, low, high, extent);
      return {step, extent, place, true};
    }
    Facts facts;
    for (auto [condition, outcome] : use.guards)
      ranges_.assume(condition, outcome, facts);
    return {step, extent, place, false, !ranges_.provesInRange(step, extent, facts)};
  }

  Read planRead(const Step &step, const Use &use) const {
    const Tensor &tensor = inputs_[step.input];
    Read read;
    for (auto [d, index, extent] : llvm::enumerate(step.operands, tensor.shape()))
      read.indices.push_back(
          planIndex(index, extent, use, llvm::formatv("{0}: index {1}", step.place, d).str()));

    Access access{tensor.value, {}};
    double padded = 1;
    for (const GuardedIndex &index : read.indices) {
      std::optional<AffineIndex> affine = affineOf(index.step);
      if (!affine || index.needsCheck)
        return read;
      Extent reach = maximum(affine->high(ranges_.extents) + 1, index.extent) -
                     minimum(affine->low(ranges_.extents), 0);
      padded *= static_cast<double>(reach.typical());
      access.indices.push_back(*affine);
    }
    if (!llvm::all_of(read.indices, std::mem_fn(&GuardedIndex::isAlwaysInRange))) {
      double own = static_cast<double>(tensor.count().typical());
      if (own == 0 || padded > mostPaddedGrowth * own + smallTensor)
        return read;
      for (const GuardedIndex &index : read.indices)
        if (!index.isAlwaysInRange)
          requireOfAxes(isAtLeast(index.extent, 1), "{0}: the tensor is empty", step.place);
      access.fill = graph_.builder.getZeroAttr(elementOf(tensor.value));
    }
    read.access = std::move(access);
    return read;
  }

  Read *affineRead(StepId step) {
    auto found = reads_.byStep.find(step);
    return found != reads_.byStep.end() && found->second.access ? &found->second : nullptr;
  }

  /// Whether `condition` is `outcome` just where `read` is in range.
  bool guardsExactly(StepId condition, bool outcome, const Read &read) const {
    Facts guard, inRange;
    for (const GuardedIndex &index : read.indices)
      if (!index.isAlwaysInRange)
        llvm::append_range(inRange, ranges_.rangeFacts(index.step, index.extent));
    return !inRange.empty() && ranges_.assume(condition, outcome, guard) &&
           ranges_.proves(inRange, guard) && ranges_.proves(guard, inRange);
  }

  /// The operands of `step` that make it `constant` by being that, if the other one is finite.
  static ArrayRef<StepId> absorbingOperands(const Step &step, const Step &constant) {
    ArrayRef<StepId> operands = step.operands;
    if (step.is("multiply") && constant.number == 0)
      return operands;
    if (!isFloat(constant.type) || !std::isinf(std::bit_cast<double>(constant.number)))
      return {};
    if (step.is("subtract"))
      return operands.take_front();
    return step.is("add") ? operands : ArrayRef<StepId>();
  }

  /// Takes where(inside, x[i], c) for x padded with c. Likewise where(inside, x[i] * w[j], 0), and
  /// where(inside, x[i] + w[j], -inf).
  void findPadding(StepId number, bool outcome) {
    ArrayRef<StepId> operands = steps_[number].operands;
    StepId branch = operands[outcome ? 1 : 2];
    const Step &outside = steps_[operands[outcome ? 2 : 1]];
    if (!outside.is("constant") || outside.type == DType::Bool)
      return;
    ArrayRef<StepId> candidates = absorbingOperands(steps_[branch], outside), reads = branch;
    if (candidates.empty())
      candidates = branch;
    else
      reads = steps_[branch].operands;
    if (!llvm::all_of(reads, [&](StepId it) { return affineRead(it); }))
      return;
    mlir::TypedAttr fill = constantOf(graph_.builder, outside);
    for (StepId candidate : candidates) {
      Read &read = *affineRead(candidate);
      if (guardsExactly(operands[0], outcome, read) &&
          fills_.try_emplace(candidate, fill).first->second == fill) {
        read.access->fill = fill;
        reads_.paddings[number] = branch;
        return;
      }
    }
  }

  Graph &graph_;
  const std::vector<Step> &steps_;
  const IndexRanges &ranges_;
  ArrayRef<Tensor> inputs_;
  std::vector<std::optional<Use>> uses_;
  std::map<StepId, mlir::TypedAttr> fills_; ///< those that a "where" relies on
  Reads reads_;
};

} // namespace

mlir::TypedAttr constantOf(mlir::Builder &builder, const Step &step) {
  if (step.type == DType::Bool)
    return builder.getBoolAttr(step.number != 0);
  Type element = computedElement(builder, step.type);
  if (isFloat(step.type))
    return builder.getFloatAttr(element, std::bit_cast<double>(step.number));
  return builder.getIntegerAttr(
      element, llvm::APInt(64, step.number, true).trunc(element.getIntOrFloatBitWidth()));
}

Reads Reads::of(Graph &graph, const Expression &expression, const IndexRanges &ranges,
                ArrayRef<Tensor> inputs) {
  return Planner(graph, expression, ranges, inputs).run();
}

} // namespace tenon::onnx
