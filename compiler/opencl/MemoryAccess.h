// Prints addresses, loads and stores in OpenCL C. LOAD and STORE are macros of the prelude.
#pragma once

#include "ir/Ops.h"

namespace tenon::opencl {

enum class AddressSpace { Private, Local, Global };

/// "__private", "__local" or "__global".
StringRef qualifierOf(AddressSpace space);

/// A base and an offset, added only where memory is accessed: in C, even an intermediate pointer
/// must stay inside its array.
struct Pointer {
  /// The bytes that one `element` takes in this memory.
  int64_t bytesFor(Type element) const { return holdsHalves ? 2 : bytesOf(element); }
  /// The expression for the address `bytes` further on.
  std::string plus(int64_t bytes) const;

  AddressSpace space;
  std::string base;     ///< points to `char`
  std::string offset;   ///< a variable, if there is one
  int64_t constant = 0; ///< in bytes, like the offset
  /// The memory holds half floats where the kernel's IR has float32, so loads and stores convert.
  bool holdsHalves = false;
};

/// The lanes of a vector that one load or store moves.
struct Piece {
  int64_t first, count;
};

/// Cuts a vector into the widths that OpenCL C has: 7 lanes become 4, 2 and 1.
SmallVector<Piece, 4> piecesOf(Type type);

/// One load or store. `vloadn` promises only the alignment of an element, and NVIDIA's compiler
/// makes n loads of it, so an aligned vector goes through a pointer to its type instead.
struct MemoryAccess {
  std::string load() const;
  std::string store(const std::string &value) const;

  StringRef space;
  std::string element;
  int64_t count;
  std::string address;
  bool isAligned, holdsHalves;
};

} // namespace tenon::opencl
