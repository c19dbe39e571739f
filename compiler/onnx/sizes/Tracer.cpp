#include "compiler/onnx/sizes/Tracer.h"

#include "compiler/onnx/tensors/Known.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {
namespace {

std::optional<Shape> indexOf(Element element) {
  ArrayRef<Extent> shape = shapeOf(element.tensor);
  if (isFixed(shape) && element.position.isFixed())
    return Shape(
        asExtents(mlir::delinearize(element.position.fixed(), mlir::computeStrides(fixed(shape)))));
  if (element.position != 0 && llvm::count(shape, 1) + 1 < std::ssize(shape))
    return std::nullopt;
  return Shape(llvm::map_range(shape, [&](Extent it) { return it == 1 ? 0 : element.position; }));
}

/// Null if the index is surely outside the tensor.
std::optional<Element> elementAt(Value tensor, ArrayRef<Extent> index) {
  Extent position = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(index, shapeOf(tensor))) {
    if (coordinate.highest() < 0 || coordinate.lowest() >= extent.highest())
      return std::nullopt;
    position = position * extent + coordinate;
  }
  return Element{tensor, position};
}

std::pair<Value, int64_t> keyOf(Element element) {
  return {element.tensor, std::bit_cast<int64_t>(element.position)};
}

/// Whether `op` gives each integer of its one input unchanged.
bool isWidening(Operation *op) {
  auto map = dyn_cast<MapOp>(op);
  return map && map.getInputs().size() == 1 && map.getBody().front().getOperations().size() == 2 &&
         isa<mlir::arith::ExtSIOp>(map.getBody().front().front());
}

/// The element of an operand that `element` is a copy of, if it is one.
std::optional<Element> sourceOf(Element element) {
  Operation *op = element.tensor.getDefiningOp();
  if (!op || !(isView(op) || isa<ConcatOp>(op) || isWidening(op)))
    return std::nullopt;
  Value input = op->getOperand(0);
  if (isa<ReshapeOp, MapOp>(op))
    return Element{input, element.position};
  std::optional<Shape> found = indexOf(element);
  if (!found)
    return std::nullopt;
  Shape &index = *found;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    for (auto [axis, coordinate] : llvm::zip(transpose.getPermutation(), Shape(index)))
      index[axis] = coordinate;
  if (isa<BroadcastOp>(op))
    for (auto [coordinate, extent] : llvm::zip(index, shapeOf(input)))
      coordinate = extent == 1 ? 0 : coordinate;
  if (auto slice = dyn_cast<SliceOp>(op))
    for (auto [coordinate, start, step] : llvm::zip(index, slice.getStarts(), slice.getSteps()))
      coordinate = start + coordinate * step;
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    Extent &coordinate = index[concat.getAxis()];
    for (Value part : concat.getInputs()) {
      Extent extent = shapeOf(input = part)[concat.getAxis()];
      if (isSurelyBelow(coordinate, extent))
        break;
      if (!isSurelyAtMost(extent, coordinate))
        return std::nullopt;
      coordinate -= extent;
    }
  }
  return elementAt(input, index);
}

} // namespace

Element Tracer::originOf(Element element) const {
  while (std::optional<Element> source = sourceOf(element))
    element = *source;
  return element;
}

std::optional<Extent> Tracer::wholeNumberAt(Element element) {
  Scalar value = trace(element);
  return value ? value->whole() : std::nullopt;
}

std::optional<int64_t> Tracer::estimateAt(Element element) {
  Scalar value = trace(element);
  return value ? std::optional(std::llround(value->estimate())) : std::nullopt;
}

void Tracer::bind(Element element, Extent symbol) {
  found_.insert_or_assign(keyOf(originOf(element)), Fraction(symbol));
  unknown_.clear();
}

Tracer::Scalar Tracer::trace(Element element) {
  constexpr int64_t deepest = 64;
  element = originOf(element);
  std::pair key = keyOf(element);
  if (auto known = found_.find(key); known != found_.end())
    return known->second;
  if (unknown_.contains(key) || depth_ > deepest)
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Scalar value = compute(element);
  if (value)
    found_.insert({key, *value});
  else
    unknown_.insert(key);
  return value;
}

Tracer::Scalar Tracer::compute(Element element) {
  if (graph_.isKnown(element.tensor))
    return element.position.isFixed() ? readConstant(element) : readSeries(element);
  if (auto map = element.tensor.getDefiningOp<MapOp>())
    return computeMap(map, element.position);
  if (auto reduce = element.tensor.getDefiningOp<ReduceOp>())
    return computeReduce(reduce, element.position);
  return std::nullopt;
}

