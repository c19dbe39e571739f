// What is decided about a kernel or a tensor, kept in attributes so that one step chooses and later
// steps only apply.
#pragma once

#include "ir/weights/Packing.h"

namespace tenon {

/// What a kernel's schedule asks of the graph around it.
struct LayoutPreferences {
  /// The result's layout. Without one, it follows the operands'.
  std::optional<Layout> result;
  /// A layout for the first operand, unless the one it has is adjacent along the same dimension.
  std::optional<Layout> input;
  std::optional<Packing> packing;
  /// If not 0, the first operand may also keep a layout with whole vectors of this many along any
  /// dimension.
  int64_t orVectorsOf = 0;
};

struct Choice {
  std::string key; ///< of the workload, before any layout was chosen
  Schedule schedule;
  bool tuned = false;
  std::string reason; ///< why a weight with zeros is sparse or dense
  LayoutPreferences preferences;
};

void setChoice(Operation *kernel, const Choice &choice);
Choice choiceOf(Operation *kernel);

/// On a function's argument or result, in place of the plain layout; on an op, one for each result.
inline constexpr llvm::StringLiteral layoutAttr = "tenon.layout";

/// Sets the layout of a kernel's or a concat's result.
void setLayout(Value root, const Layout &layout);

/// The layout of any tensor; plain for a root that has none yet. After `alter-layouts`, it is never
/// null for an operand of a kernel.
std::optional<Layout> layoutOf(Value value);

enum class MemorySpace { Input, Output, Arena };

/// The buffer that a layout's offsets count from.
struct Place {
  MemorySpace space;
  int64_t position; ///< the number of the input or output, or bytes into the arena
};

/// On the function, after `plan-memory`.
inline constexpr llvm::StringLiteral arenaBytesAttr = "tenon.arena_bytes";

void setPlace(Value root, Place place);

/// The place of any tensor but a constant, after `plan-memory`.
Place placeOf(Value value);

/// The tensors that a kernel's code gets, in order: its operands, with a packed weight replaced by
/// its arrays, and then its results.
SmallVector<Value> argumentsOf(Operation *kernel);

} // namespace tenon
