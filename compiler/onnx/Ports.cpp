#include "compiler/onnx/Ports.h"

#include "compiler/onnx/sizes/Symbols.h"
#include "compiler/onnx/tensors/Known.h"

namespace tenon::onnx {
namespace {

using Input = proto::ValueInfoProto;

mlir::DictionaryAttr portAttributes(Graph &graph, StringRef name, DType type) {
  require(bitsOf(type) >= 8, "{0} is supported only inside a model", nameOf(type));
  OpBuilder &builder = graph.builder;
  return builder.getDictionaryAttr({{port::name, builder.getStringAttr(printable(name))},
                                    {port::dtype, builder.getStringAttr(nameOf(type))}});
}

Tensor createInput(Graph &graph, const Input &input, ArrayRef<Extent> shape,
                   const ImportOptions &options) {
  require(input.type().has_tensor_type(), "only tensors are supported, not sequences or optionals");
  DType type = dtypeOf(input.type().tensor_type().elem_type());
  limitRank(shape.size());
  checkShape(shape);
  auto stored = tensorOf(shape, storedElement(graph.builder, type));

  if (auto fixed = options.constants.find(input.name()); fixed != options.constants.end()) {
    const ConstantInput &given = fixed->second;
    require(given.dtype == nameOf(type),
            "the constant must be {0}, but is {1}; convert it with .astype('{0}')", nameOf(type),
            given.dtype);
    require(std::ssize(given.bytes) == countOf(shape) * bytesOf(stored.getElementType()),
            "the constant's {0} bytes do not fill shape {1}", given.bytes.size(), toString(shape));
    Value value = createConstant(graph.builder, graph.location, stored,
                                 ArrayRef(given.bytes.data(), given.bytes.size()));
    value.getDefiningOp<ConstantOp>().setName(input.name());
    return fromStored(graph, value, type);
  }
  graph.inputAttributes.push_back(portAttributes(graph, input.name(), type));
  return fromStored(graph, graph.function.front().addArgument(stored, graph.location), type);
}

} // namespace

void defineInputs(Scope &scope, const ImportOptions &options, const InputShapes &shapes) {
  for (const auto &[declared, given] : shapes) {
    const Input &input = *declared;
    Shape shape(
        llvm::map_range(given, [&](Extent it) { return scope.graph().symbols.current(it); }));
    try {
      scope.define(input.name(), createInput(scope.graph(), input, shape, options));
    } catch (const Refusal &refusal) {
      refuse("input '{0}': {1}", input.name(), refusal.text);
    }
  }
}

void returnOutputs(Graph &graph, ArrayRef<StringRef> names, ArrayRef<Tensor> outputs) {
  SmallVector<Value> values;
  SmallVector<mlir::DictionaryAttr> attributes;
  for (auto [name, output] : llvm::zip(names, outputs)) {
    require(bool(output.value), "output '{0}' is a sequence; only tensors are supported", name);
    if (Operation *producer = output.value.getDefiningOp())
      graph.location = producer->getLoc();
    values.push_back(toStored(output));
    attributes.push_back(portAttributes(graph, name, output.type));
  }
  FuncOp function = graph.function;
  mlir::func::ReturnOp::create(graph.builder, function.getLoc(), values);
  function.setType(
      graph.builder.getFunctionType(function.front().getArgumentTypes(), ValueRange(values)));
  function.setAllArgAttrs(graph.inputAttributes);
  function.setAllResultAttrs(attributes);
}

} // namespace tenon::onnx
