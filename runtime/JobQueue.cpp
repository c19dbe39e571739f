#include "runtime/JobQueue.h"

#include "runtime/Context.h"
#include "runtime/Failures.h"

#include <algorithm>
#include <condition_variable>
#include <deque>

namespace tenon::runtime {

static constexpr std::chrono::milliseconds nap(2);

struct JobQueue::State {
  bool canStart() const { return !jobs.empty() && runner == std::thread::id(); }

  /// Unlocks while the job runs.
  void runNext(std::unique_lock<std::mutex> &lock) {
    std::shared_ptr<Job> job = std::move(jobs.front());
    jobs.pop_front();
    runner = std::this_thread::get_id();
    lock.unlock();
    job->execute();
    lock.lock();
    runner = {};
    job->over.store(true, std::memory_order_release);
    finished.notify_all();
  }

  void serve() {
    pthread_setname_np(pthread_self(), "tenon-async");
    // A batch thread gets its full share of the CPU, but never takes the core of whoever woke it.
    sched_param parameters{};
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &parameters);

    std::unique_lock lock(mutex);
    while (!stopping) {
      napping = std::exchange(helped, false) && !canStart();
      if (canStart())
        runNext(lock);
      else if (napping)
        submitted.wait_for(lock, nap);
      else
        submitted.wait(lock);
    }
  }

  const uint32_t forks = forkCount();
  std::mutex mutex;
  std::condition_variable submitted, finished;
  std::deque<std::shared_ptr<Job>> jobs;
  std::thread::id runner; ///< who is executing a job, if anyone
  bool helped = false;    ///< a waiter has taken a job since the queue's thread last woke
  bool napping = false;
  bool stopping = false;
};

JobQueue::JobQueue() : state(std::make_shared<State>()), thread(&State::serve, state) {}

JobQueue::~JobQueue() {
  {
    std::lock_guard lock(state->mutex);
    state->stopping = true;
  }
  state->submitted.notify_one();
  // The last job may have held the last reference to the module.
  if (thread.get_id() == std::this_thread::get_id())
    thread.detach();
  else
    thread.join();
}

std::shared_ptr<Job> Job::submit(std::shared_ptr<Module> module, Tensors inputs, Tensors outputs,
                                 Callback callback, const RunOptions &options) {
  auto job = std::make_shared<Job>();
  job->copyTensors(inputs, outputs);
  job->options = options;
  job->options.cancel = &job->cancelled;
  job->callback = std::move(callback);
  job->ticket = module->timers.ticket();
  job->queue = module->queue().state;
  job->module = std::move(module);
  JobQueue::State &queue = *job->queue;
  std::unique_lock lock(queue.mutex);
  queue.jobs.push_back(job);
  bool wake = queue.canStart() && (!queue.napping || queue.jobs.size() > 1);
  lock.unlock();
  if (wake)
    queue.submitted.notify_one();
  return job;
}

void Job::copyTensors(Tensors inputs, Tensors outputs) {
  inputCount = inputs.size();
  tensors.reserve(inputs.size() + outputs.size());
  tensors.assign(inputs.begin(), inputs.end());
  tensors.insert(tensors.end(), outputs.begin(), outputs.end());
  // A malformed shape is left for the run to report.
  auto hasExtents = [](const TenonTensor &tensor) { return tensor.rank > 0 && tensor.shape; };
  for (const TenonTensor &tensor : tensors)
    if (hasExtents(tensor))
      extents.insert(extents.end(), tensor.shape, tensor.shape + tensor.rank);
  const int64_t *next = extents.data();
  for (TenonTensor &tensor : tensors)
    if (hasExtents(tensor))
      tensor.shape = std::exchange(next, next + tensor.rank);
}

void Job::execute() noexcept {
  try {
    if (cancelled)
      failAsCancelled();
    Module::Lease context(*module);
    context->run(Tensors(tensors).first(inputCount), Tensors(tensors).subspan(inputCount), ticket,
                 options);
  } catch (...) {
    error = currentError();
  }
  if (callback)
    std::exchange(callback, nullptr)(error ? &*error : nullptr);
  module.reset();
}

void Job::checkSameProcess() const {
  if (queue->forks != forkCount())
    fail(TENON_BAD_ARGUMENT, "this run was submitted before a fork, and ends only in the parent");
}

void Job::hasten() {
  if (over.load(std::memory_order_acquire) || queue->forks != forkCount())
    return;
  std::lock_guard lock(queue->mutex);
  if (queue->napping && queue->canStart())
    queue->submitted.notify_one();
}

void Job::help(StopRequest stop) {
  if (over.load(std::memory_order_acquire))
    return;
  checkSameProcess();
  std::unique_lock lock(queue->mutex);
  if (!queue->canStart() || queue->jobs.front().get() != this)
    return;
  options.stop = stop;
  queue->helped = true;
  queue->runNext(lock);
  if (queue->canStart())
    queue->submitted.notify_one();
}

bool Job::waitFor(double seconds) {
  auto isOver = [this] { return over.load(std::memory_order_acquire); };
  hasten();
  if (isOver() || !(seconds > 0))
    return isOver();
  checkSameProcess();
  std::unique_lock lock(queue->mutex);
  if (queue->runner == std::this_thread::get_id())
    fail(TENON_BAD_ARGUMENT, "a run's callback cannot wait for a run of the same module");
  constexpr double century = 3e9; // longer would overflow the clock's count
  return queue->finished.wait_for(lock, std::chrono::duration<double>(std::min(seconds, century)),
                                  isOver);
}

void Job::wait() {
  help();
  waitFor(std::numeric_limits<double>::infinity());
  if (error)
    throw *error;
}

} // namespace tenon::runtime
