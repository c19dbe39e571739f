// Links objects with LLD, in this process.
#pragma once

#include "ir/Error.h"

namespace tenon {

/// A shared object that needs nothing else: an undefined symbol is an error.
Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace tenon
