// One measurement of one schedule.
#pragma once

#include "autotune/records/Conditions.h"

namespace tenon::autotune {

/// How thoroughly a schedule was measured, in rising order.
enum class Stage {
  Search, ///< briefly, as a trial
  Final,  ///< for longer, beside the other best candidates of its task
  Model,  ///< inside the whole model, for which it was then chosen
};

enum class Status {
  Ok,
  Unbuildable,
  Crashed,
  Hung,
  Wrong,
  Untimed,  ///< it reported no time
  Replaced, ///< it was chosen for the model once, and another has taken its place
};

StringRef nameOf(Stage stage);
StringRef nameOf(Status status);

/// For `Record::time`.
double secondsSince1970();

struct Record {
  std::string key;
  Platform platform;
  Conditions conditions;
  Schedule schedule;
  Stage stage = Stage::Search;
  Status status = Status::Ok;
  std::string message;
  double seconds = 0;
  double defaultSeconds = 0; ///< measured in alternation with `seconds`
  double noise = 0;          ///< how far `ratio` may be off, if that has been worked out
  double predictedSeconds = 0;
  bool changesLayout = false; ///< of the result, so that only the whole model can judge it
  double time = 0;            ///< since 1970
  std::vector<int32_t> features;
  std::optional<int64_t> groupLimit; ///< of the defaults, if the tuner had to step down

  double ratio() const { return seconds / defaultSeconds; }

  /// The ratio that can be relied on. A trial is brief, and the best of many is partly lucky, so it
  /// gets a wider margin than a longer measurement does.
  double pessimisticRatio() const {
    return std::max(ratio() * (stage == Stage::Search ? 1.06 : 1.01), ratio() + noise);
  }

  bool beatsDefault() const { return status == Status::Ok && pessimisticRatio() < 1; }
};

} // namespace tenon::autotune
