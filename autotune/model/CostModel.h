// Predicts a candidate's time, for all tasks at once. It is a product of four factors: the
// algorithm's own estimate, the shipped prior's correction of that, a correction learnt from the
// user's records, and a scale for each task.
#pragma once

#include "autotune/model/Booster.h"
#include "autotune/records/RecordFile.h"

namespace tenon::autotune {

class CostModel {
public:
  /// An empty path means no prior.
  static Expected<CostModel> withPrior(const std::string &path);

  /// Trains a prior on all of `file`, and writes it to `path`. Returns how many trials it saw.
  static Expected<int64_t> writePrior(const RecordFile &file, const std::string &path);

  /// Trains from scratch on the trials among `records`. Of very many, it takes the last.
  Error train(ArrayRef<const Record *> records);

  /// In seconds, for candidates of `task` that are measured under `conditions`.
  Expected<std::vector<double>> predict(const Task &task, const Conditions &conditions,
                                        ArrayRef<const Features *> rows) const;

private:
  /// Records whose times can be compared: by key, device, instruction set and conditions.
  using Group = std::tuple<std::string, std::string, std::string, Conditions>;
  static Group groupOf(const std::string &key, const Platform &platform,
                       const Conditions &conditions) {
    return {key, platform.device, platform.features, conditions};
  }

  /// Fits each group's scale. A label is the logarithm of the factor that the estimate, the prior
  /// and that scale leave unexplained.
  Expected<Booster::Examples> examplesOf(ArrayRef<const Record *> records);

  Booster prior_, learnt_;
  std::map<Group, double> logScales_;
};

} // namespace tenon::autotune
