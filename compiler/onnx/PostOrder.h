// A depth-first walk of a graph that comes from the model. It does not recurse, since the graph
// may be of any depth.
#pragma once

#include "ir/Ops.h"

#include <vector>

namespace tenon::onnx {

/// Adds an edge to `child` from the node being visited. Returns false if that closes a cycle.
using AddEdge = function_ref<bool(size_t child)>;

/// The nodes that can be reached from `roots`, each after its children. Nodes are numbered from 0
/// to `count` - 1, and `visit` is called once for each, to add its edges.
std::vector<size_t> postOrder(size_t count, ArrayRef<size_t> roots,
                              function_ref<void(size_t node, AddEdge)> visit);

} // namespace tenon::onnx
