// Files, by descriptor.
#pragma once

#include <string>
#include <string_view>
#include <unistd.h>
#include <utility>

namespace tenon::runtime {

/// Owns a file descriptor, or -1.
class Descriptor {
public:
  explicit Descriptor(int number = -1) : number(number) {}
  Descriptor(Descriptor &&other) noexcept : number(std::exchange(other.number, -1)) {}
  Descriptor &operator=(Descriptor other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~Descriptor() {
    if (number >= 0)
      close(number);
  }

  /// An empty file that lives in memory.
  static Descriptor inMemory();
  static Descriptor duplicate(int number);

  int get() const { return number; }
  explicit operator bool() const { return number >= 0; }

  /// Writes all of `bytes`. An error says that `name` could not be written.
  void write(std::string_view bytes, size_t offset, std::string_view name) const;

private:
  int number;
};

/// Everything in a file, or nothing if it cannot be read.
std::string readFile(const std::string &path);

/// Puts `bytes` at `path` in one step, so that a failure or a kill leaves the old file whole.
void replaceFile(const std::string &path, std::string_view bytes);

} // namespace tenon::runtime