Tracer::Scalar Tracer::readConstant(Element element) {
  // A weight that is converted as it is used is no size, and would spend the folding budget.
  if (countOf(shapeOf(element.tensor)) > limits::steps)
    return std::nullopt;
  ConstantView view = graph_.evaluate(element.tensor);
  int64_t offset = view.layout.offsetOf(indexOf(element).value_or(Shape())).fixed();
  ArrayRef bytes(view.data + offset * view.elementBytes, view.elementBytes);
  return Fraction::of(
      mlir::DenseElementsAttr::getFromRawBuffer(withShape(element.tensor, {}), bytes)
          .getSplatValue<mlir::TypedAttr>());
}

/// The element at an open position of a constant, if the elements are evenly spaced integers.
Tracer::Scalar Tracer::readSeries(Element element) {
  constexpr int64_t longest = 1 << 20;
  Type type = elementOf(element.tensor);
  int64_t count = countOf(shapeOf(element.tensor));
  if (!(type.isInteger(64) || type.isInteger(32)) || count < 2 || count > longest)
    return std::nullopt;
  Integers numbers =
      knownIntegers({&graph_, element.tensor, type.isInteger(64) ? DType::Int64 : DType::Int32});
  if (!llvm::all_of(numbers, llvm::isInt<32>))
    return std::nullopt;
  int64_t step = numbers[1] - numbers[0];
  for (auto [earlier, later] : llvm::zip(numbers, llvm::drop_begin(numbers)))
    if (later - earlier != step)
      return std::nullopt;
  return Fraction(numbers[0] + step * element.position);
}

Tracer::Scalar Tracer::computeMap(MapOp map, Extent position) {
  std::optional<Shape> place = indexOf({map, position});
  if (!place)
    return std::nullopt;
  Block &body = map.getBody().front();
  llvm::DenseMap<Value, Fraction> values;
  auto valueOf = [&](Value value) {
    auto found = values.find(value);
    return found == values.end() ? Scalar() : found->second;
  };
  // Whatever an unknown input reaches is unknown, but for a select that does not pick it.
  for (auto [input, argument] : llvm::zip(map.getInputs(), body.getArguments()))
    if (Scalar value = trace({input, position}))
      values.insert({argument, *value});
  auto read = [&](ReadOp op) -> Scalar {
    Shape index;
    for (Value coordinate : op.getIndices()) {
      Scalar value = valueOf(coordinate);
      std::optional<Extent> whole = value ? value->whole() : std::nullopt;
      if (!whole)
        return std::nullopt;
      index.push_back(*whole);
    }
    Value table = map->getOperand(cast<mlir::BlockArgument>(op.getTable()).getArgNumber());
    std::optional<Element> element = elementAt(table, index);
    return element ? trace(*element) : std::nullopt;
  };
  for (Operation &op : body.without_terminator()) {
    Scalar result;
    if (auto index = dyn_cast<IndexOp>(op))
      result = Fraction((*place)[index.getDimension()]);
    else if (auto reading = dyn_cast<ReadOp>(op))
      result = read(reading);
    else if (op.getNumResults() != 1 || op.getNumRegions() > 0)
      return std::nullopt; // a check must not be skipped
    else
      result = Fraction::apply(op, llvm::map_to_vector(op.getOperands(), valueOf));
    if (result)
      values.insert({op.getResult(0), *result});
  }
  return valueOf(body.getTerminator()->getOperand(0));
}

Tracer::Scalar Tracer::computeReduce(ReduceOp reduce, Extent position) {
  Extent count = shapeOf(reduce.getInput())[reduce.getAxis()];
  std::optional<Shape> index = indexOf({reduce, position});
  if (!index || count.isOpen() || count > limits::steps)
    return std::nullopt;
  Scalar total;
  for (Extent &step = (*index)[reduce.getAxis()]; step < count; step += 1) {
    std::optional<Element> element = elementAt(reduce.getInput(), *index);
    Scalar value = element ? trace(*element) : std::nullopt;
    total = value && total
                ? Fraction::combine(reduce.getCombiner(), *total, *value, elementOf(reduce))
                : value;
    if (!total)
      break;
  }
  return total;
}

} // namespace tenon::onnx
