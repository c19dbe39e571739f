// Sequences and optionals, which exist only at compile time: as lists of tensors, or as none.
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

using Items = std::vector<Tensor>;

Tensor sequenceOf(const Node &node, Items items) {
  require(std::ssize(items) <= limits::steps, "a sequence of {0} tensors passes the limit of {1}",
          items.size(), limits::steps);
  return {.graph = &node.graph(), .items = std::make_shared<Items>(std::move(items))};
}

const Items &itemsOf(const Node &node) {
  require(!node.operands().empty() && node.operands()[0].items, "input 0 must be a sequence");
  return *node.operands()[0].items;
}

/// The position that `input` gives, or else `last`, which is the highest allowed.
int64_t positionIn(const Node &node, size_t input, int64_t last) {
  int64_t size = std::ssize(itemsOf(node));
  int64_t position = node.optional(input) ? knownInteger(node.input(input)) : last;
  require(position >= -size && position <= last && last >= 0,
          "position {0} is outside a sequence of {1}", position, size);
  return position < 0 ? position + size : position;
}

Tensor empty(const Node &node) { return sequenceOf(node, {}); }
Tensor construct(const Node &node) { return sequenceOf(node, node.inputs()); }

Tensor at(const Node &node) {
  return itemsOf(node)[positionIn(node, 1, std::ssize(itemsOf(node)) - 1)];
}

Tensor length(const Node &node) {
  return reshape(constant(node.graph(), std::ssize(itemsOf(node))), {});
}

Tensor insert(const Node &node) {
  Items items = itemsOf(node);
  items.insert(items.begin() + positionIn(node, 2, std::ssize(items)), node.input(1));
  return sequenceOf(node, items);
}

Tensor erase(const Node &node) {
  Items items = itemsOf(node);
  items.erase(items.begin() + positionIn(node, 1, std::ssize(items) - 1));
  return sequenceOf(node, items);
}

Tensor splitToSequence(const Node &node) {
  Tensor x = node.input(0), given = node.optional(1);
  int64_t axis = node.integer("axis", 0);
  Shape sizes = given ? knownExtents(given) : Shape{1};
  if (!given || given.rank() == 0) {
    int64_t each = sizes.pop_back_val().fixed(), extent = x.extent(axis).fixed();
    require(each > 0 && each <= limits::elements, "pieces cannot have size {0}", each);
    node.unroll(extent / each);
    for (int64_t start = 0; start < extent; start += each)
      sizes.push_back(std::min(each, extent - start));
  }
  node.unroll(std::ssize(sizes));
  Items items = split(x, axis, sizes);
  if (!node.flag("keepdims", true) && !given)
    for (Tensor &item : items)
      item = pick(item, axis, 0);
  return sequenceOf(node, items);
}

Tensor concatFromSequence(const Node &node) {
  return (node.flag("new_axis") ? stack : concat)(itemsOf(node), node.integer("axis"));
}

bool hasElement(const Node &node) { return !node.operands().empty() && node.operands()[0]; }
Tensor testElement(const Node &node) {
  return fill(node.graph(), DType::Bool, {}, hasElement(node));
}

Tensor element(const Node &node) {
  require(hasElement(node), "an optional without an element is not supported");
  return node.operands()[0];
}

} // namespace

Family sequenceOperators() {
  return {"Sequences and optionals, inside a model only",
          {{"ConcatFromSequence", concatFromSequence},
           {"Optional", element, "", "It must have an element."},
           {"OptionalGetElement", element},
           {"OptionalHasElement", testElement},
           {"SequenceAt", at, "position"},
           {"SequenceConstruct", construct},
           {"SequenceEmpty", empty},
           {"SequenceErase", erase, "position"},
           {"SequenceInsert", insert, "position"},
           {"SequenceLength", length},
           {"SplitToSequence", splitToSequence, "split"}}};
}

} // namespace tenon::onnx
