#include "autotune/tasks/ExtractedKernel.h"

#include "ir/Choices.h"

#include "mlir/Parser/Parser.h"

namespace tenon::autotune {
namespace {

/// Zero is the one index that is sure to be in range, and a byte may be a boolean.
int64_t limitFor(Operation *kernel, Type element) {
  auto indexes = [](Operation *op) {
    return isa<ReadOp, WriteOp, CheckOp>(op) ? mlir::WalkResult::interrupt()
                                             : mlir::WalkResult::advance();
  };
  return kernel->walk(indexes).wasInterrupted() ? 1 : bytesOf(element) == 1 ? 2 : 100;
}

mlir::NamedAttrList describePort(OpBuilder &builder, Value tensor, const llvm::Twine &name,
                                 const Layout &layout) {
  Type element = elementOf(tensor);
  mlir::NamedAttrList attributes;
  attributes.set(port::name, builder.getStringAttr(name));
  attributes.set(port::dtype, builder.getStringAttr((element.isInteger() ? "int" : "float") +
                                                    llvm::Twine(8 * bytesOf(element))));
  attributes.set(layoutAttr, builder.getStringAttr(layout.str()));
  return attributes;
}

} // namespace

Excerpt::Excerpt(Operation *kernel, function_ref<Layout(Value)> layoutOfRoot)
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
  std::function<void(Value)> bring = [&](Value value) {
    if (mapping.contains(value))
      return;
    Operation *producer = value.getDefiningOp();
    auto constant = llvm::dyn_cast_or_null<ConstantOp>(producer);
    if (isView(producer) || (constant && isa<mlir::DenseElementsAttr>(constant.getValue()))) {
      llvm::for_each(producer->getOperands(), bring);
      builder.clone(*producer, mapping);
    } else if (constant) {
      weights_[addArgument(value, nullptr)] = ArrayRef(viewConstant(value)->data, bytesOf(value));
    } else {
      mlir::NamedAttrList attributes = describePort(
          builder, value, "x" + llvm::Twine(function->getNumArguments()), layoutOfRoot(value));
      if (elementOf(value).isInteger())
        attributes.set(port::limit, builder.getI64IntegerAttr(limitFor(kernel, elementOf(value))));
      addArgument(value, attributes.getDictionary(builder.getContext()));
    }
  };
  llvm::for_each(kernel->getOperands(), bring);
  mlir::func::ReturnOp::create(builder, function->getLoc(),
                               builder.clone(*kernel, mapping)->getResults());
  for (auto [number, result] : llvm::enumerate(kernel->getResults()))
    function->setResultAttrs(
        number, describePort(builder, result, "y" + llvm::Twine(number), layoutOfRoot(result)));

  llvm::raw_string_ostream out(text_);
  function.get()->print(out, mlir::OpPrintingFlags().printGenericOpForm());
}

mlir::OwningOpRef<mlir::ModuleOp> Excerpt::instantiate(mlir::MLIRContext &context,
                                                       const Layout &layout) const {
  auto module = mlir::parseSourceString<mlir::ModuleOp>(text_, &context);
  if (!module)
    return nullptr;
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
  function.setResultAttr(0, layoutAttr, builder.getStringAttr(layout.str()));
  return module;
}

} // namespace tenon::autotune
