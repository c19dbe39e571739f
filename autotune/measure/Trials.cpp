#include "autotune/measure/Trials.h"

#include "autotune/measure/Builder.h"
#include "autotune/measure/Outputs.h"

namespace tenon::autotune {
namespace {

constexpr double trialSeconds = 0.016;

/// A candidate this much slower than the best so far is dropped after a few runs.
constexpr double hopeless = 1.25;

/// The more trials a task has had, the more of its best are there by luck, and the more it matters.
size_t mostFinalists(const Campaign &campaign) {
  return std::clamp<size_t>(campaign.trials / 16, 3, 6);
}

double finalSeconds(const Campaign &campaign, size_t finalists) {
  double length = std::clamp(static_cast<double>(campaign.trials) / 24, 1.0, 4.0);
  return 0.02 * length * static_cast<double>(finalists + 1);
}

/// Candidates of one task that are timed together.
struct Heat {
  Campaign *campaign;
  std::vector<Record> records;
  Request request;
};

Request requestFor(const Campaign &campaign, double seconds) {
  return {.threads = campaign.task.target.threads,
          .coldBytes = campaign.task.coldBytes,
          .seconds = seconds,
          .mostSeconds = 10 * seconds};
}

void judge(const Campaign &campaign, const Timing &baseline, const Timing &timing, Record &record) {
  const Task &task = campaign.task;
  if (auto difference =
          compareKernel(task.kernels.front(), {baseline.outputs, task.excerpt.resultLayout()},
                        {timing.outputs, campaign.space.layoutOf(record.schedule)})) {
    record.status = Status::Wrong;
    record.message = *difference;
    return;
  }
  record.defaultSeconds = baseline.median();
  record.seconds = record.defaultSeconds * Ratio(timing, baseline).median;
}

/// The modules of all heats' candidates in order. A task's first heat also gets it its baseline.
Expected<std::vector<KernelModule>> build(Session &session, ArrayRef<Heat> heats) {
  std::vector<KernelOrder> orders;
  std::vector<Campaign *> newcomers;
  for (const Heat &heat : heats) {
    Campaign &campaign = *heat.campaign;
    for (const Record &record : heat.records)
      orders.push_back({&campaign.task, record.schedule, campaign.space.layoutOf(record.schedule)});
    if (!campaign.baselineModule && !llvm::is_contained(newcomers, &campaign))
      newcomers.push_back(&campaign);
  }
  for (Campaign *campaign : newcomers)
    orders.push_back({&campaign->task, campaign->baseline, campaign->task.excerpt.resultLayout()});

  auto modules = buildKernels(orders, [&] { return session.budget.goOn(); });
  if (!modules)
    return modules;
  for (auto [campaign, module] :
       llvm::zip(newcomers, ArrayRef(*modules).take_back(newcomers.size()))) {
    if (!module.file)
      return fail(Fault::Bug, "the default of {0} does not build: {1}", campaign->task.key,
                  module.refusal);
    if (Error error = buildInputs(campaign->task, session.model.compilation.context)
                          .moveInto(campaign->inputs))
      return error;
    campaign->baselineModule = module.file;
  }
  return modules;
}

/// Fills in each heat's records, and then calls `finished`.
Error runHeats(Session &session, std::vector<Heat> heats, function_ref<Error(Heat &)> finished) {
  Expected<std::vector<KernelModule>> modules = build(session, heats);
  if (!modules)
    return modules.takeError();
  auto failAll = [&](Heat &heat, Status status, StringRef message) {
    for (Record &record : heat.records) {
      record.status = status;
      record.message = message;
    }
    return finished(heat);
  };

  std::vector<Job> jobs;
  std::vector<Heat *> running;
  ArrayRef<KernelModule> rest = *modules;
  for (Heat &heat : heats) {
    const Campaign &campaign = *heat.campaign;
    SmallVector<MemoryFile::Shared> files{campaign.baselineModule};
    std::string refusal;
    for (const KernelModule &module : rest.take_front(heat.records.size())) {
      files.push_back(module.file);
      refusal += module.refusal;
    }
    rest = rest.drop_front(heat.records.size());
    if (llvm::is_contained(files, nullptr)) {
      if (Error error = failAll(heat, Status::Unbuildable, refusal))
        return error;
      continue;
    }
    Expected<Job> job =
        Job::create(campaign.task.target, heat.request, campaign.inputs, files, campaign.seconds);
    if (!job)
      return job.takeError();
    jobs.push_back(std::move(*job));
    running.push_back(&heat);
  }

  return session.run(jobs, [&](size_t number, const Outcome &outcome) {
    Heat &heat = *running[number];
    if (outcome.status != Status::Ok)
      return failAll(heat, outcome.status, outcome.message);
    for (auto [record, timing] : llvm::zip(heat.records, llvm::drop_begin(outcome.timings)))
      judge(*heat.campaign, outcome.timings.front(), timing, record);
    return finished(heat);
  });
}

/// Those that seem to beat the default, unless each has had its final. A change of layout must do
/// better than the best without one.
std::vector<const Record *> finalistsOf(const Campaign &campaign) {
  std::vector<const Record *> finalists;
  size_t keeping = 0;
  for (const Record *record : campaign.ledger.ranking()) {
    if (record->ratio() > 0.985 || keeping == mostFinalists(campaign))
      break;
    if (record->schedule == campaign.baseline || (record->changesLayout && !finalists.empty()))
      continue;
    finalists.push_back(record);
    keeping += !record->changesLayout;
  }
  if (llvm::all_of(finalists, [](const Record *record) { return record->stage == Stage::Final; }))
    finalists.clear();
  return finalists;
}

} // namespace

Error runTrials(Session &session, ArrayRef<Proposal> proposals,
                function_ref<Error(const Record &)> done) {
  std::vector<Heat> heats;
  for (const Proposal &proposal : proposals) {
    Campaign &campaign = *proposal.campaign;
    Heat &heat =
        heats.emplace_back(&campaign, std::vector{campaign.begin(proposal.schedule, Stage::Search)},
                           requestFor(campaign, trialSeconds));
    heat.records.front().predictedSeconds = proposal.predictedSeconds;
    heat.request.giveUpRatio = hopeless * campaign.bestRatio();
  }
  return runHeats(session, std::move(heats), [&](Heat &heat) {
    const Record &record = heat.records.front();
    int64_t &failures = heat.campaign->failuresInARow;
    failures = record.status == Status::Ok ? 0 : failures + 1;
    if (Error error = session.record(record))
      return error;
    return done(record);
  });
}

Error runFinals(Session &session) {
  std::vector<Heat> heats;
  for (Campaign &campaign : session.campaigns) {
    Heat heat{&campaign};
    for (const Record *finalist : finalistsOf(campaign))
      heat.records.push_back(campaign.begin(finalist->schedule, Stage::Final));
    heat.request = requestFor(campaign, finalSeconds(campaign, heat.records.size()));
    if (!heat.records.empty())
      heats.push_back(std::move(heat));
  }
  // Time may run out, so those with the most to gain go first.
  auto gain = [](const Heat &heat) {
    return heat.campaign->totalSeconds() * (1 - heat.campaign->ledger.ranking().front()->ratio());
  };
  llvm::sort(heats, [&](const Heat &a, const Heat &b) { return gain(a) > gain(b); });

  auto finished = [&](Heat &heat) {
    // A crash cannot be pinned on one of several, so it leaves them all as they stood.
    if (heat.records.size() > 1)
      std::erase_if(heat.records, [](const Record &record) {
        return record.status != Status::Ok && record.status != Status::Wrong;
      });
    return session.record(heat.records);
  };
  size_t atOnce = 2 * session.runner.machines();
  for (ArrayRef<Heat> rest = heats; !rest.empty(); rest = rest.slice(std::min(atOnce, rest.size())))
    if (Error error = runHeats(session, rest.take_front(atOnce).vec(), finished))
      return error;
  return Error::success();
}

double secondsForFinals(const Session &session) {
  double seconds = 0;
  for (const Campaign &campaign : session.campaigns)
    if (size_t count = finalistsOf(campaign).size(); count > 0)
      seconds += finalSeconds(campaign, count) +
                 static_cast<double>(count) * (session.trialSeconds + 6 * campaign.seconds);
  return seconds;
}

} // namespace tenon::autotune
