// The operator that `tenon.te` makes of each stage of a program.
#include "compiler/onnx/expressions/Reads.h"
#include "compiler/onnx/operators/Operators.h"
#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Computes.h"

namespace tenon::onnx {
namespace {

/// Writes an expression into the body of a compute, whose tables are all the node's inputs. Both
/// branches of a "where" are computed, so an index that only a guard keeps in range is clamped.
class TermBuilder {
public:
  TermBuilder(const Body &body, const Expression &expression, const IndexRanges &ranges,
              const Reads &reads)
      : body_(body), steps_(expression.steps), ranges_(ranges), reads_(reads),
        elements_(body.inputs) {}

  Expr build() {
    for (StepId number = 0; number < steps_.size(); ++number)
      values_.push_back(emit(number));
    emitChecks();
    return asElement(values_.back());
  }

private:
  Expr emit(StepId number) {
    const Step &step = steps_[number];
    auto x = llvm::map_to_vector(step.operands, [&](StepId it) { return values_[it]; });
    if (const LinearForm &form = ranges_.formOf(number); form.terms.empty())
      return body_.integer(form.constant);
    if (auto padding = reads_.paddings.find(number); padding != reads_.paddings.end())
      return values_[padding->second];
    if (step.is("constant"))
      return constantIn(body_, constantOf(body_.builder, step));
    if (step.is("axis"))
      return body_.index(step.number);
    if (step.is("within"))
      return x[0];
    if (step.is("where"))
      return select(x[0], x[1], x[2]);
    if (step.is("read"))
      return step.type == DType::Bool ? isTrue(read(number)) : read(number);
    DType type = steps_[step.operands[0]].type;
    if (!step.is("cast"))
      return findScalarFunction(step.op)->emit(type, x);
    return step.type == DType::Bool ? isTrue(x[0]) : convert(asElement(x[0]), type, step.type);
  }

  Expr read(StepId number) {
    Value table = body_.tables[steps_[number].input];
    Expr zero = constantIn(body_, body_.builder.getZeroAttr(elementOf(table)));
    auto found = reads_.byStep.find(number);
    if (found == reads_.byStep.end())
      return zero;
    if (found->second.access)
      return elements_.consume_front();

    SmallVector<Expr> position;
    Extent choices = 1;
    for (const GuardedIndex &index : found->second.indices) {
      Expr given = values_[index.step];
      position.push_back(index.isAlwaysInRange ? given : clamp(given, 0, index.extent - 1));
      choices *= index.isAlwaysInRange ? 1 : index.extent;
    }
    if (isSurelyAtMost(1, choices))
      return body_.read(table, position);
    if (choices == 0)
      return zero;
    return onlyIf(body_.integer(choices) > 0, zero,
                  [&] { return SmallVector<Expr>{body_.read(table, position)}; })[0];
  }

  /// Checks each index that has no proof, wherever the term depends on its read.
  void emitChecks() const {
    Expr never = constantIn(body_, body_.builder.getBoolAttr(false));
    std::vector<Expr> isUsed(steps_.size(), never);
    isUsed.back() = never.like(1);
    for (StepId number : llvm::reverse(llvm::seq(steps_.size()))) {
      const Step &step = steps_[number];
      if (auto read = reads_.byStep.find(number); read != reads_.byStep.end())
        for (const GuardedIndex &index : read->second.indices)
          if (index.needsCheck)
            check(index, isUsed[number]);
      for (auto [position, operand] : llvm::enumerate(step.operands)) {
        Expr through = isUsed[number];
        if (step.is("where") && position > 0)
          through = through & equal(values_[step.operands[0]], position == 1 ? 1 : 0);
        isUsed[operand] = isUsed[operand] | through;
      }
    }
  }

  void check(const GuardedIndex &index, Expr isUsed) const {
    Expr given = values_[index.step], isNatural = given >= 0;
    Expr isInRange = isNatural & (given < index.extent);
    CheckOp::create(body_.builder, body_.location, isInRange | (isUsed ^ 1),
                    index.place + " is out of range");
  }

  const Body &body_;
  const std::vector<Step> &steps_;
  const IndexRanges &ranges_;
  const Reads &reads_;
  ArrayRef<Expr> elements_; ///< of the accesses that are still to come
  std::vector<Expr> values_;
};

Tensor evaluate(Graph &graph, const Expression &expression, const IndexRanges &ranges,
                ArrayRef<Tensor> inputs) {
  DType type = expression.steps.back().type;
  Computation computation{expression.combiner, ranges.extents, expression.rank, {}, {}};
  if (productOf(ranges.extents) == 0)
    return identities(graph, expression.combiner, type, computation.shape());
  Reads reads = Reads::of(graph, expression, ranges, inputs);
  for (const Read &read : llvm::make_second_range(reads.byStep))
    if (read.access)
      computation.accesses.push_back(*read.access);
  for (const Tensor &input : inputs)
    computation.tables.push_back(input.value);
  Value result = computation.build(graph.ops(), [&](const Body &body) {
    return TermBuilder(body, expression, ranges, reads).build();
  });
  return {&graph, result, type};
}

Tensor compute(const Node &node) {
  Graph &graph = node.graph();
  std::vector<Tensor> inputs = node.operands().empty() ? std::vector<Tensor>() : node.inputs();
  Expression expression = Expression::parse(node.text("expression"), inputs);
  IndexRanges ranges(expression, inputs);
  Shape shape(llvm::map_range(expression.shape, [&](StepId it) { return ranges.extentOf(it); }));
  for (Extent extent : joined(shape, ranges.extents))
    require(graph, isAtLeast(extent, 0), "{0}: the extent {1} is negative", expression.place,
            extent);
  requireShape(graph, ArrayRef(ranges.extents).take_front(expression.rank));
  requireShape(graph, ArrayRef(ranges.extents).drop_front(expression.rank));
  return reshape(evaluate(graph, expression, ranges, inputs), shape);
}

} // namespace

Family tensorExpressionOperators() {
  return {"Tensor expressions",
          {{"tenon.Compute", compute, "", "A stage of a `tenon.te` program."}}};
}

} // namespace tenon::onnx
