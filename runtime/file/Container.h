// Finds and checks the parts of a module in its bytes, which may be anything at all.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace tenon::runtime {

/// Views into the file.
struct Container {
  std::string_view manifest;
  std::string_view weights;
  std::map<std::string_view, std::string_view> blobs;
  uint64_t weightChecksum;
  bool isWebAssembly;
};

/// Checks the version, the lengths, and the checksums of everything but the weights. Errors call
/// the file `name`.
Container readContainer(std::string_view file, std::string_view name);

void checkWeights(const Container &container, std::string_view name);

} // namespace tenon::runtime
