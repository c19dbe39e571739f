#include "compiler/manifest/DescribeState.h"

#include "ir/Layout.h"
#include "ir/State.h"

namespace tenon {
namespace {

using manifest::InitialExtent;

/// The first dimension of an input that is one of `extents`.
std::optional<InitialExtent> findInInputs(ArrayRef<manifest::Port> inputs,
                                          ArrayRef<Extent> extents) {
  for (auto [input, port] : llvm::enumerate(inputs))
    for (auto [axis, extent] : llvm::enumerate(port.shape))
      if (llvm::is_contained(extents, extent))
        return InitialExtent{.input = input, .axis = static_cast<int64_t>(axis)};
  return std::nullopt;
}

/// The first open leading dimension of an input, which is taken for the batch, or else 1.
InitialExtent batchOf(ArrayRef<manifest::Port> inputs) {
  for (const manifest::Port &input : inputs)
    if (!input.shape.empty() && input.shape.front().isOpen())
      return *findInInputs(inputs, input.shape.front());
  return {.number = 1};
}

/// The extent that each run leaves along `axis`, if it is a number or follows an input's dimension.
std::optional<InitialExtent> settledExtentOf(ArrayRef<mlir::OpOperand *> nextValues, size_t axis,
                                             ArrayRef<manifest::Port> inputs) {
  auto extents = llvm::map_to_vector(
      nextValues, [&](mlir::OpOperand *next) { return shapeOf(next->get())[axis]; });
  if (llvm::all_equal(extents) && extents.front().isFixed())
    return InitialExtent{extents.front().fixed()};
  SmallVector<Extent> followed;
  for (Extent extent : extents) {
    SmallVector<Extent> symbols;
    extent.collectSymbols(symbols);
    // So a broadcast follows its operands, but the last few samples of an input do not follow it.
    llvm::copy_if(symbols, std::back_inserter(followed), [&](Extent symbol) {
      return extent.substituted([&](Extent) { return symbol; }) == symbol;
    });
  }
  return findInInputs(inputs, followed);
}

/// The shape of the zeros that `tensor` holds in a new state. Null if the model does not determine
/// it, so that the user must give the tensor.
std::optional<std::vector<InitialExtent>> initialShapeOf(const manifest::StateTensor &tensor,
                                                         ArrayRef<mlir::OpOperand *> nextValues,
                                                         ArrayRef<manifest::Port> inputs) {
  // Optimum's merged decoders have a branch for the first step, which computes the cross-attention
  // cache, and one for later steps, which passes it on. Such a cache starts empty.
  bool isMadeOnce = nextValues.size() > 1 && llvm::any_of(nextValues, [](mlir::OpOperand *next) {
                      return isa<mlir::BlockArgument>(next->get());
                    });
  bool hasGuessed = false;
  std::vector<InitialExtent> shape;
  for (auto [axis, extent] : llvm::enumerate(tensor.port.shape)) {
    bool isOuter = static_cast<int64_t>(axis) == tensor.outerAxis;
    int64_t least = maximum(extent.lowest(), 0).fixed();
    if (isOuter && tensor.grows && least > 0)
      return std::nullopt; // zeros would be taken for a past
    if (extent.isFixed() || (isOuter && tensor.grows))
      shape.push_back({least});
    else if (std::optional<InitialExtent> same = findInInputs(inputs, extent))
      shape.push_back(*same);
    else if (isMadeOnce)
      shape.push_back({least});
    else if (std::optional<InitialExtent> settled = settledExtentOf(nextValues, axis, inputs))
      shape.push_back(*settled);
    else if ((isOuter && axis > 0) || std::exchange(hasGuessed, true))
      return std::nullopt; // a cache's capacity, or a second unknown: only the batch is guessed
    else
      shape.push_back(batchOf(inputs));
  }
  if (hasGuessed && batchOf(inputs).input && llvm::count(shape, batchOf(inputs)) > 1)
    return std::nullopt; // another axis is the batch
  return shape;
}

} // namespace

Error checkToldApart(const manifest::Variant &variant, const manifest::Variant &earlier) {
  auto alike = [](const manifest::Port &a, const manifest::Port &b) {
    return llvm::equal(a.shape, b.shape, [](Extent left, Extent right) {
      return left == right || (left.isOpen() && right.isOpen());
    });
  };
  if (!llvm::equal(variant.inputs, earlier.inputs, alike))
    return Error::success();
  for (auto [tensor, other] : llvm::zip(variant.state, earlier.state))
    if (!alike(tensor.port, other.port))
      return badInput("two variants differ only in the shape of the state '{0}', but a run picks "
                      "its variant by its inputs; leave that size open, or give it one value",
                      tensor.port.name);
  return Error::success();
}

void describeState(FuncOp function, manifest::Variant &variant) {
  unsigned count = stateCountOf(function);
  size_t firstInput = variant.inputs.size() - count, firstOutput = variant.outputs.size() - count;
  for (unsigned state = 0; state < count; ++state) {
    unsigned argument = firstInput + state, result = firstOutput + state;
    manifest::StateTensor tensor{
        .port = variant.inputs[argument],
        .output = variant.outputs[result].name,
        .outerAxis =
            function.getArgAttrOfType<mlir::IntegerAttr>(argument, port::outerAxis).getInt(),
        .grows = static_cast<bool>(function.getArgAttr(argument, port::grows)),
        .isPrepared = static_cast<bool>(function.getArgAttr(argument, port::prepared))};
    SmallVector<mlir::OpOperand *> nextValues = finalValuesOf(function, result);
    tensor.isInPlace = llvm::any_of(nextValues, [](mlir::OpOperand *next) {
      return !bytesWrittenInPlace(next->getOwner()->getParentOfType<FuncOp>(),
                                  next->getOperandNumber())
                  .empty();
    });
    if (tensor.isPrepared && variant.open)
      for (Extent extent : tensor.port.shape)
        llvm::erase(variant.open->symbols, extent);
    if (!tensor.output.empty() || tensor.isPrepared)
      tensor.initialShape =
          initialShapeOf(tensor, nextValues, ArrayRef(variant.inputs).take_front(firstInput));
    variant.state.push_back(std::move(tensor));
  }
  variant.inputs.resize(firstInput);
  variant.outputs.resize(firstOutput);
}

} // namespace tenon
