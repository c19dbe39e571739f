#include "autotune/search/SearchSpace.h"

namespace tenon::autotune {

template <typename T>
static const T &anyOf(const std::vector<T> &items, Random &random) {
  return items[random() % items.size()];
}

SearchSpace::SearchSpace(const Task &task)
    : task_(task), defaultPreference_(choiceOf(task.kernels.front()).preferences.result) {
  for (const Algorithm *algorithm : algorithmsFor(task.workload())) {
    if (algorithm->name() == plainSchedule().name)
      continue;
    bool isDefault = algorithm->name() == task.defaultSchedule.name;
    Subspace &subspace = subspaces_.emplace_back(
        algorithm, algorithm->knobs(task.workload()),
        isDefault ? task.defaultSchedule : algorithm->defaultSchedule(task.workload()));
    if (!task.hasFixedLayout && candidateOf(subspace.defaultSchedule))
      subspace.layoutKnobs = findLayoutKnobs(subspace);
  }
}

std::vector<std::string> SearchSpace::findLayoutKnobs(const Subspace &subspace) const {
  auto preference = [&](const Schedule &schedule) {
    return subspace.algorithm->preferences(task_.workload(), schedule).result;
  };
  // Each knob is varied with the others at their smallest, where most of its values are legal.
  Schedule least = subspace.defaultSchedule;
  for (const Knob &knob : subspace.knobs) {
    Schedule smaller = least;
    smaller.values[knob.name] = knob.values.front();
    if (candidateOf(smaller))
      least = smaller;
  }
  std::optional<Layout> before = preference(least);
  std::vector<std::string> names;
  for (const Knob &knob : subspace.knobs) {
    auto changes = [&](int64_t value) {
      Schedule varied = least;
      varied.values[knob.name] = value;
      return candidateOf(varied) && preference(varied) != before;
    };
    if (llvm::any_of(ArrayRef(knob.values).drop_front().take_front(3), changes))
      names.push_back(knob.name);
  }
  return names;
}

const SearchSpace::Subspace *SearchSpace::findSubspace(const Schedule &schedule) const {
  auto found = llvm::find_if(subspaces_, [&](const Subspace &subspace) {
    return subspace.algorithm->name() == schedule.name;
  });
  return found == subspaces_.end() ? nullptr : &*found;
}

const SearchSpace::Subspace &SearchSpace::subspaceOf(const Schedule &schedule) const {
  const Subspace *subspace = findSubspace(schedule);
  invariant(subspace != nullptr, "the schedule's algorithm applies to the task");
  return *subspace;
}

std::optional<Candidate> SearchSpace::candidateOf(const Schedule &schedule) const {
  auto algorithm = llvm::expectedToOptional(checkSchedule(task_.workload(), schedule));
  if (!algorithm || !findSubspace(schedule))
    return std::nullopt;
  return Candidate{schedule, *algorithm, (*algorithm)->estimate(task_.workload(), schedule)};
}

bool SearchSpace::isLegalForAllKernels(const Schedule &schedule) const {
  return llvm::none_of(task_.kernels, [&](Operation *kernel) {
    return llvm::errorToBool(checkSchedule({kernel, task_.target}, schedule).takeError());
  });
}

std::vector<Schedule> SearchSpace::defaults() const {
  std::vector<Schedule> schedules;
  for (const Subspace &subspace : subspaces_)
    schedules.push_back(subspace.defaultSchedule);
  return schedules;
}

Schedule SearchSpace::sample(Random &random) const {
  const Subspace &subspace = anyOf(subspaces_, random);
  Schedule schedule{subspace.algorithm->name().str(), {}};
  for (const Knob &knob : subspace.knobs)
    schedule.values[knob.name] = anyOf(knob.values, random);
  return schedule;
}

Schedule SearchSpace::mutate(Schedule schedule, Random &random) const {
  const std::vector<Knob> &knobs = subspaceOf(schedule).knobs;
  // Usually one knob moves, by one step. Sometimes more do, since a register tile can grow along
  // one side only if it shrinks along the other.
  for (bool movesOne = !knobs.empty(); movesOne; movesOne = random() % 5 < 2) {
    const Knob &knob = anyOf(knobs, random);
    int64_t &value = schedule.values[knob.name];
    int64_t place = llvm::lower_bound(knob.values, value) - knob.values.begin();
    place = std::clamp<int64_t>(place + (random() % 2 ? 1 : -1), 0, std::ssize(knob.values) - 1);
    value = random() % 3 == 0 ? anyOf(knob.values, random) : knob.values[place];
  }
  return schedule;
}

Schedule SearchSpace::cross(Schedule schedule, const Schedule &other, Random &random) {
  for (auto &[name, value] : schedule.values)
    if (auto found = other.values.find(name); found != other.values.end() && random() % 2)
      value = found->second;
  return schedule;
}

Schedule SearchSpace::adapt(Schedule schedule) const {
  const Subspace *subspace = findSubspace(schedule);
  if (!subspace)
    return schedule;
  for (const Knob &knob : subspace->knobs) {
    int64_t &value = schedule.values[knob.name];
    auto atLeast = llvm::lower_bound(knob.values, value);
    value = atLeast == knob.values.end() ? knob.values.back() : *atLeast;
  }
  return schedule;
}

const Layout &SearchSpace::layoutOf(const Schedule &schedule) const {
  if (task_.hasFixedLayout)
    return task_.extracted.resultLayout();
  const Subspace &subspace = subspaceOf(schedule);
  std::string key = schedule.name;
  for (const auto &[name, value] : schedule.values)
    if (llvm::is_contained(subspace.layoutKnobs, name))
      key += llvm::formatv(" {0}={1}", name, value);
  auto [entry, isNew] = layouts_.try_emplace(key);
  if (isNew) {
    std::optional<Layout> preference =
        subspace.algorithm->preferences(task_.workload(), schedule).result;
    entry->second = preference && preference != defaultPreference_ ? *preference
                                                                   : task_.extracted.resultLayout();
  }
  return entry->second;
}

} // namespace tenon::autotune
