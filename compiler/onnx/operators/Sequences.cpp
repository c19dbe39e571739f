// Sequences and optionals, which exist only at compile time: as lists of tensors, or as none.
#include "compiler/onnx/flow/Sequence.h"
#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {
namespace {

const Sequence &sequenceOf(const Node &node) {
  require(!node.operands().empty() && node.operands()[0].items, "input 0 must be a sequence");
  return *node.operands()[0].items;
}

/// The position among `size` items that `input` gives, or else `last`, the highest allowed.
int64_t itemPosition(const Node &node, size_t input, int64_t size, int64_t last) {
  int64_t position = node.optional(input) ? knownInteger(node.input(input)) : last;
  require(position >= -size && position <= last && last >= 0,
          "position {0} is outside a sequence of {1}", position, size);
  return position < 0 ? position + size : position;
}

Tensor empty(const Node &node) { return Sequence().in(node.graph()); }
Tensor construct(const Node &node) { return Sequence::of(node.inputs()).in(node.graph()); }

/// A piece of a concatenation, where the pieces differ along `axis`.
Tensor pieceAt(const Sequence &sequence, int64_t axis, const Tensor &position) {
  Graph &graph = *position.graph;
  Tensor all = sequence.joined(axis);
  std::vector<Tensor> starts, sizes;
  Extent total = 0;
  for (const Items &part : sequence.parts) {
    Extent extent = part.tensor.extent(part.form == Items::Stacked ? axis + 1 : axis);
    if (part.form == Items::Joined) {
      require(part.axis == axis, "its items differ along more than one axis");
      starts.push_back(part.starts + total);
      sizes.push_back(part.sizes);
      total += extent;
    } else {
      starts.push_back(iota(graph, part.count) * extent + total);
      sizes.push_back(broadcast(scalarOf(graph, extent), part.count));
      total += part.count * extent;
    }
  }
  auto lookUp = [&](ArrayRef<Tensor> table) {
    return sizeFrom(gather(concat(table, 0), position, 0), "an item's place");
  };
  Extent start = lookUp(starts);
  return slice(all, axis, start, lookUp(sizes));
}

/// The first axis along which the items differ, if they are joined or listed.
std::optional<int64_t> unevenAxisOf(const Sequence &sequence) {
  for (const Items &part : sequence.parts)
    if (part.form == Items::Joined)
      return part.axis;
  if (!sequence.isListed())
    return std::nullopt;
  for (const Items &item : sequence.parts) {
    ArrayRef<Extent> first = sequence.parts[0].tensor.shape();
    checkRank(item.tensor, std::ssize(first), "each item");
    if (const Extent *other = std::ranges::mismatch(first, item.tensor.shape()).in1;
        other != first.end())
      return other - first.begin();
  }
  return std::nullopt;
}

Tensor at(const Node &node) {
  const Sequence &sequence = sequenceOf(node);
  if (sequence.isListed() && isKnown(node.input(1))) {
    int64_t size = std::ssize(sequence.parts);
    return sequence.parts[itemPosition(node, 1, size, size - 1)].tensor;
  }
  Tensor position = checkIndices(reshape(node.input(1), {}), sequence.length());
  if (std::optional<int64_t> axis = unevenAxisOf(sequence))
    return pieceAt(sequence, *axis, position);
  return gather(sequence.stacked(), position, 0);
}

Tensor length(const Node &node) { return scalarOf(node.graph(), sequenceOf(node).length()); }

Tensor insert(const Node &node) {
  Sequence sequence = node.optional(2) ? Sequence::of(sequenceOf(node).listed()) : sequenceOf(node);
  int64_t size = std::ssize(sequence.parts);
  sequence.parts.insert(sequence.parts.begin() + itemPosition(node, 2, size, size),
                        Items{node.input(1)});
  return sequence.in(node.graph());
}

Tensor erase(const Node &node) {
  std::vector<Tensor> items = sequenceOf(node).listed();
  items.erase(items.begin() + itemPosition(node, 1, std::ssize(items), std::ssize(items) - 1));
  return Sequence::of(items).in(node.graph());
}

/// Pieces of one size, but for a shorter last one.
Sequence evenPieces(const Node &node, const Tensor &x, int64_t axis, Extent each, bool keepsAxis) {
  require(node.graph(), isBetween(each, 1, limits::elements), "pieces cannot have size {0}", each);
  Extent extent = x.extent(axis), count = extent / each, rest = extent % each;
  if (rest != 0 && !isFixed({count, rest})) {
    Tensor starts = iota(node.graph(), ceilDiv(extent, each)) * each;
    Tensor sizes = map(starts, [&](Expr start) { return minimum(extent - start, each); });
    return Sequence{{{x, Items::Joined, starts.count(), axis, starts, sizes}}};
  }
  Tensor whole = regroup(slice(x, axis, 0, count * each), axis, axis + 1,
                         keepsAxis ? Shape{count, each} : Shape{count});
  Sequence sequence{{{moveAxis(whole, axis, 0), Items::Stacked, count}}};
  if (rest == 0)
    return sequence;
  sequence.parts.push_back({slice(x, axis, extent - rest, rest)});
  return Sequence::of(sequence.listed());
}

Tensor splitToSequence(const Node &node) {
  Graph &graph = node.graph();
  Tensor x = node.input(0), given = node.optional(1);
  int64_t axis = x.axis(node.integer("axis", 0));
  bool keepsAxis = node.flag("keepdims", true);
  // PyTorch cuts an open axis into rows with a list of as many ones.
  if (auto each = given && given.count().isOpen()
                      ? llvm::dyn_cast_or_null<mlir::IntegerAttr>(knownScalar(given))
                      : nullptr) {
    Sequence pieces = evenPieces(node, x, axis, each.getInt(), true);
    require(graph, isEqual(given.count() * each.getInt(), x.extent(axis)),
            "{0} pieces of size {1} do not add up to extent {2}", given.count(), each.getInt(),
            x.extent(axis));
    return pieces.in(graph);
  }
  Shape sizes = given ? sizesFrom(given, "a piece's size") : Shape{1};
  // PyTorch writes an unbind as pieces of size 1, with `keepdims` off.
  if (!given || given.rank() == 0)
    return evenPieces(node, x, axis, sizes[0], keepsAxis || sizes[0] != 1).in(graph);
  node.unroll(std::ssize(sizes));
  return Sequence::of(split(x, axis, sizes)).in(graph);
}

Tensor concatFromSequence(const Node &node) {
  const Sequence &sequence = sequenceOf(node);
  int64_t axis = node.integer("axis");
  if (!node.flag("new_axis"))
    return sequence.joined(axis);
  return sequence.isListed() ? stack(sequence.listed(), axis)
                             : moveAxis(sequence.stacked(), 0, axis);
}

bool hasElement(const Node &node) { return !node.operands().empty() && node.operands()[0]; }
Tensor testElement(const Node &node) {
  return fill(node.graph(), DType::Bool, {}, hasElement(node));
}

Tensor element(const Node &node) {
  node.ignore({"type"}); // which is for an empty one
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
           {"SequenceAt", at},
           {"SequenceConstruct", construct},
           {"SequenceEmpty", empty},
           {"SequenceErase", erase, "position"},
           {"SequenceInsert", insert, "position"},
           {"SequenceLength", length},
           {"SplitToSequence", splitToSequence}}};
}

} // namespace tenon::onnx
