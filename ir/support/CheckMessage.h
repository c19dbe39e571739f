// The message of a check at run time, in which {value}, {low} and {high} stand for its numbers.
#pragma once

#include "llvm/ADT/StringExtras.h"

namespace tenon {

/// `text` as part of such a message, with its own braces kept.
inline std::string escapeBraces(llvm::StringRef text) {
  return llvm::join(llvm::split(text, '{'), "{{");
}

} // namespace tenon
