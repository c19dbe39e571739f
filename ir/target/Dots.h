// The instructions that multiply small integers and add the products to 32-bit lanes. This is their
// one description, which the register tile, the packer and the estimate all read.
//
//   Int8          vpdpbusd of VNNI, or Arm's sdot: four bytes by four
//   Int16         vpdpwssd, pmaddwd, or WebAssembly's dot: two int16 by two
//   Maddubs       pmaddubsw, whose 16-bit sums of two products are then widened
//   MaddubsTwice  the same, with two such results added before they are widened
//   Mmla          Arm's smmla: two rows of eight bytes by two columns
//   Mull          Arm's smull and sadalp: two bytes by two
//   Int32         a plain multiply and add, where there is nothing better
#pragma once

#include "ir/target/Target.h"
#include "ir/weights/Packing.h"

namespace tenon {

inline constexpr Dot allDots[] = {Dot::Int8, Dot::Int16, Dot::Maddubs, Dot::MaddubsTwice,
                                  Dot::Mmla, Dot::Mull,  Dot::Int32};

/// What a dot product expects in memory, on any target.
struct DotFormat {
  /// The values of K that one step takes.
  int64_t stepDepth() const { return depth * words; }

  int64_t depth;          ///< values of K that lie together, as one word
  int64_t words = 1;      ///< that one step takes of each row and column
  int64_t rows = 1;       ///< of A that one instruction takes
  int64_t valueBytes = 1; ///< of the values that the instruction multiplies
  /// Whether it has 16-bit intermediate sums, and so is exact only for weights within a bound
  /// (weights/WeightBounds.h).
  bool isBounded = false;
};

DotFormat formatOf(Dot dot);

/// What one step costs a target, for one vector of columns and the dot product's rows.
struct DotCost {
  double cycles;       ///< the reciprocal throughput
  double latency;      ///< until the result can be added to
  int64_t temporaries; ///< registers for its intermediate results
};

/// Null unless `target` has `dot` for a first operand of that sign, and no other that is always
/// better.
std::optional<DotCost> costOf(Dot dot, const Target &target, bool isUnsigned);

/// Whether `target` has VNNI for vectors of its own width.
bool hasVnni(const Target &target);

/// True for the CPU features that only dot products use.
bool isDotFeature(std::string_view feature);

} // namespace tenon
