// Asynchronous runs. The thread that ends a run takes the GIL only if it has something to do in
// Python: callbacks to call, or the arrays of a dropped future to release.
#include "python/native/runtime/Call.h"

#include <cmath>
#include <condition_variable>

namespace tenon::python {

using namespace runtime;

namespace {

/// A wait ends as soon as its run does. It is cut into slices, of these seconds, to answer Ctrl-C.
constexpr double signalSlice = 0.25;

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

  /// Waits for all. After Ctrl-C, those that have loops are told to stop.
  void drain() {
    std::unique_lock lock(mutex);
    exiting = true;
    while (!drained.wait_for(lock, std::chrono::duration<double>(signalSlice),
                             [this] { return count == 0; })) {
      lock.unlock();
      interrupted = interrupted || checkSignals(nullptr);
      lock.lock();
    }
  }

  StopRequest stopRequest() {
    return {[](void *self) -> int32_t { return static_cast<RunsInFlight *>(self)->interrupted; },
            this};
  }

private:
  std::mutex mutex;
  std::condition_variable drained;
  size_t count = 0;
  bool exiting = false;
  std::atomic<bool> interrupted = false;
};

/// One asynchronous run. Every method but complete() needs the GIL.
class Submission : public std::enable_shared_from_this<Submission> {
public:
  /// A mistake in the arguments is kept for outputs(), like any other error.
  void start(LoadedModule &loaded, const RunArguments &arguments) {
    try {
      call.emplace(loaded, arguments);
    } catch (const Error &mistake) {
      error = mistake;
      return;
    }
    RunOptions options = call->options();
    options.stop = RunsInFlight::get().stopRequest();
    bool mayOutlast = RunsInFlight::get().add();
    try {
      state = State::Running;
      job = Job::submit(
          call->module(), call->inputs(), call->outputs(),
          [this](const Error *failure) { complete(failure); }, options);
    } catch (...) {
      state = State::Over;
      call->releaseState();
      RunsInFlight::get().remove();
      throw;
    }
    if (!mayOutlast)
      wait(INFINITY);
  }

  /// Returns whether the run is over within `seconds`.
  bool wait(double seconds) {
    if (state != State::Over && seconds == INFINITY)
      withoutGil([&] { job->help({checkSignals}); });
    if (PyErr_Occurred())
      throw py::error_already_set();
    for (; state != State::Over; seconds -= signalSlice) {
      withoutGil([&] { job->waitFor(std::min(seconds, signalSlice)); });
      if (PyErr_CheckSignals() != 0) {
        abandon();
        throw py::error_already_set();
      }
      if (!(seconds > signalSlice))
        break;
    }
    return state == State::Over;
  }

  /// Returns false if the run was over already.
  bool cancel() {
    if (state == State::Over)
      return false;
    job->cancel();
    job->hasten();
    return true;
  }

  /// For when its waiter is interrupted. A run that may never end would keep Python from exiting.
  void abandon() {
    if (call && call->mayNeverEnd())
      cancel();
  }

  bool wasCancelled() const {
    return state == State::Over && error && error->status == TENON_STOPPED;
  }

  /// The run must be over.
  py::object outputs() {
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

  /// Keeps this object alive until the run is over. Returns false if the run is over already.
  bool watch() {
    State seen = State::Running;
    if (state.compare_exchange_strong(seen, State::Watched)) {
      self = shared_from_this();
      job->hasten();
    }
    return seen != State::Over;
  }

private:
  enum class State { Running, Watched, Over };

  void complete(const Error *failure) {
    if (failure)
      error = *failure;
    call->releaseState();
    // Unless it is watched, this object may be gone after the exchange.
    if (state.exchange(State::Over) == State::Watched) {
      py::gil_scoped_acquire gil;
      py::error_scope interruption; // of the waiter that did this run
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
  std::atomic<State> state = State::Over;
  std::vector<py::object> callbacks;
  std::shared_ptr<Submission> self;
};

/// The base of tenon.future.Future. Like the module's type it avoids pybind11, whose dispatch is
/// cold after a large run, and then adds several microseconds.
struct JobObject {
  PyObject_HEAD std::shared_ptr<Submission> submission;
};

PyTypeObject *jobType;

Submission &submissionOf(py::handle self) {
  if (!PyObject_TypeCheck(self.ptr(), jobType))
    throw py::type_error("expected a future");
  return *reinterpret_cast<JobObject *>(self.ptr())->submission;
}

/// Neither waits for the run nor cancels it.
void deallocate(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  auto &submission = reinterpret_cast<JobObject *>(self)->submission;
  submission->watch();
  std::destroy_at(&submission);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject *result(PyObject *self, PyObject *arguments, PyObject *named) {
  static const char *names[] = {"timeout", nullptr};
  PyObject *timeout = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, named, "|O:result", const_cast<char **>(names),
                                   &timeout))
    return nullptr;
  return guard([&] {
    double seconds = timeout == Py_None ? INFINITY : PyFloat_AsDouble(timeout);
    if (PyErr_Occurred())
      throw py::error_already_set();
    if (!submissionOf(self).wait(seconds))
      return checked(PyErr_Format(PyExc_TimeoutError, "the run did not end within %S s", timeout));
    return submissionOf(self).outputs();
  });
}

/// `import tenon` has imported it, so this takes no lock that a fork could inherit.
PyTypeObject *futureType() {
  static PyObject *type = nullptr; // guarded by the GIL
  if (!type)
    type = py::object(py::module_::import("tenon.future").attr("Future")).release().ptr();
  return reinterpret_cast<PyTypeObject *>(type);
}

} // namespace

py::object submit(py::handle module, const RunArguments &arguments) {
  auto submission = std::make_shared<Submission>();
  py::object future = checked(futureType()->tp_alloc(futureType(), 0));
  std::construct_at(&reinterpret_cast<JobObject *>(future.ptr())->submission, submission);
  submission->start(LoadedModule::of(module), arguments);
  return future;
}

void bindJobs(py::module_ &extension) {
  static PyMethodDef methods[] = {
      {"result", _PyCFunction_CAST(result), METH_VARARGS | METH_KEYWORDS,
       "result($self, timeout=None)\n--\n\n"
       "Waits for the outputs, and raises the run's error if it had one."},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(deallocate)}, {Py_tp_methods, methods}, {}};
  static PyType_Spec spec{
      "tenon._runtime.Job", sizeof(JobObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  py::object type = checked(PyType_FromSpec(&spec));
  jobType = reinterpret_cast<PyTypeObject *>(type.inc_ref().ptr());
  extension.attr("Job") = type;

  addMethod(type, "done", [](py::handle self) { return submissionOf(self).wait(0); });
  addMethod(type, "cancel", [](py::handle self) { return submissionOf(self).cancel(); });
  addMethod(type, "cancelled", [](py::handle self) { return submissionOf(self).wasCancelled(); });
  addMethod(type, "_abandon", [](py::handle self) { submissionOf(self).abandon(); });
  addMethod(type, "_notify", [](py::handle self, py::object callback) {
    submissionOf(self).notify(std::move(callback));
  });
  py::module_::import("atexit").attr("register")(py::cpp_function([] {
    withoutGil([] { RunsInFlight::get().drain(); });
    PyErr_Clear(); // the interruption has had its effect
  }));
}

} // namespace tenon::python
