#include "compiler/onnx/expressions/Expression.h"

#include "llvm/Support/JSON.h"

namespace json = llvm::json;

namespace tenon::onnx {
namespace {

/// The format nests no deeper, and LLVM's parser recurses without a limit.
constexpr int deepestNesting = 4;

void requireForm(bool holds, StringRef what) {
  require(holds, "its expression is malformed, in {0}", what);
}

bool isShallow(StringRef text) {
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size() && depth <= deepestNesting; ++i) {
    if (text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      isQuoted = !isQuoted;
    else if (!isQuoted)
      depth += StringRef("[{").contains(text[i]) - StringRef("]}").contains(text[i]);
  }
  return depth <= deepestNesting;
}

/// The list `key`, of steps before number `end`. One that is left out is empty.
SmallVector<StepId> stepsIn(const json::Object &object, StringRef key, StepId end) {
  SmallVector<StepId> steps;
  if (const json::Array *listed = object.getArray(key)) {
    for (const json::Value &entry : *listed) {
      steps.push_back(entry.getAsUINT64().value_or(end));
      requireForm(steps.back() < end, key);
    }
  }
  return steps;
}

Step parseStep(const json::Object *object, StepId number) {
  requireForm(object, "a step");
  return {.op = object->getString("op").value_or("").str(),
          .type = dtypeOf(object->getInteger("type").value_or(0)),
          .operands = stepsIn(*object, "operands", number),
          .number = object->getInteger("number").value_or(0),
          .input = static_cast<size_t>(object->getInteger("input").value_or(0)),
          .place = object->getString("place").value_or("").str()};
}

bool fitsFunction(const ScalarFunction &function, DType result, ArrayRef<DType> operands) {
  if (operands.size() != function.arity || !llvm::all_equal(operands))
    return false;
  DType type = operands.front();
  switch (function.kind) {
  case ScalarFunction::OfNumbers:
    return result == type && type != DType::Bool;
  case ScalarFunction::OfFloats:
    return result == type && isFloat(type);
  case ScalarFunction::OfBits:
    return result == type && !isFloat(type);
  case ScalarFunction::Comparison:
    return result == DType::Bool;
  }
  return false;
}

bool isWellTyped(const Expression &expression, const Step &step, ArrayRef<Tensor> inputs) {
  auto operands =
      llvm::map_to_vector(step.operands, [&](StepId it) { return expression.steps[it].type; });
  auto areIndices = [&](size_t count) {
    return llvm::equal(operands, SmallVector<DType>(count, DType::Int64));
  };
  auto isIndexBelow = [&](int64_t end) {
    return step.type == DType::Int64 && operands.empty() && step.number >= 0 && step.number < end;
  };
  bool hasInput = step.input < inputs.size();
  if (step.is("constant"))
    return operands.empty();
  if (step.is("axis"))
    return isIndexBelow(std::ssize(expression.axes));
  if (step.is("size"))
    return hasInput && isIndexBelow(inputs[step.input].rank());
  if (step.is("read"))
    return hasInput && step.type == inputs[step.input].type &&
           areIndices(inputs[step.input].rank());
  if (step.is("within"))
    return step.type == DType::Int64 && areIndices(2);
  if (step.is("cast"))
    return operands.size() == 1;
  if (step.is("where"))
    return llvm::equal(operands, std::array{DType::Bool, step.type, step.type});
  const ScalarFunction *function = findScalarFunction(step.op);
  return function && fitsFunction(*function, step.type, operands);
}

} // namespace

Expression Expression::parse(StringRef text, ArrayRef<Tensor> inputs) {
  requireForm(isShallow(text), "its depth");
  std::optional<json::Value> parsed = llvm::expectedToOptional(json::parse(text));
  const json::Object *object = parsed ? parsed->getAsObject() : nullptr;
  const json::Array *steps = object ? object->getArray("steps") : nullptr;
  requireForm(steps && !steps->empty(), "its steps");

  std::optional<Combiner> combiner =
      symbolizeCombiner(object->getString("combiner").value_or("sum"));
  requireForm(combiner.has_value(), "its combiner");
  Expression expression{.axes = stepsIn(*object, "axes", steps->size()),
                        .shape = stepsIn(*object, "shape", steps->size()),
                        .rank = object->getInteger("rank").value_or(0),
                        .combiner = *combiner,
                        .place = object->getString("place").value_or("").str()};
  requireForm(expression.rank >= 1 && expression.rank <= std::ssize(expression.axes), "its rank");
  limitRank(expression.rank);
  limitRank(expression.axes.size() - expression.rank);
  for (const json::Value &entry : *steps) {
    Step step = parseStep(entry.getAsObject(), expression.steps.size());
    requireForm(isWellTyped(expression, step, inputs), "the step '" + step.op + "'");
    expression.steps.push_back(std::move(step));
  }
  DType type = expression.steps.back().type;
  bool reduces = expression.rank < std::ssize(expression.axes);
  requireForm(!reduces || !isUnsigned(type) || (type != DType::Bool && combiner == Combiner::Sum),
              "the type that it reduces");
  return expression;
}

} // namespace tenon::onnx
