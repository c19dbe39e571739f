// Memory that comes straight from the kernel.
#pragma once

#include <cstddef>
#include <memory>

namespace tenon::runtime {

constexpr size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

class Pages {
public:
  Pages() = default;

  /// Memory of which only a part may be used is not held against the system's limit.
  enum class Use { All, Part };
  /// Working memory, aligned to 64 bytes, between two pages that fault. Large amounts get huge
  /// pages.
  static Pages allocate(size_t bytes, Use use = Use::All);

  enum class Access { Read, Execute };
  /// The first `bytes` of a file, which cannot be written.
  static Pages map(int descriptor, size_t bytes, Access access = Access::Read);

  /// Has the kernel move a mapped file into huge pages, if it can. The file's other readers still
  /// share them, and find them huge already.
  void collapse() const;

  char *data() const { return start; }
  size_t size() const { return bytes; }

private:
  struct Unmap {
    size_t length;
    void operator()(char *address) const;
  };

  std::unique_ptr<char, Unmap> mapping;
  char *start = nullptr;
  size_t bytes = 0;
};

} // namespace tenon::runtime
