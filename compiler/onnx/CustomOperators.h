// Operators that the user defines. Each is asked for a graph that computes one node, at its shapes.
#pragma once

#include "compiler/Options.h"
#include "compiler/onnx/Node.h"
#include "compiler/onnx/Schema.pb.h"

namespace tenon::onnx {

class CustomOperators {
public:
  explicit CustomOperators(const ImportOptions &options) : builders_(options.operators) {}

  /// `type` is as `qualifiedType` gives it.
  bool defines(const std::string &type) const { return builders_.contains(type); }

  /// A graph that takes those inputs of `node` that are present. It lives as long as this.
  const proto::GraphProto &graphFor(const std::string &type, const proto::NodeProto &proto,
                                    const Node &node) const;

private:
  const std::map<std::string, OperatorBuilder> &builders_;
  /// By the call, since a model may be imported several times.
  mutable std::map<std::string, proto::GraphProto> graphs_;
};

} // namespace tenon::onnx
