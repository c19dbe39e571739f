#include "autotune/model/CostModel.h"

namespace tenon::autotune {
namespace {

/// Training must cost little beside the trials that it steers.
constexpr size_t mostExamples = 1500;
constexpr Booster::Size learntSize{24, 5, 0.25}, priorSize{120, 5, 0.1};

std::string groupOf(StringRef key, const Platform &platform, int64_t threads) {
  return llvm::formatv("{0} {1} {2} {3}", key, platform.device, platform.features, threads);
}

/// Records come from outside, and XGBoost refuses a label that is not finite.
bool teaches(const Record *record) {
  auto isPlausible = [](double seconds) { return seconds > 1e-12 && seconds < 1e12; };
  return record->status == Status::Ok && record->generator == generatorVersion &&
         areCurrent(record->features) && isPlausible(record->seconds) &&
         isPlausible(record->defaultSeconds) && isPlausible(estimatedSeconds(record->features));
}

} // namespace

Expected<CostModel> CostModel::withPrior(const std::string &path) {
  CostModel model;
  if (!path.empty())
    if (Error error = Booster::load(path).moveInto(model.prior_))
      return error;
  return model;
}

Expected<int64_t> CostModel::writePrior(const RecordFile &file, const std::string &path) {
  auto records = llvm::filter_to_vector(llvm::make_pointer_range(file.records()), teaches);
  if (records.empty())
    return badInput("the records hold no trial to learn from");
  Expected<Booster::Examples> examples = CostModel().examplesOf(records);
  if (!examples)
    return examples.takeError();
  Expected<Booster> prior = Booster::train(*examples, priorSize);
  if (!prior)
    return prior.takeError();
  if (Error error = prior->save(path))
    return error;
  return std::ssize(records);
}

Expected<Booster::Examples> CostModel::examplesOf(ArrayRef<const Record *> records) {
  Booster::Examples examples;
  std::map<std::string, std::vector<size_t>> groups;
  for (auto [number, record] : llvm::enumerate(records)) {
    examples.rows.push_back(&record->features);
    groups[groupOf(record->key, record->platform, record->threads)].push_back(number);
  }
  Expected<std::vector<float>> prior = prior_.predict(examples.rows);
  if (!prior)
    return prior.takeError();

  examples.labels.resize(records.size());
  examples.weights.resize(records.size());
  for (const auto &[group, members] : groups) {
    // Ratios to the default are free of the machine's drift, so they are what is learnt.
    double best = HUGE_VAL, typical = 0, sum = 0, weights = 0;
    for (size_t member : members) {
      best = std::min(best, records[member]->ratio());
      typical += std::log(records[member]->defaultSeconds) / static_cast<double>(members.size());
    }
    for (size_t member : members) {
      const Record &record = *records[member];
      // Telling the good from the best matters more than the bad from the worst.
      double weight = std::clamp(best / record.ratio(), 0.1, 1.0);
      double label = std::log(record.ratio()) + typical -
                     std::log(estimatedSeconds(record.features)) - (*prior)[member];
      examples.weights[member] = static_cast<float>(weight);
      examples.labels[member] = static_cast<float>(label);
      sum += examples.weights[member] * examples.labels[member];
      weights += examples.weights[member];
    }
    scales_[group] = sum / weights;
    for (size_t member : members)
      examples.labels[member] -= static_cast<float>(scales_[group]);
  }
  return examples;
}

Error CostModel::train(ArrayRef<const Record *> records) {
  auto useful = llvm::filter_to_vector(records, teaches);
  Expected<Booster::Examples> examples = examplesOf(ArrayRef(useful).take_back(mostExamples));
  if (!examples)
    return examples.takeError();
  return Booster::train(*examples, learntSize).moveInto(learnt_);
}

Expected<std::vector<double>> CostModel::predict(const Task &task,
                                                 ArrayRef<const Features *> rows) const {
  auto scale = scales_.find(groupOf(task.key, Platform::of(task.target), task.target.threads));
  std::vector<double> seconds;
  for (const Features *row : rows)
    seconds.push_back(estimatedSeconds(*row) *
                      std::exp(scale == scales_.end() ? 0 : scale->second));
  for (const Booster *booster : {&prior_, &learnt_}) {
    Expected<std::vector<float>> corrections = booster->predict(rows);
    if (!corrections)
      return corrections.takeError();
    for (auto [time, correction] : llvm::zip(seconds, *corrections))
      time *= std::exp(correction);
  }
  return seconds;
}

} // namespace tenon::autotune
