#include "autotune/measure/Shortlist.h"

#include "autotune/measure/Batch.h"

namespace tenon::autotune {
namespace {

/// A candidate with a higher ratio to the default is not worth another measurement.
constexpr double highestRatio = 0.985;

// The more trials a task has had, the more of its best are there by luck, and the more time the
// task is worth. So its shortlist is longer, and is timed for longer.

size_t longestShortlist(const TaskState &state) {
  return std::clamp<size_t>(state.trials / 16, 3, 6);
}

double secondsToTime(const TaskState &state, int64_t candidates) {
  return 0.02 * std::clamp(real(state.trials) / 24, 1.0, 4.0) * real(candidates + 1);
}

/// The fastest candidates that keep the layout, after one that changes it if that is fastest of
/// all. Empty if each of them has been on a shortlist before.
std::vector<const Record *> shortlistOf(const TaskState &state) {
  std::vector<const Record *> shortlist;
  size_t keepingLayout = 0;
  for (const Record *record : state.history.ranking()) {
    if (record->ratio() > highestRatio || keepingLayout == longestShortlist(state))
      break;
    if (record->schedule == state.baseline || (record->changesLayout && !shortlist.empty()))
      continue;
    shortlist.push_back(record);
    keepingLayout += record->changesLayout ? 0 : 1;
  }
  if (llvm::all_of(shortlist, [](const Record *record) { return record->stage == Stage::Final; }))
    return {};
  return shortlist;
}

double secondsToGain(const Batch &batch) {
  return batch.state->totalSeconds() * (1 - batch.state->history.ranking().front()->ratio());
}

/// Those with the most to gain come first, since time may run out.
std::vector<Batch> batchesOf(Session &session) {
  std::vector<Batch> batches;
  for (TaskState &state : session.tasks) {
    std::vector<Record> records;
    for (const Record *candidate : shortlistOf(state))
      records.push_back(state.newRecord(candidate->schedule, Stage::Final));
    if (!records.empty())
      batches.emplace_back(state, records, secondsToTime(state, std::ssize(records)));
  }
  llvm::sort(batches, [](auto &a, auto &b) { return secondsToGain(a) > secondsToGain(b); });
  return batches;
}

Error recordBatch(Session &session, Batch &batch) {
  // If a process with several candidates fails, there is no telling which was at fault.
  if (batch.records.size() > 1)
    std::erase_if(batch.records, [](const Record &record) {
      return record.status != Status::Ok && record.status != Status::Wrong;
    });
  return session.record(batch.records);
}

} // namespace

Error timeShortlists(Session &session) {
  std::vector<Batch> batches = batchesOf(session);
  size_t atOnce = 2 * session.runner.machines();
  for (size_t first = 0; first < batches.size() && !session.budget.shouldStop(); first += atOnce) {
    // A copy, so that its modules are freed before the next are built.
    std::vector<Batch> some = ArrayRef(batches).drop_front(first).take_front(atOnce).vec();
    if (Error error = buildBatches(session, some))
      return error;
    if (Error error =
            timeBatches(session, some, [&](Batch &batch) { return recordBatch(session, batch); }))
      return error;
  }
  return Error::success();
}

double secondsForShortlists(const Session &session) {
  double seconds = 0;
  for (const TaskState &state : session.tasks)
    if (int64_t count = std::ssize(shortlistOf(state)); count > 0)
      seconds +=
          secondsToTime(state, count) + real(count) * (session.trialSeconds + 6 * state.seconds);
  return seconds;
}

} // namespace tenon::autotune
