#include "compiler/onnx/Cuts.h"

#include "llvm/ADT/StringSet.h"

namespace tenon::onnx {
namespace {

using NodeSet = std::set<const proto::NodeProto *>;
using NodeList = ArrayRef<const proto::NodeProto *>;

/// `nodes` are in order. Gives `first`, and all that depend on them or on the tensors `names`.
NodeSet downstream(NodeList nodes, NodeSet first, llvm::StringSet<> names = {}) {
  for (const proto::NodeProto *node : nodes) {
    if (first.contains(node) ||
        llvm::any_of(namesRead(*node), [&](StringRef it) { return names.contains(it); })) {
      first.insert(node);
      names.insert_range(node->output());
      names.erase("");
    }
  }
  return first;
}

/// `last`, and all that they depend on.
NodeSet upstream(NodeList nodes, NodeSet last) {
  llvm::StringSet<> names;
  for (const proto::NodeProto *node : llvm::reverse(nodes)) {
    if (last.contains(node) ||
        llvm::any_of(node->output(), [&](StringRef it) { return names.contains(it); })) {
      last.insert(node);
      names.insert_range(namesRead(*node));
      names.erase("");
    }
  }
  return last;
}

NodeSet without(NodeSet nodes, const NodeSet &others) {
  std::erase_if(nodes, [&](const proto::NodeProto *it) { return others.contains(it); });
  return nodes;
}

/// The tensors that `givers` give, and that `takers` read or that are among `outputs`.
std::string between(NodeList nodes, const NodeSet &givers, const NodeSet &takers,
                    ArrayRef<StringRef> outputs) {
  llvm::StringSet<> taken(llvm::from_range, outputs);
  for (const proto::NodeProto *node : takers)
    taken.insert_range(namesRead(*node));
  SmallVector<StringRef> names;
  for (const proto::NodeProto *node : nodes)
    if (givers.contains(node))
      llvm::copy_if(node->output(), std::back_inserter(names),
                    [&](StringRef it) { return !it.empty() && taken.contains(it); });
  return names.empty() ? "" : "['" + llvm::join(names, "', '") + "']";
}

} // namespace

std::string suggestCuts(const proto::GraphProto &graph, ArrayRef<StringRef> outputs,
                        const NodeSet &refused) {
  std::vector<const proto::NodeProto *> nodes = neededNodes(graph.node(), outputs);
  llvm::StringSet<> inputs;
  for (const proto::ValueInfoProto &input : graph.input())
    inputs.insert(input.name());
  for (const proto::TensorProto &weight : graph.initializer())
    inputs.erase(weight.name());
  // What follows from weights alone, each part can compute for itself.
  NodeSet varying = downstream(nodes, refused, inputs);
  NodeSet rest = downstream(nodes, refused), back = without(rest, upstream(nodes, refused));

  std::string lines;
  if (std::string names = between(nodes, without(varying, rest), rest, outputs); !names.empty())
    lines += "\nTo compile the part before, cut the graph with outputs=" + names + " (--outputs)";
  if (std::string names = between(nodes, without(varying, back), back, {}); !names.empty())
    lines += "\nTo compile the part after, cut it with start_at=" + names + " (--start-at)";
  return lines;
}

} // namespace tenon::onnx
