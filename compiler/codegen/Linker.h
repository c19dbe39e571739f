// Links objects with LLD, in this process. An undefined symbol is an error.
#pragma once

#include "ir/support/Error.h"

namespace tenon {

/// A shared object that needs nothing else.
Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

/// A WebAssembly module that imports its memory, and keeps nothing in the first `unusedBytes` of
/// it. It exports its table, its stack pointer and every visible symbol.
Expected<std::string> linkWebAssembly(llvm::ArrayRef<std::string> objects, int64_t unusedBytes);

} // namespace tenon
