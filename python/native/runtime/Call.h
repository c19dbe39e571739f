// The tensors of one run from Python, and the objects that hold them.
#pragma once

#include "python/native/runtime/LoadedModule.h"
#include "runtime/State.h"

namespace tenon::python {

/// Runs Python's signal handlers from a thread that has released the GIL. Returns nonzero if one
/// raised an exception, which is then pending.
int32_t checkSignals(void * /*user*/);

/// None, or an integer that fits in 64 bits.
std::optional<uint64_t> toSeed(py::handle seed);

/// The base of tenon.State.
struct StateHandle {
  std::shared_ptr<runtime::State> state;
};

/// None, or a state.
std::shared_ptr<runtime::State> toState(py::handle object);

class Call {
public:
  Call(LoadedModule &loaded, const RunArguments &arguments);
  /// As a vectorcall passes them: the values of the `names`, which may be null, follow the others.
  Call(LoadedModule &loaded, PyObject *const *arguments, size_t positional, PyObject *names);
  Call(const Call &) = delete;

  runtime::Tensors inputs() const { return runtime::Tensors(tensors).first(inputCount); }
  runtime::Tensors outputs() const { return runtime::Tensors(tensors).subspan(inputCount); }
  const runtime::RunOptions &options() const { return runOptions; }
  /// Whether its inputs' shapes do not bound its time.
  bool mayNeverEnd() const { return sizes->variant.hasControlFlow; }

  /// Lets others use the state, once the run is over. It needs no GIL.
  void releaseState() { state.release(); }

  /// Runs on this thread, and returns finish().
  py::object run();
  /// The outputs, once a run is over.
  py::object finish();

  const std::shared_ptr<runtime::Module> &module() const { return runnable; }

private:
  Call(LoadedModule &loaded, std::shared_ptr<runtime::State> wanted);
  void bind(LoadedModule &loaded, py::handle keep);
  void bindOutput(size_t index, LoadedModule &loaded, bool onDevice);
  void leaveToRun(size_t index, const py::dtype &dtype, bool onDevice);

  std::shared_ptr<runtime::Module> runnable;
  runtime::StateLock state;
  size_t inputCount;
  std::shared_ptr<const Sizes> sizes;
  /// Inputs, then outputs: first as given, then their owners. An owned output has its dtype.
  std::vector<py::object> objects;
  std::vector<TenonTensor> tensors;
  std::vector<std::pair<py::object, py::object>> copies; ///< to and from, after the run
  std::vector<std::vector<int64_t>> givenShapes;         ///< of outputs, for the run to check
  runtime::OwnedOutputs owned;                           ///< those whose size comes from data
  runtime::RunOptions runOptions;
  runtime::MemoryBudget budget;
  py::object results;
};

} // namespace tenon::python
