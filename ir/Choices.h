// What is decided about a kernel or a tensor. It is kept in the attributes of Attributes.td, so
// that one pass chooses and later passes only apply.
#pragma once

#include "ir/weights/Packing.h"

namespace tenon {

/// The layouts in which a kernel's schedule runs fastest. Layout assignment tries to meet them, but
/// a kernel must be right in any layout. The packing is always applied.
struct LayoutPreferences {
  /// The result's layout. Without one, it follows the operands'.
  std::optional<Layout> result;
  /// A layout for the first operand. Any other that is contiguous along the same dimension will do.
  std::optional<Layout> input;
  std::optional<Packing> packing;
  /// If not 0, it weakens `input`: the kernel can vectorise along any dimension, with this many
  /// lanes. The first operand then keeps any layout whose contiguous runs fill such vectors.
  int64_t orVectorsOf = 0;
};

/// How one kernel is to be computed.
struct Choice {
  std::string key; ///< identifies the workload in tuning records, whatever its layouts
  Schedule schedule;
  bool tuned = false;
  std::string reason; ///< why a weight with zeros is sparse or dense
  LayoutPreferences preferences;
  bool pinned = false; ///< the user gave the schedule
};

void setChoice(Operation *kernel, const Choice &choice);

/// Empty for an op that has no choice: one that is not a kernel, or any before `choose-schedules`.
Choice choiceOf(Operation *kernel);

/// On a function's argument or result, in place of the plain layout; on an op, one for each result.
inline constexpr llvm::StringLiteral layoutAttr = "tenon.layout";

/// The value of `layoutAttr` on a function's argument or result.
mlir::Attribute toAttribute(mlir::MLIRContext *context, const Layout &layout);

/// Sets the layout of a kernel's or a concat's result.
void setLayout(Value root, const Layout &layout);

/// The layout of any tensor; plain for a root that has none yet. Null for a view that needs a copy,
/// of which `alter-layouts` leaves none.
std::optional<Layout> layoutOf(Value value);

/// The layout in which the function must deliver its result `number`.
Layout outputLayoutOf(FuncOp function, unsigned number);

/// The buffer that a layout's offsets count from.
struct Place {
  MemorySpace space;
  Extent position; ///< the number of the input or output, or bytes into the arena
};

/// On the function, after `plan-memory`.
inline constexpr llvm::StringLiteral arenaBytesAttr = "tenon.arena_bytes";

/// Sets the place of each result of a kernel or a concat.
void setPlaces(Operation *op, ArrayRef<Place> places);

/// The place of any tensor but a constant, after `plan-memory`.
Place placeOf(Value value);

/// The tensors that a kernel's code gets, in order: its operands, with a packed weight replaced by
/// its arrays, and then its results.
SmallVector<Value> argumentsOf(Operation *kernel);

/// The symbols that a kernel's code depends on, in order of their numbers: those of its tensors'
/// shapes and strides, its grid and its body.
SmallVector<Extent> symbolsOf(Operation *kernel);

} // namespace tenon
