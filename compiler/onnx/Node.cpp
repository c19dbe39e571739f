#include "compiler/onnx/Node.h"

#include "compiler/onnx/Scope.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Known.h"
#include "ir/support/Invariant.h"

namespace tenon::onnx {

using Kind = proto::AttributeProto;

Node::Node(Scope &scope, const proto::NodeProto &proto, std::string name, int64_t opset)
    : scope_(scope), proto_(proto), name_(std::move(name)), opset_(opset) {
  for (const std::string &input : proto.input())
    operands_.push_back(input.empty() ? Tensor() : scope.lookup(input));
  for (const proto::AttributeProto &given : proto.attribute())
    if (const proto::AttributeProto *resolved = scope.resolve(given))
      (*attributes_)[given.name()] = {resolved};
}

Graph &Node::graph() const { return scope_.graph(); }

Tensor Node::optional(size_t index) const {
  if (index >= operands_.size())
    return {};
  require(!operands_[index].items, "input {0} must be a tensor, but is a sequence", index);
  return operands_[index];
}

Tensor Node::input(size_t index) const {
  Tensor tensor = optional(index);
  require(bool(tensor), "input {0} is missing", index);
  return tensor;
}

Tensor Node::floatInput(size_t index) const {
  Tensor tensor = input(index);
  require(isFloat(tensor.type), "input {0} must hold floats, but is {1}", index,
          nameOf(tensor.type));
  return tensor;
}

Tensor Node::integerInput(size_t index) const {
  Tensor tensor = input(index);
  require(!isFloat(tensor.type), "input {0} cannot be {1}", index, nameOf(tensor.type));
  return tensor;
}

std::vector<Tensor> Node::inputs() const {
  std::vector<Tensor> tensors{input(0)};
  for (size_t index = 1; index < operands_.size(); ++index)
    tensors.push_back(input(index));
  return tensors;
}

Node Node::withOperands(std::vector<Tensor> operands) const {
  Node other = *this;
  other.operands_ = std::move(operands);
  return other;
}

size_t Node::outputCount() const { return proto_.output_size(); }

bool Node::wants(size_t output) const {
  return output < outputCount() && !proto_.output(static_cast<int>(output)).empty();
}

const proto::AttributeProto *Node::attribute(StringRef name) const {
  auto found = attributes_->find(name);
  if (found == attributes_->end())
    return nullptr;
  found->second.read = true;
  return found->second.proto;
}

void Node::ignore(ArrayRef<StringRef> names) const {
  for (StringRef name : names)
    attribute(name);
}

std::optional<StringRef> Node::unknownAttribute() const {
  // ONNX leaves names that start with two underscores to tools, for their own notes.
  for (const auto &[name, attribute] : *attributes_)
    if (!attribute.read && !attribute.proto->has_g() && !name.starts_with("__"))
      return name;
  return std::nullopt;
}

const proto::AttributeProto *Node::find(StringRef name, int kind, bool required) const {
  const proto::AttributeProto *found = attribute(name);
  require(found || !required, "attribute '{0}' is missing", name);
  // The oldest files do not say the kind.
  if (found && found->type() != kind && found->type() != Kind::UNDEFINED)
    refuse("attribute '{0}' must be of kind {1}, but is {2}", name,
           Kind::AttributeType_Name(static_cast<Kind::AttributeType>(kind)),
           Kind::AttributeType_Name(found->type()));
  return found;
}

bool Node::has(StringRef name) const { return attribute(name); }

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) const {
  const auto *found = find(name, Kind::INT, !fallback);
  return found ? found->i() : unwrap(fallback);
}

double Node::real(StringRef name, std::optional<double> fallback) const {
  const auto *found = find(name, Kind::FLOAT, !fallback);
  return found ? found->f() : static_cast<float>(unwrap(fallback));
}

StringRef Node::text(StringRef name, std::optional<StringRef> fallback) const {
  const auto *found = find(name, Kind::STRING, !fallback);
  return found ? StringRef(found->s()) : unwrap(fallback);
}

Integers Node::integers(StringRef name, std::optional<Integers> fallback) const {
  const auto *found = find(name, Kind::INTS, !fallback);
  return found ? Integers(found->ints().begin(), found->ints().end()) : unwrap(fallback);
}

Shape Node::extents(StringRef name, std::optional<Shape> fallback) const {
  return fallback && !has(name) ? *fallback : llvm::to_vector_of<Extent, 5>(integers(name));
}

SmallVector<double> Node::reals(StringRef name) const {
  const auto *found = find(name, Kind::FLOATS, false);
  return found ? llvm::to_vector_of<double>(found->floats()) : SmallVector<double>();
}

SmallVector<StringRef> Node::texts(StringRef name) const {
  const auto *found = find(name, Kind::STRINGS, false);
  return found ? llvm::to_vector_of<StringRef>(found->strings()) : SmallVector<StringRef>();
}

Tensor Node::tensor(StringRef name) const {
  if (const auto *found = attribute(name); found && found->has_sparse_tensor())
    return scope_.file().constant(graph(), found->sparse_tensor());
  return scope_.file().constant(graph(), find(name, Kind::TENSOR, true)->t());
}

int64_t Node::size(StringRef name, std::optional<int64_t> fallback) const {
  int64_t size = integer(name, fallback);
  require(size >= 1 && size <= limits::size, "attribute '{0}' is {1}, but must be from 1 to {2}",
          name, size, limits::size);
  return size;
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> options) const {
  StringRef chosen = text(name, options[0]);
  require(llvm::is_contained(options, chosen), "attribute '{0}' is '{1}', but must be one of: {2}",
          name, chosen, llvm::join(options, ", "));
  return chosen;
}

Integers Node::list(StringRef name, size_t input, std::optional<Integers> fallback) const {
  if (Tensor given = optional(input))
    return knownIntegers(given);
  require(fallback || has(name), "input {0} ({1}) is missing", input, name);
  return integers(name, std::move(fallback));
}

Shape Node::extentList(StringRef name, size_t input, std::optional<Shape> fallback) const {
  if (fallback && !optional(input) && !has(name))
    return *fallback;
  if (Tensor given = optional(input))
    return isKnown(given) ? knownExtents(given)
                          : sizesFrom(given, "a size in '" + name.str() + "'");
  return llvm::to_vector_of<Extent, 5>(list(name, input));
}

void Node::unroll(int64_t steps) const {
  require(steps <= limits::steps, "it is unrolled, and its {0} steps pass the limit of {1}", steps,
          limits::steps);
  graph().spend(steps);
}

Results Node::call(StringRef name, ArrayRef<Tensor> arguments) const {
  return scope_.callGraph(*this, find(name, Kind::GRAPH, true)->g(), arguments);
}

} // namespace tenon::onnx
