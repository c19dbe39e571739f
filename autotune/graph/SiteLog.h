// What has been tried at the sites of one graph, under today's conditions, and what to try next.
#pragma once

#include "autotune/graph/ShapedModel.h"
#include "autotune/records/RecordFile.h"
#include "autotune/records/SiteHistory.h"

namespace tenon::autotune {

struct Change {
  const Site *site;
  int64_t value;
};

/// No two of the sites share a node, so one run of the model times them all.
using Changes = std::vector<Change>;

class SiteLog {
public:
  SiteLog(const RecordFile &file, const Target &target, const Hardware &hardware,
          const CompileOptions &options)
      : file_(file), pins_(options.pinnedSchedules), platform_(Platform::of(target)),
        conditions_(Conditions::of(target, hardware)) {}

  SiteHistory historyOf(StringRef key) const;

  /// The next round. The sites that have been tried least come first, and of those the costliest;
  /// each takes the untried value that is nearest to its own. `shareOf` is of the model's time.
  Changes untried(ArrayRef<Site> sites, function_ref<double(const Site &)> shareOf) const;

  /// The values that were clearly faster at their own sites, those that saved most first.
  Changes promising(ArrayRef<Site> sites) const;

  /// One for each change, without times.
  std::vector<Record> newRecords(const Changes &changes, Stage stage, Status status = Status::Ok,
                                 StringRef message = "") const;

  const Hardware &hardware() const { return conditions_.hardware; }

private:
  /// Whether no whole-model check has decided it yet, and none of its nodes is pinned.
  bool isOpen(const Site &site) const;

  const RecordFile &file_;
  const std::map<std::string, std::string> &pins_;
  Platform platform_;
  Conditions conditions_;
};

} // namespace tenon::autotune
