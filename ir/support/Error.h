// The compiler's errors, which its functions return as `Error` or `Expected`. Two things are thrown
// inside it, and become such errors before they leave: the importer's refusal of a model, and a
// broken invariant (Invariant.h).
#pragma once

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace tenon {

using llvm::Error;
using llvm::Expected;

enum class Fault {
  BadInput,        ///< the model, an option or a file
  IllegalSchedule, ///< a schedule that the kernel or the target cannot take
  System,          ///< a full disk, say
  Interrupted,     ///< a callback asked to stop
  Bug,             ///< a fault of Tenon's own
};

class Failure : public llvm::ErrorInfo<Failure> {
public:
  Failure(Fault fault, std::string text) : fault(fault), text(std::move(text)) {}
  void log(llvm::raw_ostream &out) const override { out << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  static inline char ID = 0;
  Fault fault;
  std::string text;
};

/// `format` is as for llvm::formatv.
template <typename... Values>
Error fail(Fault fault, const char *format, Values &&...values) {
  return llvm::make_error<Failure>(fault,
                                   llvm::formatv(format, std::forward<Values>(values)...).str());
}

template <typename... Values>
Error badInput(const char *format, Values &&...values) {
  return fail(Fault::BadInput, format, std::forward<Values>(values)...);
}

} // namespace tenon
