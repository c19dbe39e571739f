#include "compiler/onnx/sizes/Tracer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {
namespace {

SmallVector<int64_t> indexOf(Element element) {
  return mlir::delinearize(element.position, mlir::computeStrides(fixed(shapeOf(element.tensor))));
}

/// Null if the shape is open, or the index is outside it.
std::optional<Element> elementAt(Value tensor, ArrayRef<int64_t> index) {
  if (!isFixed(shapeOf(tensor)))
    return std::nullopt;
  int64_t position = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(index, fixed(shapeOf(tensor)))) {
    if (coordinate < 0 || coordinate >= extent)
      return std::nullopt;
    position = position * extent + coordinate;
  }
  return Element{tensor, position};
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
  if (!isFixed(shapeOf(input)))
    return std::nullopt;
  if (isa<ReshapeOp, MapOp>(op))
    return Element{input, element.position};
  SmallVector<int64_t> index = indexOf(element);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    index =
        mlir::applyPermutation(index, mlir::invertPermutationVector(transpose.getPermutation()));
  if (isa<BroadcastOp>(op))
    for (auto [coordinate, extent] : llvm::zip(index, shapeOf(input)))
      coordinate = extent == 1 ? 0 : coordinate;
  if (auto slice = dyn_cast<SliceOp>(op)) {
    if (!isFixed(slice.getStarts()))
      return std::nullopt;
    for (auto [coordinate, start, step] : llvm::zip(index, slice.getStarts(), slice.getSteps()))
      coordinate = start.fixed() + coordinate * step;
  }
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    int64_t &coordinate = index[concat.getAxis()];
    for (Value part : concat.getInputs()) {
      Extent extent = shapeOf(input = part)[concat.getAxis()];
      if (extent.isOpen() || coordinate < extent)
        break;
      coordinate -= extent.fixed();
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
  auto [tensor, position] = originOf(element);
  found_.insert_or_assign({tensor, position}, Fraction(symbol));
  unknown_.clear();
}

Tracer::Scalar Tracer::trace(Element element) {
  constexpr int64_t deepest = 64;
  element = originOf(element);
  std::pair key(element.tensor, element.position);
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
    return readConstant(element);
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
  int64_t offset = view.layout.offsetOf(asExtents(indexOf(element))).fixed();
  ArrayRef bytes(view.data + offset * view.elementBytes, view.elementBytes);
  return Fraction::of(
      mlir::DenseElementsAttr::getFromRawBuffer(withShape(element.tensor, {}), bytes)
          .getSplatValue<mlir::TypedAttr>());
}

Tracer::Scalar Tracer::computeMap(MapOp map, int64_t position) {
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
    Integers index;
    for (Value coordinate : op.getIndices()) {
      Scalar value = valueOf(coordinate);
      std::optional<Extent> whole = value ? value->whole() : std::nullopt;
      if (!whole || whole->isOpen())
        return std::nullopt;
      index.push_back(whole->fixed());
    }
    Value table = map->getOperand(cast<mlir::BlockArgument>(op.getTable()).getArgNumber());
    std::optional<Element> element = elementAt(table, index);
    return element ? trace(*element) : std::nullopt;
  };
  for (Operation &op : body.without_terminator()) {
    Scalar result;
    if (auto index = dyn_cast<IndexOp>(op))
      result = Fraction(indexOf({map, position})[index.getDimension()]);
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

Tracer::Scalar Tracer::computeReduce(ReduceOp reduce, int64_t position) {
  Extent count = shapeOf(reduce.getInput())[reduce.getAxis()];
  if (count.isOpen() || count > limits::steps)
    return std::nullopt;
  SmallVector<int64_t> index = indexOf({reduce, position});
  Scalar total;
  for (int64_t &step = index[reduce.getAxis()]; step < count; ++step) {
    std::optional<Element> element = elementAt(reduce.getInput(), index);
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
