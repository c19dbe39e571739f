// The runtime's one exception. The C ABI turns it into a status, and it never crosses a module's
// code or a host's callback.
#pragma once

#include "runtime/include/tenon/runtime.h"

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace tenon::runtime {

class Error : public std::runtime_error {
public:
  Error(TenonStatus status, const std::string &message) : runtime_error(message), status(status) {}

  TenonStatus status;
};

inline void append(std::string &text, std::string_view part) { text += part; }
inline void append(std::string &text, std::integral auto part) { text += std::to_string(part); }

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// Joins what `describe` gives for each item.
template <typename Items, typename Describe>
std::string join(const Items &items, std::string_view separator, Describe describe) {
  std::string text;
  std::string_view before;
  for (const auto &item : items) {
    text += before;
    append(text, describe(item));
    before = separator;
  }
  return text;
}

inline std::string quote(std::string_view name) { return concat("'", name, "'"); }

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(TenonStatus status, const Parts &...parts) {
  throw Error(status, concat(parts...));
}

/// Fails with errno's text after `parts`.
template <typename... Parts>
[[noreturn, gnu::cold]] void failWithErrno(TenonStatus status, const Parts &...parts) {
  fail(status, parts..., ": ", std::generic_category().message(errno));
}

/// Describes the exception that is being handled.
inline Error currentError() {
  try {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return {TENON_SYSTEM_ERROR, "out of memory"};
  } catch (const std::exception &error) {
    return {TENON_SYSTEM_ERROR, error.what()};
  }
}

} // namespace tenon::runtime
