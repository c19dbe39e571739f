// Asynchronous runs. A module's jobs execute in order on one thread, which sleeps between them.
//
// Handing a run to another thread and back costs two wake-ups and a cold cache. So a thread that
// waits for the job at the head of the queue runs it itself. A program that waits once will
// probably wait again, and waking the queue's thread for nothing costs ten microseconds. So after
// a waiter has run a job, the queue's thread sleeps with a short timeout, its *nap*. Submitting a
// single job does not wake it, until it is clear that the submitter will not run the job itself:
// see Job::hasten.
#pragma once

#include "runtime/Error.h"
#include "runtime/RunOptions.h"
#include "runtime/timing/Timer.h"

#include <functional>
#include <optional>
#include <thread>

namespace tenon::runtime {

class Job;
class Module;

class JobQueue {
public:
  JobQueue();
  /// There is no job left by then, because each keeps its module alive.
  ~JobQueue();

private:
  friend Job;
  struct State;

  std::shared_ptr<State> state;
  std::thread thread;
};

class Job {
public:
  /// Gets the run's error, or null. It must not throw.
  using Callback = std::function<void(const Error *)>;

  /// The tensors' elements must stay valid until `callback`, which may be empty, is called.
  static std::shared_ptr<Job> submit(std::shared_ptr<Module> module, Tensors inputs,
                                     Tensors outputs, Callback callback,
                                     const RunOptions &options = {});

  /// Ends the queue's nap, if the run is waiting for that.
  void hasten();
  /// Does the run on this thread, if it is next and has not begun.
  void help(StopRequest stop = {});
  /// Ends the run before it begins, or in its next turn of a loop.
  void cancel() { cancelled = true; }
  /// Returns whether the run is over, and its callback has returned, within `seconds`.
  bool waitFor(double seconds);
  /// Helps or waits, then throws the run's error if it had one.
  void wait();

private:
  friend JobQueue;

  void copyTensors(Tensors inputs, Tensors outputs);
  void execute() noexcept;
  void checkSameProcess() const;

  std::shared_ptr<Module> module;
  std::shared_ptr<JobQueue::State> queue;
  std::vector<TenonTensor> tensors; ///< inputs, then outputs
  std::vector<int64_t> extents;
  size_t inputCount = 0;
  Timers::Ticket ticket;
  RunOptions options;
  CancelFlag cancelled = false;
  Callback callback;
  std::optional<Error> error;
  std::atomic<bool> over = false;
};

} // namespace tenon::runtime
