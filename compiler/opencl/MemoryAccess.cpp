#include "compiler/opencl/MemoryAccess.h"

#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;

namespace tenon::opencl {
namespace {

using Text = std::string;

/// What follows "vload" or "vstore" in the name of the function that converts half floats.
Text halfSuffixOf(const MemoryAccess &access) {
  if (access.count == 1)
    return "_half";
  return (access.isAligned ? "a_half" : "_half") + std::to_string(access.count);
}

bool canDereference(const MemoryAccess &access) { return access.count == 1 || access.isAligned; }

Text dereferenced(const MemoryAccess &access) {
  return formatv("*({0} {1}{2} *)({3})", access.space, access.element,
                 access.count == 1 ? "" : std::to_string(access.count), access.address);
}

Text macroArgumentsOf(const MemoryAccess &access) {
  return formatv("{0}, {1}, {2}, {3}", access.space, access.element, access.count, access.address);
}

} // namespace

StringRef qualifierOf(AddressSpace space) {
  static constexpr llvm::StringLiteral qualifiers[] = {"__private", "__local", "__global"};
  return qualifiers[static_cast<int>(space)];
}

Text Pointer::plus(int64_t bytes) const {
  Text sum = offset;
  if (int64_t total = constant + bytes; total != 0)
    sum += (sum.empty() ? "" : " + ") + std::to_string(total);
  return sum.empty() ? base : formatv("{0} + ({1})", base, sum).str();
}

SmallVector<Piece, 4> piecesOf(Type type) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  SmallVector<Piece, 4> pieces;
  for (int64_t first = 0, width = vector ? vector.getNumElements() : 1; first < width;
       first += pieces.back().count)
    pieces.push_back({first, static_cast<int64_t>(llvm::bit_floor<uint64_t>(width - first))});
  return pieces;
}

Text MemoryAccess::load() const {
  if (holdsHalves)
    return formatv("vload{0}(0, (__global half *)({1}))", halfSuffixOf(*this), address);
  return canDereference(*this) ? dereferenced(*this) : "LOAD(" + macroArgumentsOf(*this) + ")";
}

Text MemoryAccess::store(const Text &value) const {
  if (holdsHalves)
    return formatv("vstore{0}({1}, 0, (__global half *)({2}))", halfSuffixOf(*this), value,
                   address);
  if (canDereference(*this))
    return dereferenced(*this) + " = " + value;
  return "STORE(" + macroArgumentsOf(*this) + ", " + value + ")";
}

} // namespace tenon::opencl
