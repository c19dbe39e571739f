// Checks of what the compiler relies on. One that fails is a bug in Tenon, and reaches the user as
// an error, not as a crash of their process.
#pragma once

#include "ir/support/Error.h"

#include <optional>
#include <source_location>

namespace tenon {

/// Leaves for the nearest `catchBugs`. MLIR is built without exceptions, so its frames free nothing
/// on the way: drop the IR that was being changed.
[[noreturn]] void reportBug(const llvm::Twine &problem,
                            std::source_location where = std::source_location::current());

/// Runs `step`, and gives a bug that it reports as a `Fault::Bug`. So it does for a misuse that the
/// standard library throws, and a lack of memory is a `Fault::System`.
Error catchBugs(llvm::function_ref<Error()> step);

/// `statement` says in words what `holds` tests.
inline void invariant(bool holds, const char *statement,
                      std::source_location where = std::source_location::current()) {
  if (!holds)
    reportBug(llvm::Twine("expected that ") + statement, where);
}

/// The value, which must be there.
template <typename T>
T unwrap(std::optional<T> value, std::source_location where = std::source_location::current()) {
  if (!value)
    reportBug("a value is missing", where);
  return std::move(*value);
}

template <typename T>
T unwrap(Expected<T> value, std::source_location where = std::source_location::current()) {
  if (!value)
    reportBug(toString(value.takeError()), where);
  return std::move(*value);
}

} // namespace tenon
