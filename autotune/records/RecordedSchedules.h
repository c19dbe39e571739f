// Gives the compiler the best schedule that records hold for each kernel, and tells how that went.
#pragma once

#include "autotune/measure/LocalRunner.h"
#include "autotune/records/History.h"
#include "autotune/records/RecordFile.h"
#include "autotune/records/SiteHistory.h"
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
  /// `file` must outlive this. The records of `ownHardware` are preferred to all others.
  explicit RecordedSchedules(const RecordFile &file, HardwareLookup ownHardware = localHardware);

  std::optional<Schedule> find(Workload workload, StringRef key) override;
  std::optional<int64_t> findValue(const GraphChoice &, StringRef key,
                                   const Target &target) override {
    return historyOfSite(key, target).value();
  }
  bool predates(ArrayRef<Operation *> kernels, const Target &target) override;

  /// From the records whose conditions are nearest to those of `target`.
  SiteHistory historyOfSite(StringRef key, const Target &target);

  /// Of all the kernels asked for so far.
  RecordUse use() const;

private:
  /// The records of one key, for one target.
  struct TaskRecords {
    std::map<Conditions, History> histories;
    Conditions wanted;
    std::string otherPlatform;     ///< how the records that cannot apply differ, if there are any
    bool isHardwareAGuess = false; ///< `wanted` names just one of several that would do
  };

  const TaskRecords &recordsOf(Workload workload, StringRef key);
  const Hardware &ownHardwareOf(const Target &target);
  void remark(StringRef key, std::string reason, bool applied);

  llvm::StringMap<std::vector<const Record *>> recordsByKey_;
  HardwareLookup lookUpHardware_;
  llvm::StringMap<Hardware> ownHardware_;                             ///< by the target's name
  std::map<std::pair<std::string, std::string>, TaskRecords> byTask_; ///< by key and target's name
  std::set<std::string> askedSites_;
  RecordUse use_;
};

} // namespace tenon::autotune
