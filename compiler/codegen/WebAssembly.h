// What WebAssembly needs beyond the other targets. runtime/web runs the result.
#pragma once

#include <cstdint>

namespace llvm {
class Module;
} // namespace llvm

namespace tenon::wasm {

/// No object lies below this address, so an address less a smaller offset cannot wrap around.
constexpr int64_t lowestAddress = 1 << 20;

/// Makes constant offsets part of loads and stores. These do not wrap as an addition does, so LLVM
/// would otherwise leave an addition before each, and the engine a register.
void foldOffsets(llvm::Module &module);

/// Adds `tenon_host`, a `TenonHost` whose launch is an import.
void addHost(llvm::Module &module);

} // namespace tenon::wasm
