#include "ir/Choices.h"

namespace tenon {
namespace {

constexpr llvm::StringLiteral keyAttr = "tenon.key", scheduleAttr = "tenon.schedule",
                              tunedAttr = "tenon.tuned", reasonAttr = "tenon.reason",
                              resultAttr = "tenon.wants_result", inputAttr = "tenon.wants_input",
                              runAttr = "tenon.wants_run", packingAttr = "tenon.packing",
                              placeAttr = "tenon.place";

constexpr llvm::StringLiteral spaceNames[] = {"input", "output", "arena"};

StringRef textOf(mlir::Attribute attribute) {
  auto text = llvm::dyn_cast_or_null<mlir::StringAttr>(attribute);
  return text ? text.getValue() : "";
}

void setText(Operation *op, StringRef name, StringRef text) {
  if (text.empty())
    op->removeAttr(name);
  else
    op->setAttr(name, mlir::StringAttr::get(op->getContext(), text));
}

Settings settingsOf(Operation *op, StringRef name) {
  return llvm::expectedToOptional(Settings::parse(textOf(op->getAttr(name)))).value_or(Settings{});
}

/// Per-result attributes are arrays of text.
StringRef resultText(Value root, StringRef name) {
  auto result = cast<mlir::OpResult>(root);
  auto array = result.getOwner()->getAttrOfType<mlir::ArrayAttr>(name);
  return array ? textOf(array[result.getResultNumber()]) : "";
}

void setResultText(Value root, StringRef name, StringRef text) {
  Operation *op = root.getDefiningOp();
  auto texts = llvm::map_to_vector(op->getResults(), [&](Value result) {
    return result == root ? text : resultText(result, name);
  });
  op->setAttr(name, mlir::Builder(op).getStrArrayAttr(texts));
}

} // namespace

void setChoice(Operation *kernel, const Choice &choice) {
  const LayoutPreferences &preferences = choice.preferences;
  setText(kernel, keyAttr, choice.key);
  setText(kernel, scheduleAttr, choice.schedule.str());
  setText(kernel, tunedAttr, choice.tuned ? "yes" : "");
  setText(kernel, reasonAttr, choice.reason);
  setText(kernel, resultAttr, preferences.result ? preferences.result->str() : "");
  setText(kernel, inputAttr, preferences.input ? preferences.input->str() : "");
  setText(kernel, runAttr, preferences.orVectorsOf ? std::to_string(preferences.orVectorsOf) : "");
  setText(kernel, packingAttr, preferences.packing ? toSettings(*preferences.packing).str() : "");
}

Choice choiceOf(Operation *kernel) {
  Choice choice{textOf(kernel->getAttr(keyAttr)).str(),
                settingsOf(kernel, scheduleAttr),
                kernel->hasAttr(tunedAttr),
                textOf(kernel->getAttr(reasonAttr)).str(),
                {Layout::parse(textOf(kernel->getAttr(resultAttr))),
                 Layout::parse(textOf(kernel->getAttr(inputAttr))), std::nullopt}};
  textOf(kernel->getAttr(runAttr)).getAsInteger(10, choice.preferences.orVectorsOf);
  if (kernel->hasAttr(packingAttr))
    choice.preferences.packing = toPacking(settingsOf(kernel, packingAttr));
  return choice;
}

void setLayout(Value root, const Layout &layout) { setResultText(root, layoutAttr, layout.str()); }

std::optional<Layout> layoutOf(Value value) {
  Value root = rootOf(value);
  StringRef text;
  if (auto argument = dyn_cast<mlir::BlockArgument>(root))
    text = textOf(cast<FuncOp>(argument.getOwner()->getParentOp())
                      .getArgAttr(argument.getArgNumber(), layoutAttr));
  else
    text = resultText(root, layoutAttr);
  return layoutFromRoot(value, Layout::parse(text).value_or(Layout::plain(shapeOf(root))));
}

void setPlace(Value root, Place place) {
  setResultText(
      root, placeAttr,
      llvm::formatv("{0} {1}", spaceNames[static_cast<int>(place.space)], place.position).str());
}

Place placeOf(Value value) {
  Value root = rootOf(value);
  if (auto argument = dyn_cast<mlir::BlockArgument>(root))
    return {MemorySpace::Input, argument.getArgNumber()};
  auto [space, digits] = resultText(root, placeAttr).split(' ');
  Place place{static_cast<MemorySpace>(llvm::find(spaceNames, space) - spaceNames), 0};
  digits.getAsInteger(10, place.position);
  return place;
}

SmallVector<Value> argumentsOf(Operation *kernel) {
  SmallVector<Value> arguments;
  for (Value operand : kernel->getOperands()) {
    if (llvm::isa_and_nonnull<PackedOp, BsrOp>(operand.getDefiningOp()))
      llvm::append_range(arguments, operand.getDefiningOp()->getOperands());
    else
      arguments.push_back(operand);
  }
  llvm::append_range(arguments, kernel->getResults());
  return arguments;
}

} // namespace tenon
