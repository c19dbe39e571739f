#include "ir/Ops.h"

#include "ir/BlockQuantization.h"
#include "ir/Compute.h"
#include "ir/ControlFlow.h"
#include "ir/Quantization.h"
#include "ir/extents/Syntax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

#include "ir/Dialect.cpp.inc"
#include "ir/Enums.cpp.inc"
#include "ir/Interfaces.cpp.inc"
#define GET_OP_CLASSES
#include "ir/Ops.cpp.inc"

namespace tenon {

void TenonDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ir/Ops.cpp.inc"
      >();
  registerAttributes();
  registerExtents();
  registerBlockQuantization(*this);
  registerCompute(*this);
  registerControlFlow(*this);
  registerQuantization(*this);
}

ArrayRef<Extent> shapeOf(Type tensor) {
  auto type = cast<mlir::RankedTensorType>(tensor);
  auto open = llvm::dyn_cast_or_null<ExtentsAttr>(type.getEncoding());
  return open ? open.getValue() : asExtents(type.getShape());
}

ArrayRef<Extent> shapeOf(Value tensor) { return shapeOf(tensor.getType()); }

Type elementOf(Value tensor) {
  return cast<mlir::RankedTensorType>(tensor.getType()).getElementType();
}

int64_t rankOf(Value tensor) { return static_cast<int64_t>(shapeOf(tensor).size()); }

int64_t bytesOf(Type element) { return element.getIntOrFloatBitWidth() / 8; }

Extent bytesOf(Value tensor) { return productOf(shapeOf(tensor)) * bytesOf(elementOf(tensor)); }

mlir::RankedTensorType tensorOf(ArrayRef<Extent> shape, Type element) {
  if (isFixed(shape))
    return mlir::RankedTensorType::get(fixed(shape), element);
  auto numbers = llvm::map_to_vector(shape, [](Extent extent) {
    return extent.isFixed() ? extent.fixed() : mlir::ShapedType::kDynamic;
  });
  return mlir::RankedTensorType::get(numbers, element,
                                     ExtentsAttr::get(element.getContext(), shape));
}

bool hasExtents(Type type) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor || !tensor.getEncoding())
    return tensor && tensor.hasStaticShape();
  return type == tensorOf(shapeOf(type), tensor.getElementType());
}

bool isView(Operation *op) {
  return llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp>(op);
}

bool isKernel(Operation *op) {
  return llvm::isa_and_nonnull<MapOp, ProgramOp, AttentionOp, RangeOp, Fusible>(op);
}

bool isElementwise(Operation *op) {
  auto map = llvm::dyn_cast_or_null<MapOp>(op);
  return map && map.getTables().empty() &&
         llvm::none_of(map.getBody().front(), [](Operation &inner) {
           return isa<IndexOp, CheckOp>(inner) || inner.getNumRegions() > 0;
         });
}

bool isChannelwiseConv(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return conv && conv.getGroups() > 1 && shapeOf(conv.getWeight())[1] == 1;
}

SmallVector<StringRef> nodesOf(Location location) {
  llvm::SetVector<StringRef, SmallVector<StringRef>> names;
  location->walk([&](Location part) {
    if (auto named = dyn_cast<mlir::NameLoc>(part))
      names.insert(named.getName().getValue());
    return mlir::WalkResult::advance();
  });
  return names.takeVector();
}

} // namespace tenon
