// What the records of one workload, under one set of conditions, say about each of its schedules.
#pragma once

#include "autotune/records/Record.h"

#include <deque>

namespace tenon::autotune {

class History {
public:
  /// What is known of one schedule.
  struct Entry {
    const Record *alone = nullptr;   ///< the most thorough measurement of the kernel by itself
    const Record *inModel = nullptr; ///< the latest decision of a whole-model check
    bool hasFailed = false;
  };

  History() = default;
  History(const History &) = delete;

  /// Keeps a copy, with the optional knobs that an older record lacks filled in for `workload`.
  void add(const Record &record, Workload workload);

  Entry entryOf(const Schedule &schedule) const;

  /// The measurements of the kernel by itself that never failed, the fastest first.
  std::vector<const Record *> ranking() const;

  /// The fastest of those that clearly beat the default and that `accepts`. It may be null.
  const Record *best(function_ref<bool(const Record &)> accepts) const;

  /// What whole-model checks have chosen: those that name their hardware first, then by speed.
  std::vector<const Record *> chosen() const;

private:
  std::vector<const Record *> fastestFirst(const Record *Entry::*kind) const;

  std::deque<Record> records_;
  std::map<std::string, Entry> entries_; ///< by the schedule's text
  double lastShortlistTime_ = 0;         ///< of the latest record of `Stage::Final`
};

} // namespace tenon::autotune
