// What a node needs of sizes that may be open. Each requirement is decided at once if it can be,
// and is otherwise checked at run time.
#pragma once

#include "compiler/onnx/tensors/Tensor.h"

namespace tenon::onnx {

/// `low` <= `value` <= `high`.
struct Relation {
  Extent value, low, high;

  bool surelyHolds() const;
  bool surelyFails() const;
  Relation substituted(function_ref<Extent(Extent symbol)> replace) const;

  /// The same, but true whenever `a` equals `b`. Many requirements lapse when a tensor is empty.
  Relation unlessEqual(Extent a, Extent b) const;
};

/// Stands for no bound, and leaves room to compute with it.
inline constexpr int64_t unbounded = INT64_MAX / 2;

inline Relation isEqual(Extent a, Extent b) { return {a, b, b}; }
inline Relation isAtMost(Extent a, Extent b) { return {a, -unbounded, b}; }
inline Relation isAtLeast(Extent a, Extent b) { return {a, b, unbounded}; }
inline Relation isBetween(Extent a, Extent low, Extent high) { return {a, low, high}; }

/// Words the message of a requirement. At run time, the relation's three extents show as numbers.
class Wording {
public:
  Wording(const Relation &relation, bool atRunTime) : relation_(relation), atRunTime_(atRunTime) {}

  std::string operator()(Extent extent) const;
  std::string operator()(ArrayRef<Extent> shape) const;
  std::string operator()(StringRef text) const;
  std::string operator()(std::integral auto number) const { return std::to_string(number); }

private:
  Relation relation_;
  bool atRunTime_;
};

void requireWorded(Graph &graph, const Relation &relation,
                   function_ref<std::string(const Wording &)> word);

/// As the `require` of a bool. The values may be extents, shapes, integers and text.
template <typename... Values>
void require(Graph &graph, const Relation &relation, const char *format, const Values &...values) {
  requireWorded(graph, relation,
                [&](const Wording &word) { return llvm::formatv(format, word(values)...).str(); });
}

/// Requires that no extent is negative, and checks the limits on what is fixed.
void requireShape(Graph &graph, ArrayRef<Extent> shape);

/// `x` with the shape `shape`, to which its own must be equal. `role` names it in the message.
Tensor conform(const Tensor &x, ArrayRef<Extent> shape, StringRef role);

/// The same for one axis.
Tensor conform(const Tensor &x, int64_t axis, Extent extent, StringRef role);

/// Of two extents that are required to be equal, the one to use for both from here on.
Extent simplerOf(Extent a, Extent b);

/// The number. If `extent` is open, refuses and says how to fix it.
int64_t fixedSize(const Graph &graph, Extent extent, StringRef role);

} // namespace tenon::onnx
