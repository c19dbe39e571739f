#include "ir/Choices.h"

#include "ir/Attributes.h"
#include "ir/Compute.h"
#include "ir/Quantization.h"

using mlir::Attribute;

namespace tenon {
namespace {

/// Removes the attribute if `value` is null.
void assign(Operation *op, StringRef name, Attribute value) {
  if (value)
    op->setDiscardableAttr(name, value);
  else
    op->removeDiscardableAttr(name);
}

/// Null if `op` does not have it.
template <typename Attr>
Attr lookup(Operation *op, StringRef name) {
  Attribute value = op->getDiscardableAttr(name);
  invariant(!value || isa<Attr>(value), "an attribute has its declared type");
  return llvm::cast_or_null<Attr>(value);
}

/// The entry of `result` in an attribute that lists one for each result, or null.
Attribute lookupFor(mlir::OpResult result, StringRef name) {
  auto array = lookup<mlir::ArrayAttr>(result.getOwner(), name);
  return array ? array[result.getResultNumber()] : nullptr;
}

/// The layout that `attribute` holds, or the plain one for `type` if there is no attribute.
Layout layoutOrPlain(Attribute attribute, Type type) {
  if (attribute)
    return unwrap(toLayout(attribute));
  return Layout::plain(shapeOf(type));
}

Layout layoutOfRoot(Value root) {
  if (auto result = dyn_cast<mlir::OpResult>(root))
    return layoutOrPlain(lookupFor(result, layoutAttr), root.getType());
  auto argument = cast<mlir::BlockArgument>(root);
  auto function = cast<FuncOp>(argument.getOwner()->getParentOp());
  return layoutOrPlain(function.getArgAttr(argument.getArgNumber(), layoutAttr), root.getType());
}

/// Null if no layout is preferred. The packing is an attribute of its own.
Attribute preferredLayouts(mlir::MLIRContext *context, const LayoutPreferences &preferences) {
  if (!preferences.result && !preferences.input)
    return nullptr;
  auto convert = [&](const std::optional<Layout> &layout) {
    return layout ? getVerified<LayoutAttr>(context, *layout) : LayoutAttr();
  };
  return getVerified<LayoutPreferencesAttr>(context, convert(preferences.result),
                                            convert(preferences.input), preferences.orVectorsOf);
}

} // namespace

void setChoice(Operation *kernel, const Choice &choice) {
  mlir::MLIRContext *context = kernel->getContext();
  mlir::Builder builder(context);
  const std::optional<Packing> &packing = choice.preferences.packing;
  assign(kernel, keyAttr, builder.getStringAttr(choice.key));
  assign(kernel, scheduleAttr, getVerified<ScheduleAttr>(context, choice.schedule));
  assign(kernel, tunedAttr, choice.tuned ? builder.getUnitAttr() : nullptr);
  assign(kernel, pinnedAttr, choice.pinned ? builder.getUnitAttr() : nullptr);
  assign(kernel, reasonAttr,
         choice.reason.empty() ? nullptr : builder.getStringAttr(choice.reason));
  assign(kernel, preferencesAttr, preferredLayouts(context, choice.preferences));
  assign(kernel, packingAttr, packing ? toAttribute(context, *packing) : nullptr);
}

Choice choiceOf(Operation *kernel) {
  Choice choice;
  if (auto key = lookup<mlir::StringAttr>(kernel, keyAttr))
    choice.key = key.str();
  if (auto schedule = lookup<ScheduleAttr>(kernel, scheduleAttr))
    choice.schedule = schedule.getValue();
  choice.tuned = static_cast<bool>(lookup<mlir::UnitAttr>(kernel, tunedAttr));
  choice.pinned = static_cast<bool>(lookup<mlir::UnitAttr>(kernel, pinnedAttr));
  if (auto reason = lookup<mlir::StringAttr>(kernel, reasonAttr))
    choice.reason = reason.str();
  if (auto preferences = lookup<LayoutPreferencesAttr>(kernel, preferencesAttr)) {
    choice.preferences.result = toLayout(preferences.getResult());
    choice.preferences.input = toLayout(preferences.getInput());
    choice.preferences.orVectorsOf = preferences.getOrVectorsOf();
  }
  if (Attribute packing = kernel->getDiscardableAttr(packingAttr))
    choice.preferences.packing = unwrap(toPacking(packing));
  return choice;
}

Attribute toAttribute(mlir::MLIRContext *context, const Layout &layout) {
  return getVerified<LayoutAttr>(context, layout);
}

void setLayout(Value root, const Layout &layout) {
  Operation *op = root.getDefiningOp();
  SmallVector<Attribute> layouts;
  for (Value result : op->getResults())
    layouts.push_back(
        toAttribute(op->getContext(), result == root ? layout : layoutOfRoot(result)));
  assign(op, layoutAttr, mlir::ArrayAttr::get(op->getContext(), layouts));
}

std::optional<Layout> layoutOf(Value value) {
  return layoutFromRoot(value, layoutOfRoot(rootOf(value)));
}

Layout outputLayoutOf(FuncOp function, unsigned number) {
  return layoutOrPlain(function.getResultAttr(number, layoutAttr),
                       function.getResultTypes()[number]);
}

void setPlaces(Operation *op, ArrayRef<Place> places) {
  SmallVector<Attribute> attributes;
  for (Place place : places)
    attributes.push_back(getVerified<PlaceAttr>(op->getContext(), place.space, place.position));
  assign(op, placeAttr, mlir::ArrayAttr::get(op->getContext(), attributes));
}

Place placeOf(Value value) {
  Value root = rootOf(value);
  if (auto argument = dyn_cast<mlir::BlockArgument>(root))
    return {MemorySpace::Input, argument.getArgNumber()};
  auto place = llvm::dyn_cast_or_null<PlaceAttr>(lookupFor(cast<mlir::OpResult>(root), placeAttr));
  invariant(place != nullptr, "plan-memory has placed the tensor");
  return {place.getSpace(), place.getPosition()};
}

SmallVector<Value> argumentsOf(Operation *kernel) {
  SmallVector<Value> arguments;
  for (Value operand : kernel->getOperands()) {
    if (llvm::isa_and_nonnull<PackedOp, BsrOp>(operand.getDefiningOp()))
      llvm::append_range(arguments, operand.getDefiningOp()->getOperands());
    else
      arguments.push_back(operand);
  }
  llvm::append_range(arguments, tensorsWrittenBy(kernel));
  return arguments;
}

SmallVector<Extent> symbolsOf(Operation *kernel) {
  SmallVector<Extent> symbols;
  for (Value argument : argumentsOf(kernel)) {
    for (Extent extent : shapeOf(argument))
      extent.collectSymbols(symbols);
    for (const Factors &factors : layoutOf(argument).value_or(Layout()).dimensions) {
      for (Factor factor : factors) {
        factor.extent.collectSymbols(symbols);
        factor.stride.collectSymbols(symbols);
      }
    }
  }
  for (Extent extent : ownExtentsOf(kernel))
    extent.collectSymbols(symbols);
  kernel->walk([&](ExtentOp op) { op.getValue().collectSymbols(symbols); });
  return symbols;
}

} // namespace tenon
