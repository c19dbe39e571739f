#include "passes/tiling/Parts.h"

#include "ir/weights/Constants.h"
#include "passes/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

#include <map>
#include <set>

namespace tenon {
namespace {

/// The window of a convolution or a pool along one spatial axis of its result.
struct Reach {
  Reach(Operation *op, int64_t axis) {
    auto read = [&](auto known, ArrayRef<Extent> window) {
      stride = known.getStrides()[axis - 2];
      pad = known.getPads()[axis - 2];
      extent = (window[axis - 2] - 1) * known.getDilations()[axis - 2] + 1;
    };
    if (auto conv = dyn_cast<ConvOp>(op))
      read(conv, shapeOf(conv.getWeight()).drop_front(2));
    else
      read(cast<PoolOp>(op), cast<PoolOp>(op).getWindow());
  }

  /// Where the window of a result starts, which may be in the padding.
  int64_t startOf(int64_t position) const { return position * stride - pad; }

  int64_t stride = 1, pad = 0, extent = 1;
};

std::optional<Part> inputOfWindows(Operation *op, Part part) {
  if (part.axis < 2)
    return part.axis == 0 ? std::optional(part) : std::nullopt;
  Reach reach(op, part.axis);
  Part input{
      part.axis, std::max<int64_t>(reach.startOf(part.begin), 0),
      std::min(reach.startOf(part.end - 1) + reach.extent, shapeOf(op->getOperand(0))[part.axis])};
  return input.begin < input.end ? std::optional(input) : std::nullopt;
}

std::optional<Part> inputOfReshape(ReshapeOp reshape, Part part) {
  ArrayRef<Extent> input = shapeOf(reshape.getInput()), result = shapeOf(reshape);
  int64_t inner = countOf(result.drop_front(part.axis + 1));
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    int64_t step = countOf(input.drop_front(axis + 1));
    if (step * input[axis] == inner * result[part.axis] && part.begin * inner % step == 0 &&
        part.end * inner % step == 0 && input[axis] > 1)
      return Part{axis, part.begin * inner / step, part.end * inner / step};
  }
  return std::nullopt;
}

/// The part of the first operand, if there is one that suffices.
std::optional<Part> firstPartOf(Operation *op, Part part) {
  auto onlyIf = [&](bool holds) { return holds ? std::optional(part) : std::nullopt; };
  int64_t axis = part.axis, last = rankOf(op->getResult(0)) - 1;
  return llvm::TypeSwitch<Operation *, std::optional<Part>>(op)
      .Case([&](ReshapeOp reshape) { return inputOfReshape(reshape, part); })
      .Case(
          [&](TransposeOp view) { return Part{view.getPermutation()[axis], part.begin, part.end}; })
      .Case([&](SliceOp view) {
        return onlyIf(view.getStarts()[axis] == 0 && view.getSteps()[axis] == 1);
      })
      .Case([&](BroadcastOp view) { return onlyIf(shapeOf(view.getInput())[axis] > 1); })
      .Case<ConvOp, PoolOp>([&](auto) { return inputOfWindows(op, part); })
      .Case<ConcatOp, ReduceOp, SoftmaxOp, NormalizeOp>(
          [&](auto known) { return onlyIf(static_cast<int64_t>(known.getAxis()) != axis); })
      .Case([&](MatmulOp) { return onlyIf(axis < last); })
      .Case([&](AttentionOp) { return onlyIf(axis < last - 1); })
      .Default([&](auto) { return onlyIf(isElementwise(op) && op->getNumOperands() > 0); });
}

using Needs = llvm::DenseMap<Value, std::set<Part>>;

/// The parts of the stretch's results that part `number` of its exits is computed from.
std::optional<Needs> needsOf(ArrayRef<Operation *> stretch, ArrayRef<Exit> exits, size_t number) {
  Needs needs;
  for (Operation *op : stretch)
    needs[op->getResult(0)] = {};
  for (const Exit &exit : exits)
    needs[exit.result].insert(exit.parts[number]);
  for (Operation *op : llvm::reverse(stretch)) {
    for (Part part : needs[op->getResult(0)]) {
      std::optional<OperandParts> parts = operandPartsOf(op, part);
      if (!parts)
        return std::nullopt;
      for (auto [operand, needed] : llvm::zip(op->getOperands(), *parts)) {
        auto inside = needs.find(operand);
        if (inside != needs.end() && !needed)
          return std::nullopt;
        if (inside != needs.end())
          inside->second.insert(*needed);
      }
    }
  }
  return needs;
}

using Built = llvm::DenseMap<Value, std::map<Part, Value>>;

Value buildPart(OpBuilder &builder, Operation *op, Part part, Built &built) {
  GraphBuilder graph(builder, op->getLoc());
  OperandParts parts = *operandPartsOf(op, part);
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, needed] : llvm::zip(operands, parts)) {
    if (!needed)
      continue;
    Value &known = built[operand][*needed];
    if (!known)
      known = graph.sliceAlong(operand, needed->axis, needed->begin, needed->end - needed->begin);
    operand = known;
  }

  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  Shape shape(shapeOf(op->getResult(0)));
  shape[part.axis] = part.end - part.begin;
  copy->getResult(0).setType(withShape(op->getResult(0), shape));
  if (isa<ConvOp, PoolOp>(op) && part.axis >= 2) {
    auto pads = llvm::to_vector(op->getAttrOfType<mlir::DenseI64ArrayAttr>("pads").asArrayRef());
    pads[part.axis - 2] = parts[0]->begin - Reach(op, part.axis).startOf(part.begin);
    copy->setAttr("pads", builder.getDenseI64ArrayAttr(pads));
  }
  return copy->getResult(0);
}

} // namespace

