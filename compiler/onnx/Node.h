// A node as its operator sees it. Whatever is missing or of the wrong kind is refused.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::proto {
class AttributeProto;
class NodeProto;
} // namespace tenon::proto

namespace tenon::onnx {

class Scope;

/// A node's outputs, in order. One that is not wanted may be left out.
struct Results : std::vector<Tensor> {
  using vector::vector;
  Results(const Tensor &only) : vector(1, only) {}
};

class Node {
public:
  Node(Scope &scope, const proto::NodeProto &proto, std::string name, int64_t opset);

  const std::string &name() const { return name_; }
  Graph &graph() const;

  /// The version of the node's domain.
  int64_t opset() const { return opset_; }

  Tensor input(size_t index) const;
  Tensor floatInput(size_t index) const;
  Tensor integerInput(size_t index) const;
  Tensor optional(size_t index) const;
  std::vector<Tensor> inputs() const;

  /// The inputs as they are: tensors, sequences or nothing.
  ArrayRef<Tensor> operands() const { return operands_; }

  /// This node with other inputs, for an operator that is built from another. An attribute that
  /// either of the two is asked for counts as read in both.
  Node withOperands(std::vector<Tensor> operands) const;

  size_t outputCount() const;
  bool wants(size_t output) const;

  /// Attributes. One without a `fallback` is required. In com.microsoft, and in an opset newer than
  /// `newestOpset`, a node is refused if its operator neither reads nor `ignore`s one that it has.
  bool has(StringRef name) const;
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {}) const;
  double real(StringRef name, std::optional<double> fallback = {}) const;
  StringRef text(StringRef name, std::optional<StringRef> fallback = {}) const;
  Integers integers(StringRef name, std::optional<Integers> fallback = {}) const;
  Shape extents(StringRef name, std::optional<Shape> fallback = {}) const;
  SmallVector<double> reals(StringRef name) const;
  SmallVector<StringRef> texts(StringRef name) const;
  Tensor tensor(StringRef name) const;

  /// Says that these attributes have no effect on the results.
  void ignore(ArrayRef<StringRef> names) const;

  bool flag(StringRef name, bool fallback = false) const { return integer(name, fallback) != 0; }

  /// An integer from 1 up to the limit on sizes.
  int64_t size(StringRef name, std::optional<int64_t> fallback = {}) const;

  /// A text that is one of `options`, of which the first is the default.
  StringRef choice(StringRef name, ArrayRef<StringRef> options) const;

  /// Known integers that older opsets give as the attribute `name`, and newer ones as an input.
  Integers list(StringRef name, size_t input, std::optional<Integers> fallback = {}) const;

  /// The same for sizes, which may be open or come from data.
  Shape extentList(StringRef name, size_t input, std::optional<Shape> fallback = {}) const;

  /// Refuses to unroll more than the limit on steps, and counts them as nodes.
  void unroll(int64_t steps) const;

  /// Builds the subgraph in the attribute `name`, with `arguments` as its inputs.
  Results call(StringRef name, ArrayRef<Tensor> arguments) const;

  const proto::AttributeProto *attribute(StringRef name) const;

  /// An attribute that was neither read nor ignored, if there is one.
  std::optional<StringRef> unknownAttribute() const;

private:
  struct Attribute {
    const proto::AttributeProto *proto;
    bool read = false;
  };
  using Attributes = std::map<StringRef, Attribute>;

  /// Null if it is absent and not `required`.
  const proto::AttributeProto *find(StringRef name, int kind, bool required) const;

  Scope &scope_;
  const proto::NodeProto &proto_;
  std::string name_;
  int64_t opset_;
  std::vector<Tensor> operands_;
  std::shared_ptr<Attributes> attributes_ = std::make_shared<Attributes>();
};

} // namespace tenon::onnx
