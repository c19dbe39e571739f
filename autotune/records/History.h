// What the records of one workload, for one machine, say about each of its schedules.
#pragma once

#include "autotune/records/Records.h"

namespace tenon::autotune {

struct Standing {
  const Record *alone = nullptr;   ///< the most thorough measurement of the kernel by itself
  const Record *inModel = nullptr; ///< the latest verdict of a whole-model check
  bool hasFailed = false;
};

class Ledger {
public:
  using Filter = function_ref<bool(const Record &)>;

  /// `record` must outlive the ledger.
  void add(const Record &record);

  /// Null if nothing is known of `schedule`.
  const Standing *find(const Schedule &schedule) const;

  /// The measurements of the kernel by itself that never failed, the fastest first.
  std::vector<const Record *> ranking() const;

  /// The fastest of those that beat the default by more than their noise, and that `admits`.
  const Record *winner(Filter admits) const;

  /// What whole-model checks have chosen, the fastest first.
  std::vector<const Record *> chosen() const;

private:
  std::map<std::string, Standing> standings_;
  double lastFinal_ = 0; ///< its time
};

} // namespace tenon::autotune