Part equalPart(Value tensor, int64_t axis, int64_t number, int64_t count) {
  Extent size = shapeOf(tensor)[axis] / count;
  return {axis, number * size, (number + 1) * size};
}

std::optional<OperandParts> operandPartsOf(Operation *op, Part part) {
  if (op->getNumResults() != 1 || countOf(shapeOf(op->getResult(0))) == 0)
    return std::nullopt;
  std::optional<Part> first = firstPartOf(op, part);
  if (!first)
    return std::nullopt;
  OperandParts parts(op->getNumOperands(), part);
  parts[0] = first;
  if (isa<ConvOp>(op) || (isa<MatmulOp>(op) && part.axis == rankOf(op->getResult(0)) - 2))
    parts[1] = std::nullopt;
  return parts;
}

void computeInParts(ArrayRef<Operation *> stretch, ArrayRef<Exit> exits) {
  std::vector<Needs> allNeeds;
  for (size_t number = 0; number < exits.front().parts.size(); ++number) {
    std::optional<Needs> needs = needsOf(stretch, exits, number);
    if (!needs)
      return;
    allNeeds.push_back(std::move(*needs));
  }

  Operation *next = stretch.back()->getNextNode();
  OpBuilder builder(next);
  std::vector<SmallVector<Value>> pieces(exits.size());
  for (auto [number, needs] : llvm::enumerate(allNeeds)) {
    Built built;
    for (Operation *op : stretch) {
      for (Part part : needs[op->getResult(0)]) {
        Value result = buildPart(builder, op, part, built);
        built[op->getResult(0)][part] = result;
      }
    }
    for (auto [exit, values] : llvm::zip(exits, pieces))
      values.push_back(built[exit.result][exit.parts[number]]);
  }
  for (auto [exit, values] : llvm::zip(exits, pieces)) {
    Value result = exit.result;
    result.replaceAllUsesWith(
        GraphBuilder(builder, result.getLoc()).concat(values, exit.parts.front().axis));
  }

  // What is left are views of the exits.
  for (Operation *op : llvm::reverse(stretch)) {
    if (op->use_empty()) {
      op->erase();
    } else {
      op->moveBefore(next);
      next = op;
    }
  }
}

int64_t nearBytes(int64_t threads) { return std::max<int64_t>(threads / 2, 1) * (448 << 10); }

} // namespace tenon
