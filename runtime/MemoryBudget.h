// Refuses sizes that would not fit in memory, before anything touches them.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace tenon::runtime {

/// Counts what one run is about to use for the first time.
class MemoryBudget {
public:
  /// Fails if `bytes` more do not fit. The error names `output`, unless that is empty.
  void claim(size_t bytes, std::string_view output = {}) {
    if (__builtin_add_overflow(claimed, bytes, &claimed))
      claimed = -1;
    if (claimed > unchecked) [[unlikely]]
      check(output);
  }

private:
  /// Asking the system takes about as long as touching a few pages.
  static constexpr size_t unchecked = 32 << 20;

  void check(std::string_view output);

  size_t claimed = 0;
  std::optional<size_t> available; ///< before the run had touched much
};

} // namespace tenon::runtime
