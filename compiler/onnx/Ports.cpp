#include "compiler/onnx/Ports.h"

#include "compiler/onnx/tensors/Known.h"

namespace tenon::onnx {
namespace {

using Input = proto::ValueInfoProto;
using Dimension = proto::TensorShapeProto::Dimension;

const auto &dimensionsOf(const Input &input) { return input.type().tensor_type().shape().dim(); }
bool hasShape(const Input &input) { return input.type().tensor_type().has_shape(); }
bool isFixed(const Dimension &it) { return it.has_dim_value() && it.dim_value() >= 0; }

/// "[batch, 3, ?]"
std::string declaredShape(const Input &input) {
  SmallVector<std::string> parts;
  for (const Dimension &it : dimensionsOf(input))
    parts.push_back(isFixed(it)              ? std::to_string(it.dim_value())
                    : it.dim_param().empty() ? "?"
                                             : it.dim_param());
  return "[" + llvm::join(parts, ", ") + "]";
}

template <typename Names>
std::string listed(const Names &names) {
  return names.empty() ? "none" : "'" + llvm::join(names, "', '") + "'";
}

/// The names in a dimension's name, which exporters also write as a sum, such as "past + 1".
SmallVector<StringRef> termsOf(StringRef name) {
  return llvm::map_to_vector(llvm::split(name, '+'), [](StringRef term) { return term.trim(); });
}

std::optional<int64_t> extentOf(const Dimension &dimension, const Dims &dims) {
  if (isFixed(dimension))
    return dimension.dim_value();
  if (auto found = dims.find(dimension.dim_param()); found != dims.end())
    return found->second;
  int64_t sum = 0;
  for (StringRef term : termsOf(dimension.dim_param())) {
    int64_t part = 0;
    if (auto found = dims.find(term.str()); found != dims.end())
      part = found->second;
    else if (term.getAsInteger(10, part) || part < 0)
      return std::nullopt;
    sum += std::min(part, limits::elements + 1);
  }
  return sum;
}

void checkNames(const proto::GraphProto &graph, const ImportOptions &options, const Dims &dims) {
  std::set<StringRef> inputs, dimensions;
  for (const Input &input : graph.input()) {
    require(inputs.insert(input.name()).second, "the model has two inputs named '{0}'",
            input.name());
    for (const Dimension &it : dimensionsOf(input)) {
      if (it.dim_param().empty())
        continue;
      dimensions.insert(it.dim_param());
      for (StringRef term : termsOf(it.dim_param()))
        if (!llvm::all_of(term, llvm::isDigit))
          dimensions.insert(term);
    }
  }
  auto checkInput = [&](StringRef name) {
    require(inputs.contains(name), "the model has no input '{0}'; its inputs are {1}", name,
            listed(inputs));
  };
  llvm::for_each(llvm::make_first_range(options.shapes), checkInput);
  llvm::for_each(llvm::make_first_range(options.constants), checkInput);
  for (const auto &[name, extent] : dims) {
    require(dimensions.contains(name),
            "no input has a dimension '{0}'; the named dimensions are {1}", name,
            listed(dimensions));
    require(extent >= 0, "dimension '{0}' cannot be {1}", name, extent);
  }
}

const std::vector<int64_t> *givenShape(const Input &input, const ImportOptions &options) {
  if (auto found = options.constants.find(input.name()); found != options.constants.end())
    return &found->second.shape;
  auto found = options.shapes.find(input.name());
  return found == options.shapes.end() ? nullptr : &found->second;
}

/// `dims`, and the named dimensions that the shapes given for whole inputs settle.
Dims withImpliedDims(const proto::GraphProto &graph, const ImportOptions &options,
                     const Dims &dims) {
  Dims all = dims;
  for (const Input &input : graph.input()) {
    const std::vector<int64_t> *shape = givenShape(input, options);
    if (!shape || !hasShape(input))
      continue;
    bool fits = std::ssize(*shape) == dimensionsOf(input).size();
    for (auto [dimension, extent] : llvm::zip(dimensionsOf(input), *shape)) {
      fits &= extentOf(dimension, dims).value_or(extent) == extent;
      if (!dimension.dim_param().empty())
        all.emplace(dimension.dim_param(), extent);
    }
    require(fits, "input '{0}' was given shape {1}, but the model declares {2}{3}", input.name(),
            toString(*shape), declaredShape(input),
            dims.empty() ? "" : " and dims= binds its names");
  }
  return all;
}

/// The input's shape. If that is open, adds a line that says how to bind it to `unbound`.
Shape shapeOf(const Input &input, const ImportOptions &options, const Dims &dims,
              std::string &unbound) {
  if (const std::vector<int64_t> *given = givenShape(input, options))
    return Shape(given->begin(), given->end());
  Shape shape;
  SmallVector<std::string> flags, entries, sizes;
  bool named = hasShape(input);
  for (const Dimension &dimension : dimensionsOf(input)) {
    std::optional<int64_t> extent = extentOf(dimension, dims);
    shape.push_back(extent.value_or(1));
    sizes.push_back(extent ? std::to_string(*extent) : "N");
    if (extent)
      continue;
    named &= !dimension.dim_param().empty();
    flags.push_back("--dim " + dimension.dim_param() + "=N");
    entries.push_back("'" + dimension.dim_param() + "': N");
  }
  std::string name = input.name();
  if (!hasShape(input))
    sizes = {"N", "..."};
  if (!named)
    unbound += llvm::formatv("\n  input '{0}' has shape {1}: bind it with --shape {0}={2}, or "
                             "shapes={{'{0}': [{3}]}",
                             name, hasShape(input) ? declaredShape(input) : "unknown",
                             llvm::join(sizes, "x"), llvm::join(sizes, ", "));
  else if (!flags.empty())
    unbound +=
        llvm::formatv("\n  input '{0}' has shape {1}: bind it with {2}, or dims={{{3}}", name,
                      declaredShape(input), llvm::join(flags, " "), llvm::join(entries, ", "));
  return shape;
}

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

void defineInputs(Scope &scope, const ImportOptions &options, const Dims &dims) {
  const proto::GraphProto &graph = scope.file().model().graph();
  checkNames(graph, options, dims);
  Dims all = withImpliedDims(graph, options, dims);
  std::string unbound;
  for (const Input &input : graph.input()) {
    // Older exporters list every weight as an input too.
    if (scope.hasWeight(input.name()) && !options.constants.contains(input.name()))
      continue;
    Shape shape = shapeOf(input, options, all, unbound);
    try {
      scope.define(input.name(), createInput(scope.graph(), input, shape, options));
    } catch (const Refusal &refusal) {
      refuse("input '{0}': {1}", input.name(), refusal.text);
    }
  }
  require(unbound.empty(), "every dimension needs a size at compile time, but some are unbound:{0}",
          unbound);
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
