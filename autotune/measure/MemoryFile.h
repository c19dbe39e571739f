// A file with no name, which is how modules and tensors reach the runner. It vanishes even if
// the tuner is killed.
#pragma once

#include "ir/support/Error.h"

#include <memory>

namespace tenon::autotune {

class MemoryFile {
public:
  using Shared = std::shared_ptr<const MemoryFile>;

  static Expected<Shared> create(llvm::StringRef bytes = "");

  explicit MemoryFile(int descriptor) : descriptor(descriptor) {}
  MemoryFile(const MemoryFile &) = delete;
  ~MemoryFile();

  Expected<std::string> read() const;

  const int descriptor;
};

} // namespace tenon::autotune
