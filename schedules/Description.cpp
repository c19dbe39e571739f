#include "schedules/Description.h"

#include "ir/extents/Syntax.h"

#include "ir/BlockQuantization.h"
#include "ir/Compute.h"
#include "ir/Exactness.h"
#include "ir/Quantization.h"
#include "ir/weights/Packing.h"
#include "ir/weights/Sparsity.h"
#include "ir/weights/WeightBounds.h"
#include "ir/weights/WellScaled.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

Shape mainExtents(Operation *kernel) {
  if (auto program = dyn_cast<ProgramOp>(kernel))
    return Shape(gridOf(program));
  if (auto compute = dyn_cast<ComputeOp>(kernel))
    return Computation::of(compute).extents;
  Shape shape(
      shapeOf(isa<ReduceOp, RangeOp>(kernel) ? kernel->getOperand(0) : kernel->getResult(0)));
  if (isa<MatmulOp, BlockMatmulOp, AttentionOp>(kernel))
    shape.insert(shape.end() - 1, shapeOf(kernel->getOperand(isa<AttentionOp>(kernel))).back());
  return shape;
}

bool isPartOfKey(Operation *op, mlir::NamedAttribute attribute) {
  if (auto conv = dyn_cast<ConvOp>(op); conv && attribute.getName() == conv.getPadValueAttrName())
    return conv.getPadValue() != 0;
  // The operands' types say as much, and older records have no such attribute.
  if (isa<AttentionOp>(op) && attribute.getName() == AttentionOp::getOperandSegmentSizeAttr())
    return false;
  return !attribute.getName().strref().starts_with("tenon.") && !isa<CheckOp>(op);
}

/// Prints ops with their values numbered in order. MLIR's printer would number the whole function.
class Printer {
public:
  explicit Printer(llvm::raw_ostream &out) : out_(out) {}

  void print(Operation *op) {
    out_ << op->getName();
    for (mlir::NamedAttribute attribute : op->getAttrDictionary())
      if (isPartOfKey(op, attribute))
        print(attribute);
    for (Value operand : op->getOperands())
      print(operand);
    for (Value result : op->getResults())
      print(result);
    for (Region &region : op->getRegions()) {
      out_ << '{';
      for (Value argument : region.getArguments())
        print(argument);
      for (Operation &inner : region.getOps())
        print(&inner);
      out_ << '}';
    }
    out_ << ';';
  }

private:
  void print(Value value) {
    out_ << ' ' << numbers_.try_emplace(value, numbers_.size()).first->second;
    if (hasExtents(value.getType()) && !isFixed(shapeOf(value))) {
      print(shapeOf(value));
      out_ << elementOf(value);
    } else {
      out_ << value.getType();
    }
  }

  void print(mlir::NamedAttribute attribute) {
    out_ << ' ' << attribute.getName().strref() << '=';
    if (auto extents = dyn_cast<ExtentsAttr>(attribute.getValue()))
      print(extents.getValue());
    else if (auto extent = dyn_cast<ExtentAttr>(attribute.getValue()))
      print(extent.getValue());
    else
      out_ << attribute.getValue();
  }

  /// Without the symbols' names, bounds and typical sizes, so that a record serves them all.
  void print(ArrayRef<Extent> extents) {
    for (Extent extent : extents)
      out_ << '[' << anonymousText(extent) << ']';
  }

  llvm::raw_ostream &out_;
  llvm::DenseMap<Value, size_t> numbers_;
};

/// The density counts to within a factor of about 1.4, so that layers pruned alike share a record.
void printSparsity(llvm::raw_ostream &out, Operation *kernel, const Sparsity &sparsity) {
  BlockShape block = naturalBlockOf(kernel);
  out << " sparse " << sparsity.forced << ' ' << block.rows << 'x' << block.columns << ' '
      << std::lround(2 * std::log2(std::max(densityOf(kernel, block), 1e-3)));
}

/// All that schedules ask of a weight's bounds.
void printBounds(llvm::raw_ostream &out, Operation *kernel) {
  for (Dot dot : {Dot::Maddubs, Dot::MaddubsTwice})
    out << " excess " << std::lround(1000 * excessShareOf(kernel, dot));
  for (int64_t tile : {2, 4})
    out << " fits " << sumsFit(kernel, winogradSumBits(tile));
}

} // namespace

bool isDepthwise(Operation *kernel) {
  return isChannelwiseConv(kernel) &&
         shapeOf(kernel->getResult(0))[1] == shapeOf(kernel->getOperand(0))[1];
}

int64_t axisOf(Operation *op) {
  if (isa<RangeOp>(op))
    return rankOf(op->getOperand(0)) - 1;
  return llvm::TypeSwitch<Operation *, int64_t>(op).Case<ReduceOp, SoftmaxOp, NormalizeOp>(
      [](auto known) { return static_cast<int64_t>(known.getAxis()); });
}

ArrayRef<Extent> gridOf(Operation *op) {
  auto program = dyn_cast<ProgramOp>(op);
  return program ? program.getGrid() : shapeOf(op->getResult(0));
}

StringRef kindOf(Operation *kernel) {
  return isDepthwise(kernel) ? "depthwise" : kernel->getName().stripDialect();
}

std::string describe(Operation *kernel) {
  std::string text = kindOf(kernel).str();
  for (auto [position, extent] : llvm::enumerate(mainExtents(kernel)))
    text += (position == 0 ? "_" : "x") + (extent.isFixed() ? extent.str() : "N");
  return text;
}

std::string keyOf(Operation *kernel) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Printer(out).print(kernel);
  if (packableWeight(kernel))
    out << " weight " << static_cast<int>(narrowingOf(kernel->getOperand(1)).storage);
  // These two decide whether Strassen's and Winograd's algorithms apply. The words are in records,
  // where a weight with zeros is known by its blocks alone.
  if (kernel->hasAttr(wellScaledAttr) && !isExact(kernel) && !sparsityOf(kernel))
    out << " even";
  if (isa<ConvOp>(kernel) && isExact(kernel))
    out << " exact";
  if (weightBoundsOf(kernel))
    printBounds(out, kernel);
  if (std::optional<Sparsity> sparsity = sparsityOf(kernel))
    printSparsity(out, kernel, *sparsity);
  return llvm::formatv("{0}.{1:x-16}", describe(kernel), llvm::xxh3_64bits(text));
}

Extent flopsOf(Operation *kernel) {
  Extent results = productOf(shapeOf(kernel->getResult(0)));
  if (auto conv = dyn_cast<ConvOp>(kernel))
    return 2 * results * productOf(shapeOf(conv.getWeight()).drop_front());
  if (auto pool = dyn_cast<PoolOp>(kernel))
    return results * llvm::product_of(pool.getWindow());
  if (auto attention = dyn_cast<AttentionOp>(kernel))
    return 2 * shapeOf(attention.getKeys()).back() *
           (productOf(shapeOf(attention.getQuery())) + results);
  return productOf(mainExtents(kernel)) * (isa<MatmulOp, BlockMatmulOp, ComputeOp>(kernel) ? 2 : 1);
}

} // namespace tenon
