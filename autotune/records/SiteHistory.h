// What the records say about one choice of the graph (passes/GraphChoice.h), at one site. Such a
// record is like a kernel's, and its schedule is the choice's name and value: "tile_rows value=14".
#pragma once

#include "autotune/records/Record.h"

namespace tenon::autotune {

Schedule scheduleOfValue(StringRef name, int64_t value);

struct SiteHistory {
  /// `record` must outlive this.
  void add(const Record &record);

  /// What the whole model was faster with, if anything.
  std::optional<int64_t> value() const;

  std::map<int64_t, const Record *> trials; ///< the latest of each value
  const Record *decision = nullptr;         ///< the latest of a whole-model check, for or against
};

} // namespace tenon::autotune
