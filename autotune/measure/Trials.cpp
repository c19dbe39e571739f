#include "autotune/measure/Trials.h"

#include "autotune/measure/Batch.h"

namespace tenon::autotune {
namespace {

constexpr double trialSeconds = 0.016;

/// A candidate this much slower than the best so far is dropped after a few runs.
constexpr double giveUpFactor = 1.25;

Batch batchOf(const Proposal &proposal) {
  TaskState &state = *proposal.state;
  Record record = state.newRecord(proposal.schedule, Stage::Search);
  record.predictedSeconds = proposal.predictedSeconds;
  Batch batch(state, {record}, trialSeconds);
  batch.request.giveUpRatio = giveUpFactor * state.bestRatio();
  return batch;
}

} // namespace

Error runTrials(Session &session, ArrayRef<Proposal> proposals,
                function_ref<void(const Record &)> recorded) {
  auto keep = [&](TaskState &state, const Record &record) -> Error {
    state.failuresInARow = record.status == Status::Ok ? 0 : state.failuresInARow + 1;
    if (Error error = session.record(record))
      return error;
    recorded(record);
    return Error::success();
  };

  auto batches = llvm::map_to_vector<0>(proposals, batchOf);
  if (Error error = buildBatches(session, batches))
    return error;

  std::vector<Batch> toConfirm;
  std::vector<double> firstRatios;
  auto afterFirstTiming = [&](Batch &batch) -> Error {
    const Record &record = batch.records.front();
    if (!record.beatsDefault())
      return keep(*batch.state, record);
    firstRatios.push_back(record.ratio());
    toConfirm.emplace_back(batch).request.giveUpRatio = 0;
    return Error::success();
  };
  if (Error error = timeBatches(session, batches, afterFirstTiming))
    return error;

  return timeBatches(session, toConfirm, [&](Batch &batch) {
    Record &record = batch.records.front();
    double firstRatio = firstRatios[&batch - toConfirm.data()];
    record.seconds = std::max(record.seconds, firstRatio * record.defaultSeconds);
    return keep(*batch.state, record);
  });
}

} // namespace tenon::autotune
