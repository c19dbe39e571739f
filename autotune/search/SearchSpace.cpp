#include "autotune/search/SearchSpace.h"

namespace tenon::autotune {

template <typename T>
static const T &anyOf(const std::vector<T> &items, Random &random) {
  return items[random() % items.size()];
}

Space::Space(const Task &task)
    : task_(task), defaultWish_(choiceOf(task.kernels.front()).preferences.result) {
  for (const Algorithm *algorithm : algorithmsFor(task.workload())) {
    if (algorithm->name() == plainSchedule().name)
      continue;
    bool isDefault = algorithm->name() == task.defaultSchedule.name;
    Branch &branch = branches_.emplace_back(
        algorithm, algorithm->knobs(task.workload()),
        isDefault ? task.defaultSchedule : algorithm->defaultSchedule(task.workload()));
    if (!task.hasFixedLayout && admit(branch.standard))
      branch.layoutKnobs = findLayoutKnobs(branch);
  }
}

std::vector<std::string> Space::findLayoutKnobs(const Branch &branch) const {
  auto wish = [&](const Schedule &schedule) {
    return branch.algorithm->preferences(task_.workload(), schedule).result;
  };
  // With the other knobs at their least, each has the most room to move.
  Schedule least = branch.standard;
  for (const Knob &knob : branch.knobs) {
    Schedule smaller = least;
    smaller.values[knob.name] = knob.values.front();
    if (admit(smaller))
      least = smaller;
  }
  std::optional<Layout> before = wish(least);
  std::vector<std::string> names;
  for (const Knob &knob : branch.knobs) {
    auto changes = [&](int64_t value) {
      Schedule varied = least;
      varied.values[knob.name] = value;
      return admit(varied) && wish(varied) != before;
    };
    if (llvm::any_of(ArrayRef(knob.values).drop_front().take_front(3), changes))
      names.push_back(knob.name);
  }
  return names;
}

const Space::Branch *Space::branchOf(const Schedule &schedule) const {
  auto found = llvm::find_if(
      branches_, [&](const Branch &branch) { return branch.algorithm->name() == schedule.name; });
  return found == branches_.end() ? nullptr : &*found;
}

std::optional<Candidate> Space::admit(const Schedule &schedule) const {
  auto algorithm = llvm::expectedToOptional(checkSchedule(task_.workload(), schedule));
  if (!algorithm || !branchOf(schedule))
    return std::nullopt;
  return Candidate{schedule, *algorithm, (*algorithm)->estimate(task_.workload(), schedule)};
}

bool Space::suitsAll(const Schedule &schedule) const {
  return llvm::none_of(task_.kernels, [&](Operation *kernel) {
    return llvm::errorToBool(checkSchedule({kernel, task_.target}, schedule).takeError());
  });
}

std::vector<Schedule> Space::defaults() const {
  std::vector<Schedule> schedules;
  for (const Branch &branch : branches_)
    schedules.push_back(branch.standard);
  return schedules;
}

Schedule Space::sample(Random &random) const {
  const Branch &branch = anyOf(branches_, random);
  Schedule schedule{branch.algorithm->name().str(), {}};
  for (const Knob &knob : branch.knobs)
    schedule.values[knob.name] = anyOf(knob.values, random);
  return schedule;
}

Schedule Space::mutate(Schedule schedule, Random &random) const {
  const std::vector<Knob> &knobs = branchOf(schedule)->knobs;
  // Usually one knob moves, and by one step; but a register tile changes only two at a time.
  for (bool goesOn = !knobs.empty(); goesOn; goesOn = random() % 5 < 2) {
    const Knob &knob = anyOf(knobs, random);
    int64_t &value = schedule.values[knob.name];
    int64_t place = llvm::lower_bound(knob.values, value) - knob.values.begin();
    place = std::clamp<int64_t>(place + (random() % 2 ? 1 : -1), 0, std::ssize(knob.values) - 1);
    value = random() % 3 == 0 ? anyOf(knob.values, random) : knob.values[place];
  }
  return schedule;
}

Schedule Space::cross(Schedule schedule, const Schedule &other, Random &random) {
  for (auto &[name, value] : schedule.values)
    if (other.values.contains(name) && random() % 2)
      value = other[name];
  return schedule;
}

Schedule Space::adopt(Schedule schedule) const {
  if (const Branch *branch = branchOf(schedule))
    for (const Knob &knob : branch->knobs)
      schedule.values[knob.name] =
          *std::min(llvm::lower_bound(knob.values, schedule[knob.name]), knob.values.end() - 1);
  return schedule;
}

const Layout &Space::layoutOf(const Schedule &schedule) const {
  if (task_.hasFixedLayout)
    return task_.excerpt.resultLayout();
  const Branch &branch = *branchOf(schedule);
  std::string key = schedule.name;
  for (const std::string &name : branch.layoutKnobs)
    key += " " + std::to_string(schedule[name]);
  auto [entry, isNew] = layouts_.try_emplace(key);
  if (isNew) {
    std::optional<Layout> wish = branch.algorithm->preferences(task_.workload(), schedule).result;
    entry->second = wish && wish != defaultWish_ ? *wish : task_.excerpt.resultLayout();
  }
  return entry->second;
}

} // namespace tenon::autotune
