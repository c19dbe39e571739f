#include "compiler/onnx/flow/Sequence.h"

#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

void checkReadable(const Items &items) {
  require(items.form != Items::Earlier,
          "a loop can only append to a sequence, unless its trip count is fixed and at most {0}",
          limits::steps);
}

} // namespace

Sequence Sequence::of(ArrayRef<Tensor> items) {
  Sequence sequence;
  for (const Tensor &item : items)
    sequence.parts.push_back({item});
  return sequence;
}

Tensor Sequence::in(Graph &graph) const {
  require(std::ssize(parts) <= limits::steps, "a sequence of {0} tensors passes the limit of {1}",
          parts.size(), limits::steps);
  return {.graph = &graph, .items = std::make_shared<Sequence>(*this)};
}

bool Sequence::isListed() const {
  return llvm::all_of(parts, [](const Items &it) { return it.form == Items::Single; });
}

std::vector<Tensor> Sequence::listed() const {
  std::vector<Tensor> items;
  for (const Items &part : parts) {
    checkReadable(part);
    require(part.form != Items::Joined && part.count.isFixed() && part.count <= limits::steps,
            "the length of its sequence must be known at compile time, and at most {0}",
            limits::steps);
    for (int64_t index = 0; index < part.count; ++index)
      items.push_back(part.form == Items::Single ? part.tensor : pick(part.tensor, 0, index));
  }
  return items;
}

Extent Sequence::length() const {
  Extent length = 0;
  for (const Items &part : parts) {
    checkReadable(part);
    length += part.count;
  }
  return length;
}

Tensor Sequence::stacked() const {
  std::vector<Tensor> stacks;
  for (const Items &part : parts) {
    checkReadable(part);
    if (part.form != Items::Joined) {
      stacks.push_back(part.form == Items::Single ? unsqueeze(part.tensor, 0) : part.tensor);
      continue;
    }
    // A valid model stacks them only if they have turned out equal.
    Extent each = part.tensor.extent(part.axis) / maximum(part.count, 1);
    stacks.push_back(
        moveAxis(regroup(part.tensor, part.axis, part.axis + 1, {part.count, each}), part.axis, 0));
  }
  return concat(stacks, 0);
}

Tensor Sequence::joined(int64_t axis) const {
  std::vector<Tensor> pieces;
  for (const Items &part : parts) {
    checkReadable(part);
    if (part.form == Items::Single ||
        (part.form == Items::Joined && part.axis == part.tensor.axis(axis))) {
      pieces.push_back(part.tensor);
      continue;
    }
    Tensor stack = Sequence{{part}}.stacked();
    int64_t along = checkAxis(axis, stack.rank() - 1);
    pieces.push_back(merge(moveAxis(stack, 0, along), along, along + 2));
  }
  return concat(pieces, axis);
}

} // namespace tenon::onnx
