// The compiler's writer, without LLVM's headers.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tenon::test {

struct ModuleParts {
  std::string code;
  std::string manifest;
  std::map<uint64_t, std::string> weights; ///< by offset
  std::string openCl;
};

void writeModule(int descriptor, const ModuleParts &parts);

} // namespace tenon::test
