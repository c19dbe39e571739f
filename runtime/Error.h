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

/// A string or an integer in a message. The templates below only wrap their arguments in
/// these. If each built its own text, their instances would be a tenth of the library.
class TextPart {
public:
  template <std::convertible_to<std::string_view> String>
  explicit TextPart(const String &text) : text(text) {}
  template <std::integral Number>
  explicit TextPart(Number number)
      : number(number), kind(std::is_signed_v<Number> ? Signed : Unsigned) {}

  [[gnu::noinline]] static std::string join(std::initializer_list<TextPart> parts) {
    std::string joined;
    for (const TextPart &part : parts)
      joined += part.kind == Text     ? part.text
                : part.kind == Signed ? std::to_string(static_cast<int64_t>(part.number))
                                      : std::to_string(part.number);
    return joined;
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void fail(TenonStatus status,
                                                          std::initializer_list<TextPart> parts) {
    throw Error(status, join(parts));
  }

private:
  union {
    std::string_view text;
    uint64_t number;
  };
  enum : char { Text, Signed, Unsigned } kind = Text;
};

/// Joins strings and integers.
template <typename... Parts>
[[gnu::always_inline]] inline std::string concat(const Parts &...parts) {
  return TextPart::join({TextPart(parts)...});
}

/// Joins what `describe` gives for each item.
template <typename Items, typename Describe>
std::string join(const Items &items, std::string_view separator, Describe describe) {
  std::string text;
  std::string_view before;
  for (const auto &item : items) {
    text += concat(before, describe(item));
    before = separator;
  }
  return text;
}

[[gnu::noinline]] inline std::string quote(std::string_view name) { return concat("'", name, "'"); }

template <typename... Parts>
[[noreturn, gnu::always_inline]] inline void fail(TenonStatus status, const Parts &...parts) {
  TextPart::fail(status, {TextPart(parts)...});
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
