// Tells the user where to cut a graph, so that what lies around refused nodes still compiles.
#pragma once

#include "compiler/onnx/Order.h"

#include <set>

namespace tenon::onnx {

/// Lines to add to a refusal, or nothing if no part is left. `refused` are nodes of `graph` itself.
std::string suggestCuts(const proto::GraphProto &graph, ArrayRef<StringRef> outputs,
                        const std::set<const proto::NodeProto *> &refused);

} // namespace tenon::onnx
