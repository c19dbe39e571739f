#include "passes/folding/Evaluate.h"

#include "ir/builders/Decompose.h"
#include "ir/support/Invariant.h"

namespace tenon {
namespace {

/// The shape of a map's result, with 1 along the dimensions where it cannot vary.
Shape varyingShape(MapOp map, ArrayRef<ConstantView> operands) {
  Shape shape(shapeOf(map)), varying(shape.size(), 1);
  if (productOf(shape) == 0)
    return shape;
  for (const ConstantView &input : operands.take_front(map.getInputs().size()))
    for (size_t d = 0; d < shape.size(); ++d)
      if (!input.layout.isUniformAlong(d))
        varying[d] = shape[d];
  map.walk([&](IndexOp index) { varying[index.getDimension()] = shape[index.getDimension()]; });
  return varying;
}

} // namespace

Expected<Evaluated> Evaluator::evaluate(Value value) {
  // Chains can be too long for recursion.
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.back();
    if (values_.contains(next)) {
      pending.pop_back();
      continue;
    }
    Operation *op = next.getDefiningOp();
    if (!op)
      return fail(Fault::Bug, "a tensor that depends on an input cannot be evaluated");
    size_t waiting = pending.size();
    llvm::copy_if(op->getOperands(), std::back_inserter(pending),
                  [&](Value operand) { return !values_.contains(operand); });
    if (pending.size() > waiting)
      continue;
    if (Error error = compute(op)) {
      for (Value result : op->getResults())
        values_.erase(result);
      return error;
    }
  }
  return values_.at(value);
}

Expected<char *> Evaluator::allocate(Value value, ArrayRef<Extent> stored) {
  int64_t elementBytes = bytesOf(elementOf(value)), bytes = countOf(stored) * elementBytes;
  if (bytes > budget_.bytes)
    return badInput("it takes more memory than the limit on constant folding");
  budget_.bytes -= bytes;
  std::shared_ptr<char[]> data(new char[bytes]());
  Layout layout = Layout::plain(stored).broadcast(shapeOf(value));
  values_[value] = {{data.get(), layout, elementBytes}, Shape(stored), data};
  return data.get();
}

Error Evaluator::compute(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op)) {
    values_[constant] = {unwrap(viewConstant(constant))};
    return Error::success();
  }
  if (isView(op))
    return computeView(op);
  if (auto concat = dyn_cast<ConcatOp>(op))
    return computeConcat(concat);
  return isa<MapOp, ProgramOp>(op) ? computeBody(op) : computeDecomposed(op);
}

Error Evaluator::computeView(Operation *op) {
  Value result = op->getResult(0);
  Evaluated input = values_.at(op->getOperand(0));
  if (std::optional<Layout> layout = input.view.layout.through(op)) {
    values_[result] = {{input.view.data, *layout, input.view.elementBytes}, {}, input.owner};
    return Error::success();
  }
  Expected<char *> data = allocate(result, shapeOf(result));
  if (!data)
    return data.takeError();
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice) {
    input.view.copyTo(*data);
    return Error::success();
  }
  ArrayRef<int64_t> shape = fixed(shapeOf(result));
  int64_t size = input.view.elementBytes;
  Integers index(shape.size());
  for (int64_t element = 0, count = countOf(shapeOf(result)); element < count; ++element) {
    for (int64_t d = std::ssize(shape) - 1, rest = element; d >= 0; rest /= shape[d--])
      index[d] = slice.getStarts()[d].fixed() + rest % shape[d] * slice.getSteps()[d];
    std::memcpy(*data + element * size,
                input.view.data + input.view.layout.offsetOf(asExtents(index)).fixed() * size,
                size);
  }
  return Error::success();
}

Error Evaluator::computeConcat(ConcatOp concat) {
  Expected<char *> data = allocate(concat, shapeOf(concat));
  if (!data)
    return data.takeError();
  int64_t rows = countOf(shapeOf(concat).take_front(concat.getAxis()));
  char *column = *data;
  for (Value input : concat.getInputs()) {
    if (bytesOf(input) == 0)
      continue;
    std::vector<char> piece(bytesOf(input).fixed());
    values_.at(input).view.copyTo(piece.data());
    int64_t width = (bytesOf(input) / rows).fixed(),
            pitch = (bytesOf(concat.getResult()) / rows).fixed();
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(column + row * pitch, &piece[row * width], width);
    column += width;
  }
  return Error::success();
}

Error Evaluator::computeBody(Operation *op) {
  SmallVector<ConstantView> operands;
  for (Value operand : op->getOperands())
    operands.push_back(values_.at(operand).view);
  auto map = dyn_cast<MapOp>(op);
  Shape domain = map ? varyingShape(map, operands) : Shape(cast<ProgramOp>(op).getGrid());
  SmallVector<char *> results;
  for (Value result : op->getResults())
    if (Error error =
            allocate(result, map ? domain : shapeOf(result)).moveInto(results.emplace_back()))
      return error;
  return interpret(op, domain, operands, results, budget_);
}

Error Evaluator::computeDecomposed(Operation *op) {
  OpBuilder builder(op->getContext());
  Value plain = decompose(builder, op);
  if (!plain)
    return fail(Fault::Bug, "{0} cannot be evaluated", op->getName().getStringRef());
  Evaluator inner(budget_);
  for (Value operand : op->getOperands())
    inner.values_[operand] = values_.at(operand);
  Error error = inner.evaluate(plain).moveInto(values_[op->getResult(0)]);
  eraseWithOperands(plain.getDefiningOp());
  return error;
}

} // namespace tenon
