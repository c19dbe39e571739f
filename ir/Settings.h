// A name and some named integers: a schedule, as records and manifests hold it.
#pragma once

#include "ir/Ops.h"
#include "ir/support/Error.h"

#include <map>

namespace tenon {

/// Prints as "tiled rows=6 vectors=2", with the keys in order.
struct Settings {
  std::string name;
  std::map<std::string, int64_t, std::less<>> values;

  /// 0 for a key that is absent.
  int64_t operator[](StringRef key) const;

  std::string str() const;
  static Expected<Settings> parse(StringRef text);
  bool operator==(const Settings &) const = default;
};

/// An algorithm's name and the values of its knobs.
using Schedule = Settings;

} // namespace tenon
