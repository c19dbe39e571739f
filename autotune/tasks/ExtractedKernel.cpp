#include "autotune/tasks/ExtractedKernel.h"

#include "autotune/tasks/Sizes.h"
#include "ir/Choices.h"
#include "ir/extents/Uses.h"
#include "ir/support/Invariant.h"

#include "mlir/Parser/Parser.h"

namespace tenon::autotune {
namespace {

/// The bound below which the seeded values of an integer input lie. If the kernel indexes with its
/// inputs, only 0 is sure to be in range. A byte may be a boolean.
int64_t limitFor(Operation *kernel, Type element) {
  auto indexes = [](Operation *op) {
    return isa<ReadOp, WriteOp, CheckOp>(op) ? mlir::WalkResult::interrupt()
                                             : mlir::WalkResult::advance();
  };
  if (kernel->walk(indexes).wasInterrupted())
    return 1;
  return bytesOf(element) == 1 ? 2 : 100;
}

mlir::NamedAttrList describePort(OpBuilder &builder, Value tensor, const llvm::Twine &name,
                                 const Layout &layout) {
  Type element = elementOf(tensor);
  mlir::NamedAttrList attributes;
  attributes.set(port::name, builder.getStringAttr(name));
  attributes.set(port::dtype, builder.getStringAttr((element.isInteger() ? "int" : "float") +
                                                    llvm::Twine(8 * bytesOf(element))));
  attributes.set(layoutAttr, toAttribute(builder.getContext(), layout));
  return attributes;
}

} // namespace

ExtractedKernel::ExtractedKernel(Operation *kernel, function_ref<Layout(Value)> layoutOfRoot)
    : resultLayout_(layoutOfRoot(kernel->getResult(0))) {
  OpBuilder builder(kernel->getContext());
  mlir::OwningOpRef<FuncOp> function = FuncOp::create(
      builder.getUnknownLoc(), "main", builder.getFunctionType({}, kernel->getResultTypes()));
  builder.setInsertionPointToEnd(function->addEntryBlock());

  mlir::IRMapping mapping;
  auto addArgument = [&](Value root, mlir::DictionaryAttr attributes) {
    unsigned number = function->getNumArguments();
    std::ignore = function->insertArgument(number, root.getType(), attributes, function->getLoc());
    mapping.map(root, function->getArgument(number));
    return number;
  };
  // Views and small constants are cloned. Weights and activations become arguments.
  std::function<void(Value)> copyOperand = [&](Value value) {
    if (mapping.contains(value))
      return;
    Operation *producer = value.getDefiningOp();
    auto constant = llvm::dyn_cast_or_null<ConstantOp>(producer);
    if (isView(producer) || (constant && isa<mlir::DenseElementsAttr>(constant.getValue()))) {
      llvm::for_each(producer->getOperands(), copyOperand);
      builder.clone(*producer, mapping);
    } else if (constant) {
      weights_[addArgument(value, nullptr)] =
          ArrayRef(unwrap(viewConstant(value)).data, bytesOf(value).fixed());
    } else {
      mlir::NamedAttrList attributes = describePort(
          builder, value, "x" + llvm::Twine(function->getNumArguments()), layoutOfRoot(value));
      if (elementOf(value).isInteger())
        attributes.set(port::limit, builder.getI64IntegerAttr(limitFor(kernel, elementOf(value))));
      addArgument(value, attributes.getDictionary(builder.getContext()));
    }
  };
  llvm::for_each(kernel->getOperands(), copyOperand);
  mlir::func::ReturnOp::create(builder, function->getLoc(),
                               builder.clone(*kernel, mapping)->getResults());
  symbols_ = symbolsIn(*function);
  for (Extent symbol : symbols_) {
    Type type = tensorOf({symbol, 0}, builder.getF32Type());
    unsigned number = function->getNumArguments();
    std::ignore = function->insertArgument(number, type, nullptr, function->getLoc());
    function->setArgAttrs(number,
                          describePort(builder, function->getArgument(number),
                                       "size" + llvm::Twine(number), Layout::plain({symbol, 0})));
  }
  for (auto [number, result] : llvm::enumerate(kernel->getResults()))
    function->setResultAttrs(
        number, describePort(builder, result, "y" + llvm::Twine(number), layoutOfRoot(result)));

  llvm::raw_string_ostream out(text_);
  function.get()->print(out, mlir::OpPrintingFlags().printGenericOpForm());
}

mlir::OwningOpRef<mlir::ModuleOp> ExtractedKernel::instantiate(mlir::MLIRContext &context,
                                                               const Layout &layout) const {
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text_, &context);
  invariant(static_cast<bool>(module), "an extracted kernel parses");
  FuncOp function = *module->getOps<FuncOp>().begin();
  OpBuilder builder = OpBuilder::atBlockBegin(&function.front());
  for (auto [number, bytes] : weights_) {
    Value argument = function.getArgument(number);
    std::shared_ptr<const void> borrowed(bytes.data(), [](const void *) {});
    argument.replaceAllUsesWith(createConstant(builder, function.getLoc(),
                                               cast<mlir::RankedTensorType>(argument.getType()),
                                               bytes, borrowed));
    std::ignore = function.eraseArgument(number);
  }
  auto inContext = [&](Extent extent) {
    return extent.substituted(
        [&](Extent symbol) { return Extent::of(&context, *symbol.symbol()); });
  };
  function.setResultAttr(0, layoutAttr, toAttribute(&context, withExtents(layout, inContext)));
  return module;
}

} // namespace tenon::autotune
