// Which nodes a graph's outputs need, and in what order.
#pragma once

#include "compiler/onnx/Schema.pb.h"
#include "ir/Ops.h"

namespace tenon::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::NodeProto>;

/// The nodes that `outputs` depend on, each after those it reads, and otherwise as in the file.
/// Refuses a cycle, and a name that two nodes give.
std::vector<const proto::NodeProto *> neededNodes(const Nodes &nodes, ArrayRef<StringRef> outputs);

/// The node's inputs, and what its subgraphs take from outside themselves.
SmallVector<StringRef> namesRead(const proto::NodeProto &node);

SmallVector<StringRef> outputNames(const proto::GraphProto &graph);

} // namespace tenon::onnx
