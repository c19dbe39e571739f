// The C ABI: asynchronous runs.
#include "runtime/api/Boundary.h"

using namespace tenon::runtime;

namespace {

/// What a run allocates. The run and its handle share it, since either may end first.
struct Results {
  OwnedOutputs owned;
  std::vector<TenonTensor> tensors;
  StateLock lock; ///< until the run is over
};

} // namespace

struct TenonJob {
  std::shared_ptr<Job> job;
  std::shared_ptr<Results> results; ///< null if the caller gave the outputs
};

/// `submit` fills in a new handle, and is the last thing that can fail.
template <typename Submit>
static TenonStatus startJob(TenonJob **job, bool hasCallback, Submit submit) {
  return guard([&] {
    if (job)
      *job = nullptr;
    auto handle = std::make_unique<TenonJob>();
    submit(*handle);
    if (hasCallback || !job)
      handle->job->hasten();
    if (job)
      *job = handle.release();
  });
}

TenonStatus tenon_run_async(const TenonModule *module, const TenonTensor *inputs, size_t inputCount,
                            const TenonTensor *outputs, size_t outputCount, TenonCallback callback,
                            void *user, TenonJob **job) {
  return startJob(job, callback, [&](TenonJob &handle) {
    Job::Callback report;
    if (callback)
      report = [callback, user](const Error *error) {
        callback(user, error ? error->status : TENON_OK, error ? error->what() : "");
      };
    handle.job =
        Job::submit(required(module, "module").module, listOf(inputs, inputCount, "inputs"),
                    listOf(outputs, outputCount, "outputs"), std::move(report));
  });
}

/// With no `outputs`, the run allocates them. `state` may be null.
static void submit(TenonJob &handle, const std::shared_ptr<Module> &module,
                   std::shared_ptr<State> state, Tensors inputs, Tensors outputs,
                   TenonOutputsCallback callback, void *user) {
  std::shared_ptr<Results> results(new Results{.lock = StateLock(std::move(state))});
  RunOptions options{.state = results->lock.get()};
  if (outputs.empty()) {
    results->owned = ownAll(*module->variants.front());
    results->tensors.resize(results->owned.size());
    options.owned = &results->owned;
    handle.results = results;
  }
  auto report = [callback, user, results](const Error *error) {
    auto &[owned, tensors, lock] = *results;
    lock.release();
    std::ranges::transform(owned, tensors.begin(), [](auto &output) { return output->view(); });
    if (callback && error)
      callback(user, error->status, error->what(), nullptr, 0);
    else if (callback)
      callback(user, TENON_OK, "", tensors.data(), tensors.size());
  };
  handle.job = Job::submit(module, inputs, outputs, std::move(report), options);
}

TenonStatus tenon_run_async_allocating(const TenonModule *module, const TenonTensor *inputs,
                                       size_t inputCount, TenonOutputsCallback callback, void *user,
                                       TenonJob **job) {
  return startJob(job, callback, [&](TenonJob &handle) {
    submit(handle, required(module, "module").module, nullptr, listOf(inputs, inputCount, "inputs"),
           {}, callback, user);
  });
}

TenonStatus tenon_run_async_with_state(const TenonModule *module, TenonState *state,
                                       const TenonTensor *inputs, size_t inputCount,
                                       const TenonTensor *outputs, size_t outputCount,
                                       TenonOutputsCallback callback, void *user, TenonJob **job) {
  return startJob(job, callback, [&](TenonJob &handle) {
    submit(handle, required(module, "module").module, required(state, "state").state,
           listOf(inputs, inputCount, "inputs"), listOf(outputs, outputCount, "outputs"), callback,
           user);
  });
}

TenonStatus tenon_job_outputs(TenonJob *job, TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    if (!required(job, "job").results)
      fail(TENON_BAD_ARGUMENT, "this run was given its outputs, and allocates none");
    const std::vector<TenonTensor> &tensors = job->results->tensors;
    if (listOf(outputs, outputCount, "outputs").size() != tensors.size())
      fail(TENON_BAD_ARGUMENT, "the run has ", tensors.size(), " outputs, but there is room for ",
           outputCount);
    job->job->wait();
    std::ranges::copy(tensors, outputs);
  });
}

TenonStatus tenon_job_wait(TenonJob *job) {
  return guard([&] { required(job, "job").job->wait(); });
}

int32_t tenon_job_wait_for(TenonJob *job, double seconds) {
  // If waiting is impossible, tenon_job_wait returns at once and says why.
  bool over = true;
  guard([&] { over = required(job, "job").job->waitFor(seconds); });
  return over;
}

void tenon_job_cancel(TenonJob *job) {
  if (job)
    job->job->cancel();
}

void tenon_job_free(TenonJob *job) {
  if (job)
    job->job->hasten();
  delete job;
}
