// Writes a module: linked code, with its manifest and weights added as sections that are not
// loaded. Weights never pass through the linker. docs/formats.md has the layout.
#pragma once

#include "ir/support/Error.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace tenon {

struct WeightSpan {
  uint64_t offset; ///< within the weights
  llvm::ArrayRef<char> bytes;
};

/// Something else that a device needs, such as OpenCL source.
struct NamedBlob {
  llvm::StringRef name;
  llvm::StringRef bytes;
};

/// `descriptor` is an empty file that can seek. `linked` is a 64-bit little-endian ELF file, a
/// WebAssembly module, or empty for a module with no code for the CPU. `weights` ascend without
/// overlap, and the gaps between them read as zero. The same arguments give the same bytes.
Error writeModuleFile(int descriptor, llvm::ArrayRef<char> linked, llvm::StringRef manifestJson,
                      llvm::ArrayRef<WeightSpan> weights, llvm::ArrayRef<NamedBlob> blobs = {});

} // namespace tenon
