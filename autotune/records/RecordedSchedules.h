// Gives the compiler the best schedule that records hold for each kernel, and tells how that went.
#pragma once

#include "autotune/records/History.h"
#include "compiler/ScheduleSource.h"

namespace tenon::autotune {

struct RecordUse {
  /// Why some kernels used no record, or one that was measured under other conditions.
  struct Remark {
    std::string reason;
    bool applied;
    std::vector<std::string> keys; ///< one for each kernel
  };

  int64_t kernels = 0; ///< that have anything to tune
  int64_t applied = 0;
  int64_t foreignWorkloads = 0; ///< that have records, and are not in the model
  int64_t unknownLines = 0;
  std::vector<Remark> remarks;
};

class RecordedSchedules : public ScheduleSource {
public:
  /// `file` must outlive this.
  explicit RecordedSchedules(const RecordFile &file);

  std::optional<Schedule> find(Workload workload, StringRef key) override;

  /// Of all the kernels asked for so far.
  RecordUse use() const;

private:
  void remark(StringRef key, std::string reason, bool applied);

  llvm::StringMap<std::vector<const Record *>> recordsByKey_;
  std::set<std::string> asked_;
  RecordUse use_;
};

} // namespace tenon::autotune
