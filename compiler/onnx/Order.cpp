#include "compiler/onnx/Order.h"

#include "compiler/onnx/Limits.h"
#include "compiler/onnx/PostOrder.h"
#include "compiler/onnx/Refusal.h"

#include "llvm/ADT/StringSet.h"

namespace tenon::onnx {
namespace {

/// The indices of the nodes that `roots` depend on and of the roots, each after its producers.
std::vector<size_t> producersFirst(const Nodes &nodes, const llvm::StringMap<int> &producers,
                                   ArrayRef<size_t> roots) {
  return postOrder(nodes.size(), roots, [&](size_t node, AddEdge addEdge) {
    for (StringRef name : namesRead(nodes[static_cast<int>(node)]))
      if (auto producer = producers.find(name); producer != producers.end())
        require(addEdge(producer->second), "the graph has a cycle through tensor '{0}'", name);
  });
}

} // namespace

SmallVector<StringRef> namesRead(const proto::NodeProto &node) {
  auto names = llvm::to_vector_of<StringRef>(node.input());
  for (const proto::AttributeProto &attribute : node.attribute()) {
    if (!attribute.has_g())
      continue;
    const proto::GraphProto &graph = attribute.g();
    llvm::StringSet<> local;
    for (const proto::ValueInfoProto &input : graph.input())
      local.insert(input.name());
    for (const proto::TensorProto &initializer : graph.initializer())
      local.insert(initializer.name());
    SmallVector<StringRef> read = outputNames(graph);
    for (const proto::NodeProto &inner : graph.node()) {
      local.insert_range(inner.output());
      read.append(namesRead(inner));
    }
    llvm::copy_if(read, std::back_inserter(names),
                  [&](StringRef it) { return !local.contains(it); });
  }
  return names;
}

SmallVector<StringRef> outputNames(const proto::GraphProto &graph) {
  SmallVector<StringRef> names;
  for (const proto::ValueInfoProto &output : graph.output())
    names.push_back(output.name());
  return names;
}

std::vector<const proto::NodeProto *> neededNodes(const Nodes &nodes, ArrayRef<StringRef> outputs) {
  require(nodes.size() <= limits::nodes, "the graph has {0} nodes, which passes the limit of {1}",
          nodes.size(), limits::nodes);
  llvm::StringMap<int> producers;
  for (int index = 0; index < nodes.size(); ++index)
    for (const std::string &output : nodes[index].output())
      if (!output.empty() && !producers.try_emplace(output, index).second)
        refuse("tensor '{0}' is the output of two nodes", output);

  std::vector<size_t> last;
  for (StringRef output : outputs)
    if (producers.contains(output))
      last.push_back(producers.lookup(output));
  std::vector<size_t> needed = producersFirst(nodes, producers, last);
  llvm::sort(needed);

  std::vector<const proto::NodeProto *> ordered;
  for (size_t index : producersFirst(nodes, producers, needed))
    ordered.push_back(&nodes[static_cast<int>(index)]);
  return ordered;
}

} // namespace tenon::onnx
