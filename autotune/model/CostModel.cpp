#include "autotune/model/CostModel.h"

namespace tenon::autotune {
namespace {

/// Training must cost little beside the trials that it steers.
constexpr size_t mostExamples = 1500;
constexpr Booster::Size learntSize{24, 5, 0.25}, priorSize{120, 5, 0.1};

/// Whether to train on `record`. A file may hold any number, and XGBoost refuses a label that is
/// not finite.
bool isUsable(const Record *record) {
  auto isPlausible = [](double seconds) { return seconds > 1e-12 && seconds < 1e12; };
  return record->status == Status::Ok && record->conditions.generator == generatorVersion &&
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
  auto records = llvm::filter_to_vector(llvm::make_pointer_range(file.records()), isUsable);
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
  std::map<Group, std::vector<size_t>> groups;
  for (auto [number, record] : llvm::enumerate(records)) {
    examples.rows.push_back(&record->features);
    groups[groupOf(record->key, record->platform, record->conditions)].push_back(number);
  }
  Expected<std::vector<float>> prior = prior_.predict(examples.rows);
  if (!prior)
    return prior.takeError();

  examples.labels.resize(records.size());
  examples.weights.resize(records.size());
  for (const auto &[group, members] : groups) {
    // A machine's speed drifts, and a ratio to the default does not. So a record's time is taken to
    // be its ratio, times the default's typical time.
    double best = HUGE_VAL, logTypical = 0, sum = 0, weights = 0;
    for (size_t member : members) {
      best = std::min(best, records[member]->ratio());
      logTypical += std::log(records[member]->defaultSeconds) / static_cast<double>(members.size());
    }
    for (size_t member : members) {
      const Record &record = *records[member];
      // Fast candidates weigh more, since it is among them that the search has to choose.
      double weight = std::clamp(best / record.ratio(), 0.1, 1.0);
      double label = std::log(record.ratio()) + logTypical -
                     std::log(estimatedSeconds(record.features)) - (*prior)[member];
      examples.weights[member] = static_cast<float>(weight);
      examples.labels[member] = static_cast<float>(label);
      sum += examples.weights[member] * examples.labels[member];
      weights += examples.weights[member];
    }
    logScales_[group] = sum / weights;
    for (size_t member : members)
      examples.labels[member] -= static_cast<float>(logScales_[group]);
  }
  return examples;
}

Error CostModel::train(ArrayRef<const Record *> records) {
  auto useful = llvm::filter_to_vector(records, isUsable);
  Expected<Booster::Examples> examples = examplesOf(ArrayRef(useful).take_back(mostExamples));
  if (!examples)
    return examples.takeError();
  return Booster::train(*examples, learntSize).moveInto(learnt_);
}

Expected<std::vector<double>> CostModel::predict(const Task &task, const Conditions &conditions,
                                                 ArrayRef<const Features *> rows) const {
  auto scale = logScales_.find(groupOf(task.key, Platform::of(task.target), conditions));
  std::vector<double> seconds;
  for (const Features *row : rows)
    seconds.push_back(estimatedSeconds(*row) *
                      std::exp(scale == logScales_.end() ? 0 : scale->second));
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
