// Predicts a candidate's time, for all tasks at once. It is a product of four factors: the
// algorithm's own estimate, the shipped prior's correction of that, a correction learnt from the
// user's records, and a scale for each task.
#pragma once

#include "autotune/model/Booster.h"
#include "autotune/records/Records.h"

namespace tenon::autotune {

class CostModel {
public:
  /// An empty path means no prior.
  static Expected<CostModel> withPrior(const std::string &path);

  /// Trains a prior on all of `file`, and writes it to `path`. Returns how many trials it saw.
  static Expected<int64_t> writePrior(const RecordFile &file, const std::string &path);

  /// Learns anew from the trials among `records`. Of very many, it takes the last.
  Error train(ArrayRef<const Record *> records);

  /// In seconds.
  Expected<std::vector<double>> predict(const Task &task, ArrayRef<const Features *> rows) const;

private:
  /// Labels them with what the estimate, the prior and the tasks' scales leave unexplained.
  Expected<Booster::Examples> examplesOf(ArrayRef<const Record *> records);

  Booster prior_, learnt_;
  std::map<std::string, double> scales_; ///< logarithms
};

} // namespace tenon::autotune
