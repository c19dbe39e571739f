#include "compiler/onnx/CustomOperators.h"

namespace tenon::onnx {
namespace {

/// An open extent has its formula for a name, so those that are equal have the same.
void describeInput(proto::ValueInfoProto &info, const Tensor &tensor) {
  proto::TypeProto::Tensor &type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(tensor.type));
  for (Extent extent : tensor.shape()) {
    proto::TensorShapeProto::Dimension &dimension = *type.mutable_shape()->add_dim();
    if (extent.isFixed())
      dimension.set_dim_value(extent.fixed());
    else
      dimension.set_dim_param(extent.str());
  }
}

std::string describeCall(const proto::NodeProto &proto, const Node &node) {
  proto::GraphProto call;
  proto::NodeProto &copy = *call.add_node();
  copy = proto;
  // Inside a function, an attribute may refer to one of its caller's.
  copy.clear_attribute();
  for (const proto::AttributeProto &given : proto.attribute()) {
    if (const proto::AttributeProto *resolved = node.attribute(given.name())) {
      proto::AttributeProto &attribute = *copy.add_attribute();
      attribute = *resolved;
      attribute.set_name(given.name());
    }
  }
  for (size_t index = 0; index < node.operands().size(); ++index) {
    proto::ValueInfoProto &info = *call.add_input();
    if (Tensor input = node.optional(index))
      describeInput(info, input);
  }
  return call.SerializeAsString();
}

} // namespace

const proto::GraphProto &CustomOperators::graphFor(const std::string &type,
                                                   const proto::NodeProto &proto,
                                                   const Node &node) const {
  std::string call = describeCall(proto, node);
  if (auto known = graphs_.find(call); known != graphs_.end())
    return known->second;
  std::optional<std::string> built = builders_.at(type)(call);
  proto::GraphProto graph;
  if (!built || !graph.ParseFromString(*built))
    throw Refusal{.text = "its definition failed", .isFinal = true};
  return graphs_[call] = std::move(graph);
}

} // namespace tenon::onnx
