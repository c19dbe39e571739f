// What WebAssembly needs beyond the other targets. runtime/web runs the result.
#pragma once

#include <cstdint>

namespace llvm {
class Module;
} // namespace llvm

namespace tenon::wasm {

/// No object lies below this address, so an address less a smaller offset cannot wrap around.
constexpr int64_t lowestAddress = 1 << 20;

/// Moves constant offsets into the offset field of loads and stores. That field does not wrap
/// around as an addition does, so LLVM would keep the addition, which costs the engine a register.
void foldOffsets(llvm::Module &module);

/// Adds `tenon_host`, a `TenonHost` whose launch is an import.
void addHost(llvm::Module &module);

/// Adds `tenon_memory`, a `TenonMemory` whose requests for memory are imports.
void addMemory(llvm::Module &module, bool hasState);

} // namespace tenon::wasm
