// An algorithm's name and the values of its knobs, as records and manifests hold them.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"

#include <map>

namespace tenon {

/// Prints as "tiled rows=6 vectors=2", with the knobs in order.
struct Schedule {
  std::string name;
  std::map<std::string, int64_t, std::less<>> values;

  std::string str() const;
  static Expected<Schedule> parse(StringRef text);
  bool operator==(const Schedule &) const = default;
};

} // namespace tenon
