#include "compiler/onnx/Scope.h"

#include "compiler/onnx/operators/Operators.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tenon::onnx {
namespace {

StringRef domainOf(StringRef domain) { return domain == "ai.onnx" ? "" : domain; }

} // namespace

NodeNames::NodeNames(const Nodes &topLevel) {
  for (const proto::NodeProto &node : topLevel)
    reserved_.insert(node.name());
  for (const proto::NodeProto &node : topLevel)
    of(node, nullptr);
}

const std::string &NodeNames::of(const proto::NodeProto &node, const Node *parent) {
  std::string prefix = parent ? parent->name() + "/" : "";
  auto [entry, isNew] = given_.try_emplace({&node, prefix});
  std::string &name = entry->second;
  if (!isNew)
    return name;
  name = prefix + printable(node.name().empty() ? node.op_type() : node.name());
  if (node.name().empty() || taken_.contains(name))
    do
      name += "_" + std::to_string(all_.size());
    while (taken_.contains(name) || reserved_.contains(name));
  taken_.insert(name);
  all_.push_back(name);
  return name;
}

Functions::Functions(const proto::ModelProto &model, const ImportOptions &options)
    : custom(options) {
  for (const proto::FunctionProto &function : model.functions())
    functions_[{domainOf(function.domain()), function.name(), function.overload()}] = &function;
}

const proto::FunctionProto *Functions::calledBy(const proto::NodeProto &node) const {
  auto found = functions_.find({domainOf(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

std::string qualifiedType(const proto::NodeProto &node) {
  return domainOf(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

Scope::Scope(ModelFile &file, const Functions &functions, NodeNames &names, Graph &graph)
    : file_(file), functions_(functions), names_(names), graph_(graph) {
  useOpsets(file.model().opset_import());
  declareWeights(file.model().graph());
}

Scope::Scope(Scope &outer, const Node &caller)
    : file_(outer.file_), functions_(outer.functions_), names_(outer.names_), graph_(outer.graph_),
      caller_(&caller), depth_(outer.depth_ + 1), opsets_(outer.opsets_) {
  require(depth_ <= limits::nesting, "subgraphs and functions nest deeper than the limit of {0}",
          limits::nesting);
  graph_.spend(1);
}

void Scope::useOpsets(const google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto> &opsets) {
  for (const proto::OperatorSetIdProto &opset : opsets)
    opsets_[domainOf(opset.domain())] = opset.version();
}

void Scope::declareWeights(const proto::GraphProto &graph) {
  for (const proto::TensorProto &weight : graph.initializer())
    weights_[weight.name()] = [&] { return file_.constant(graph_, weight); };
  for (const proto::SparseTensorProto &weight : graph.sparse_initializer())
    weights_[weight.values().name()] = [&] { return file_.constant(graph_, weight); };
}

Tensor Scope::lookup(StringRef name) {
  if (auto found = tensors_.find(name); found != tensors_.end())
    return found->second;
  if (auto weight = weights_.find(name); weight != weights_.end())
    return tensors_[name] = weight->second();
  if (!enclosing_)
    refuse("no input, initializer or node gives the tensor '{0}'", name);
  return enclosing_->lookup(name);
}

const proto::AttributeProto *Scope::resolve(const proto::AttributeProto &attribute) const {
  if (attribute.ref_attr_name().empty())
    return &attribute;
  return enclosing_ ? enclosing_->resolve(attribute)
                    : parameters_.lookup(attribute.ref_attr_name());
}

Results Scope::run(const Nodes &nodes, ArrayRef<StringRef> outputs) {
  graph_.spend(nodes.size());
  for (const proto::NodeProto *node : neededNodes(nodes, outputs))
    importNode(*node);
  Results results;
  for (StringRef name : outputs)
    results.push_back(lookup(name));
  return results;
}

Results Scope::callGraph(const Node &caller, const proto::GraphProto &body,
                         ArrayRef<Tensor> arguments) {
  require(body.input_size() == std::ssize(arguments), "its subgraph must take {0} inputs, not {1}",
          arguments.size(), body.input_size());
  Scope inner(*this, caller);
  inner.enclosing_ = this;
  inner.declareWeights(body);
  for (auto [input, argument] : llvm::zip(body.input(), arguments))
    inner.define(input.name(), argument);
  return inner.run(body.node(), outputNames(body));
}

Results Scope::callFunction(const Node &caller, const proto::FunctionProto &function) {
  Scope inner(*this, caller);
  inner.useOpsets(function.opset_import());
  for (const std::string &name : function.attribute())
    inner.parameters_[name] = caller.attribute(name);
  for (const proto::AttributeProto &fallback : function.attribute_proto())
    inner.parameters_[fallback.name()] =
        caller.has(fallback.name()) ? caller.attribute(fallback.name()) : &fallback;
  for (auto [index, name] : llvm::enumerate(function.input()))
    inner.define(name, index < caller.operands().size() ? caller.operands()[index] : Tensor());
  return inner.run(function.node(), llvm::to_vector_of<StringRef>(function.output()));
}

Results Scope::apply(const proto::NodeProto &proto, const Node &node) {
  if (std::string type = qualifiedType(proto); functions_.custom.defines(type)) {
    auto present =
        llvm::filter_to_vector(node.operands(), [](const Tensor &it) { return it.graph; });
    return callGraph(node, functions_.custom.graphFor(type, proto, node), present);
  }
  if (const proto::FunctionProto *function = functions_.calledBy(proto))
    return callFunction(node, *function);
  const Operator *found = findOperator(qualifiedType(proto));
  if (!found)
    throw Refusal{.text = "the operator is not supported", .isFinal = true};
  bool isStandard = domainOf(proto.domain()).empty();
  require(!isStandard || node.opset() > 0, "the model does not say which opset it uses");
  Results results = found->import(node);
  if (std::optional<StringRef> unknown = node.unknownAttribute()) {
    require(!isStandard || node.opset() <= newestOpset,
            "attribute '{0}' of opset {1} is not supported; the newest known opset is {2}",
            *unknown, node.opset(), newestOpset);
    // ONNX Runtime adds attributes to its operators without a new opset.
    require(proto.domain() != "com.microsoft", "attribute '{0}' is not supported", *unknown);
  }
  return results;
}

void Scope::importNode(const proto::NodeProto &proto) {
  const std::string &name = names_.of(proto, caller_);
  mlir::StringAttr label = graph_.builder.getStringAttr(name);
  llvm::SaveAndRestore<Location> location(graph_.location,
                                          caller_ ? mlir::NameLoc::get(label, graph_.location)
                                                  : mlir::NameLoc::get(label));
  llvm::SaveAndRestore title(graph_.node,
                             "node '" + name + "' (" + printable(qualifiedType(proto)) + ")");
  try {
    Node node(*this, proto, name, opsets_.lookup(domainOf(proto.domain())));
    Results results = apply(proto, node);
    graph_.finishNode();
    for (auto [index, output] : llvm::enumerate(proto.output())) {
      if (output.empty())
        continue;
      require(index < results.size() && results[index], "it cannot give output {0}", index);
      if (results[index].value)
        limitRank(results[index].rank());
      define(output, simplified(results[index]));
    }
  } catch (Refusal &refusal) {
    if (!std::exchange(refusal.node, &proto))
      refusal.text = graph_.node + ": " + refusal.text;
    throw;
  }
}

} // namespace tenon::onnx
