// Asynchronous runs. The thread that ends a run takes the GIL only if it has something to do in
// Python: callbacks to call, or the arrays of a dropped future to release.
#include "python/native/runtime/Call.h"

#include <condition_variable>

namespace tenon::python {

using namespace runtime;

namespace {

/// Keeps the interpreter alive until the runs that use its arrays are over.
class RunsInFlight {
public:
  static RunsInFlight &get() {
    static auto &instances = *new PerProcess<RunsInFlight>;
    return instances.get();
  }

  /// Returns false if the interpreter is exiting, when a run must end before its caller goes on.
  bool add() {
    std::lock_guard lock(mutex);
    ++count;
    return !exiting;
  }

  void remove() {
    std::lock_guard lock(mutex);
    if (--count == 0 && exiting)
      drained.notify_all();
  }

  void drain() {
    std::unique_lock lock(mutex);
    exiting = true;
    drained.wait(lock, [this] { return count == 0; });
  }

private:
  std::mutex mutex;
  std::condition_variable drained;
  size_t count = 0;
  bool exiting = false;
};

/// All but complete() needs the GIL.
class Submission : public std::enable_shared_from_this<Submission> {
public:
  /// A mistake in the arguments is kept for outputs(), like any other error.
  void start(LoadedModule &loaded, py::handle inputs, py::handle out, py::handle keep) {
    try {
      call.emplace(loaded, inputs, out, keep);
    } catch (const Error &mistake) {
      error = mistake;
      state = State::Over;
      return;
    }
    bool mayOutlast = RunsInFlight::get().add();
    try {
      job = Job::submit(call->module(), call->inputs(), call->outputs(),
                        [this](const Error *failure) { complete(failure); });
    } catch (...) {
      RunsInFlight::get().remove();
      throw;
    }
    if (!mayOutlast)
      wait(py::none());
  }

  bool wait(py::handle timeout) {
    if (state == State::Over)
      return true;
    Clock clock;
    double left = timeout.is_none()
                      ? INFINITY
                      : double(py::float_(py::reinterpret_borrow<py::object>(timeout)));
    double deadline = toSeconds(clock.now()) + left;
    // The end of the run is signalled. The slices only give Ctrl-C a chance.
    for (; state != State::Over && left > 0; left = deadline - toSeconds(clock.now())) {
      withoutGil([&] {
        if (std::isinf(left))
          job->help();
        job->waitFor(std::min(left, 0.25));
      });
      if (PyErr_CheckSignals() != 0)
        throw py::error_already_set();
    }
    return state == State::Over;
  }

  py::object outputs() {
    wait(py::none());
    if (error)
      throw *error;
    return call->finish();
  }

  void notify(py::object callback) {
    if (watch())
      callbacks.push_back(std::move(callback));
    else
      callback();
  }

  /// Makes the run hold on to this until it is over. Returns false if it already is.
  bool watch() {
    State seen = State::Running;
    if (state.compare_exchange_strong(seen, State::Watched))
      self = shared_from_this();
    return seen != State::Over;
  }

private:
  enum class State { Running, Watched, Over };

  void complete(const Error *failure) {
    if (failure)
      error = *failure;
    // Unless it is watched, this object may be gone after the exchange.
    if (state.exchange(State::Over) == State::Watched) {
      py::gil_scoped_acquire gil;
      std::shared_ptr<Submission> last = std::move(self);
      for (const py::object &callback : std::exchange(callbacks, {}))
        if (PyObject *result = PyObject_CallNoArgs(callback.ptr()))
          Py_DECREF(result);
        else
          PyErr_WriteUnraisable(callback.ptr());
    }
    RunsInFlight::get().remove();
  }

  std::optional<Call> call;
  std::shared_ptr<Job> job;
  std::optional<Error> error;
  std::atomic<State> state = State::Running;
  std::vector<py::object> callbacks;
  std::shared_ptr<Submission> self;
};

/// What Python holds. Dropping it neither waits for the run nor cancels it.
struct JobHandle {
  std::shared_ptr<Submission> submission;

  explicit JobHandle(std::shared_ptr<Submission> submission) : submission(std::move(submission)) {}
  JobHandle(JobHandle &&) = default;
  ~JobHandle() {
    if (submission)
      submission->watch();
  }
};

JobHandle submit(py::handle self, py::handle inputs, py::handle out, py::handle keep) {
  auto submission = std::make_shared<Submission>();
  submission->start(LoadedModule::of(self), inputs, out, keep);
  return JobHandle(std::move(submission));
}

} // namespace

void bindJobs(py::module_ &extension, py::handle moduleType) {
  py::class_<JobHandle>(extension, "Job", py::module_local())
      .def(
          "wait", [](JobHandle &job, py::handle timeout) { return job.submission->wait(timeout); },
          py::arg("timeout") = py::none())
      .def("outputs", [](JobHandle &job) { return job.submission->outputs(); })
      .def("notify", [](JobHandle &job, py::object callback) {
        job.submission->notify(std::move(callback));
      });
  addMethod(moduleType, "_submit", submit, py::arg("inputs"), py::arg("out") = py::none(),
            py::arg("keep") = py::none());
  py::module_::import("atexit").attr("register")(
      py::cpp_function([] { withoutGil([] { RunsInFlight::get().drain(); }); }));
}

} // namespace tenon::python
