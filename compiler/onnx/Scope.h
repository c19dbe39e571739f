// Imports the nodes of a graph, a subgraph or a function, and holds the tensors that they name.
#pragma once

#include "compiler/onnx/CustomOperators.h"
#include "compiler/onnx/ModelFile.h"
#include "compiler/onnx/Node.h"
#include "compiler/onnx/Order.h"

#include "llvm/ADT/StringSet.h"

namespace tenon::onnx {

/// Gives each node a name that no other has: its own, where that will do.
class NodeNames {
public:
  explicit NodeNames(const Nodes &topLevel);

  /// `parent` is the node whose subgraph or function holds `node`, if any.
  const std::string &of(const proto::NodeProto &node, const Node *parent);

  /// Those given so far, in order.
  ArrayRef<StringRef> all() const { return all_; }

private:
  std::map<std::pair<const proto::NodeProto *, std::string>, std::string> given_;
  llvm::StringSet<> taken_, reserved_;
  std::vector<StringRef> all_;
};

/// The model's own functions, and the user's operators.
class Functions {
public:
  Functions(const proto::ModelProto &model, const ImportOptions &options);
  const proto::FunctionProto *calledBy(const proto::NodeProto &node) const;

  CustomOperators custom;

private:
  std::map<std::array<StringRef, 3>, const proto::FunctionProto *> functions_;
};

/// The operator's name, after its domain and a dot unless that is ONNX's own.
std::string qualifiedType(const proto::NodeProto &node);

class Scope {
public:
  /// The scope of the model's own graph.
  Scope(ModelFile &file, const Functions &functions, NodeNames &names, Graph &graph);

  void define(StringRef name, const Tensor &tensor) { tensors_[name] = tensor; }
  Tensor lookup(StringRef name);

  /// Imports what `outputs` need of `nodes`, and gives them.
  Results run(const Nodes &nodes, ArrayRef<StringRef> outputs);
  Results callGraph(const Node &caller, const proto::GraphProto &body, ArrayRef<Tensor> arguments);

  /// The attribute itself, or what it refers to in a function; null if the caller gave none.
  const proto::AttributeProto *resolve(const proto::AttributeProto &attribute) const;

  Graph &graph() const { return graph_; }
  ModelFile &file() const { return file_; }

private:
  /// A scope inside `outer`, for a subgraph or the function of `caller`.
  Scope(Scope &outer, const Node &caller);

  void declareWeights(const proto::GraphProto &graph);
  void useOpsets(const google::protobuf::RepeatedPtrField<proto::OperatorSetIdProto> &opsets);
  void importNode(const proto::NodeProto &proto);
  Results apply(const proto::NodeProto &proto, const Node &node);
  Results callFunction(const Node &caller, const proto::FunctionProto &function);

  ModelFile &file_;
  const Functions &functions_;
  NodeNames &names_;
  Graph &graph_;

  Scope *enclosing_ = nullptr; ///< whose tensors are visible here
  const Node *caller_ = nullptr;
  int64_t depth_ = 0;
  llvm::StringMap<int64_t> opsets_;
  llvm::StringMap<const proto::AttributeProto *> parameters_;
  llvm::StringMap<Tensor> tensors_;
  llvm::StringMap<std::function<Tensor()>> weights_; ///< read when first used
};

} // namespace tenon::onnx
