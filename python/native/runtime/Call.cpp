#include "python/native/runtime/Call.h"

#include "python/native/runtime/Outputs.h"
#include "runtime/Context.h"
#include "runtime/system/ThreadId.h"

namespace tenon::python {

using namespace runtime;

namespace {

using Slots = std::span<py::object>;

bool isMapping(py::handle object) {
  return PyDict_Check(object.ptr()) ||
         (!py::isinstance<py::array>(object) && !PyList_Check(object.ptr()) &&
          !PyTuple_Check(object.ptr()) && py::hasattr(object, "keys"));
}

void placeByName(Slots slots, const Signature &signature, py::handle name, py::handle value) {
  py::object &slot = slots[signature.positionOf(name)];
  if (slot)
    fail(TENON_BAD_INPUT, signature.role, " ", std::string(py::repr(name)), " is given twice");
  slot = py::reinterpret_borrow<py::object>(value);
}

void placeInOrder(Slots slots, PyObject *const *values, size_t count) {
  for (size_t index = 0; index < count; ++index)
    slots[index] = py::reinterpret_borrow<py::object>(values[index]);
}

void place(Slots slots, const Signature &signature, py::handle given) {
  PyObject *pointer = given.ptr();
  if (PyDict_Check(pointer)) {
    for (auto [name, value] : py::reinterpret_borrow<py::dict>(given))
      placeByName(slots, signature, name, value);
  } else if (isMapping(given)) {
    for (py::handle name : given.attr("keys")())
      placeByName(slots, signature, name, given[name]);
  } else {
    bool isSequence = PyList_Check(pointer) || PyTuple_Check(pointer);
    size_t count = isSequence ? PySequence_Fast_GET_SIZE(pointer) : 1;
    signature.checkCount(count);
    placeInOrder(slots, isSequence ? PySequence_Fast_ITEMS(pointer) : &pointer, count);
  }
}

std::vector<bool> listKept(const Signature &outputs, py::handle keep) {
  std::vector<bool> kept(outputs.size());
  if (py::isinstance<py::str>(keep))
    kept[outputs.positionOf(keep)] = true;
  else
    for (py::handle name : keep)
      kept[outputs.positionOf(name)] = true;
  return kept;
}

} // namespace

int32_t checkSignals(void *) {
  // Only the main thread has handlers, and only it may take the GIL while Python exits.
  if (threadId() != getpid())
    return 0;
  py::gil_scoped_acquire gil;
  return PyErr_CheckSignals();
}

std::optional<uint64_t> toSeed(py::handle seed) {
  if (seed.is_none())
    return std::nullopt;
  auto integer = py::reinterpret_steal<py::object>(PyNumber_Index(seed.ptr()));
  uint64_t value = integer ? PyLong_AsUnsignedLongLong(integer.ptr()) : 0;
  if (!PyErr_Occurred())
    return value;
  PyErr_Clear();
  fail(TENON_BAD_ARGUMENT, "seed must be a whole number from 0 to 2**64 - 1, not ",
       std::string(py::repr(seed)));
}

Call::Call(LoadedModule &loaded, std::shared_ptr<State> wanted)
    : runnable(loaded.runnable()), state(std::move(wanted)), inputCount(loaded.inputs.size()),
      objects(inputCount + loaded.outputs.size()), tensors(objects.size()),
      runOptions{.state = state.get()} {}

Call::Call(LoadedModule &loaded, const RunArguments &arguments)
    : Call(loaded, toState(arguments.state)) {
  place(Slots(objects).first(inputCount), loaded.inputs, arguments.inputs);
  if (!arguments.out.is_none())
    place(Slots(objects).subspan(inputCount), loaded.outputs, arguments.out);
  if (std::optional<uint64_t> seed = toSeed(arguments.seed))
    runOptions.seed = {*seed, 0};
  bind(loaded, arguments.keep);
}

Call::Call(LoadedModule &loaded, PyObject *const *arguments, size_t positional, PyObject *names)
    : Call(loaded, std::shared_ptr<State>()) {
  Slots slots = Slots(objects).first(inputCount);
  if (positional == 1 && isMapping(arguments[0])) {
    place(slots, loaded.inputs, arguments[0]);
  } else {
    if (!names || positional > inputCount)
      loaded.inputs.checkCount(positional);
    placeInOrder(slots, arguments, positional);
  }
  for (Py_ssize_t index = 0; names && index < PyTuple_GET_SIZE(names); ++index)
    placeByName(slots, loaded.inputs, PyTuple_GET_ITEM(names, index),
                arguments[positional + index]);
  bind(loaded, py::none());
}

void Call::bind(LoadedModule &loaded, py::handle keep) {
  const std::vector<TensorSpec> &specs = loaded.variants.front()->inputs;
  for (size_t index = 0; index < inputCount; ++index) {
    if (!objects[index])
      fail(TENON_BAD_INPUT, "input ", quote(specs[index].name), " is missing; the module takes ",
           loaded.inputs.describeNames());
    HeldTensor held = holdInput(objects[index], specs[index], loaded.inputs.dtypes[index]);
    tensors[index] = held.tensor;
    objects[index] = std::move(held.owner);
  }
  sizes = state.get() ? std::make_shared<Sizes>(*runnable, inputs(), state.get())
                      : loaded.recentSizes.find(*runnable, inputs());
  // Another thread may reshape an array while we run, so no tensor keeps its array's own shape.
  for (size_t index = 0; index < inputCount; ++index)
    tensors[index].shape = sizes->inputs[index].shape.data();

  std::vector<bool> kept;
  if (!keep.is_none())
    kept = listKept(loaded.outputs, keep);
  results = createOutputs(loaded.outputs.names);
  for (size_t index = 0; index < loaded.outputs.size(); ++index)
    bindOutput(index, loaded, !kept.empty() && kept[index]);
}

void Call::bindOutput(size_t index, LoadedModule &loaded, bool onDevice) {
  const py::dtype &dtype = loaded.outputs.dtypes[index];
  const TensorSpec &spec = sizes->outputs[index];
  py::object &object = objects[inputCount + index];
  bool isGiven = object && !object.is_none();
  if (!isGiven && spec.isOpen)
    return leaveToRun(index, dtype, onDevice);

  py::object destination;
  HeldTensor held = isGiven    ? holdOutput(object, spec, dtype, destination)
                    : onDevice ? allocateOnDevice(spec, runnable->program())
                               : loaded.recyclers[index].allocate(spec, dtype, budget);
  Shape shape = shapeOf(held.tensor);
  held.tensor.shape = spec.hasShapeOf(held.tensor)
                          ? spec.shape.data()
                          : givenShapes.emplace_back(shape.begin(), shape.end()).data();
  tensors[inputCount + index] = held.tensor;
  object = std::move(held.owner);
  if (destination)
    copies.emplace_back(destination, object);
  PyList_SetItem(results.ptr(), static_cast<Py_ssize_t>(index),
                 (destination ? destination : object).inc_ref().ptr());
}

/// The run allocates it, without the GIL, and `finish` makes the array.
void Call::leaveToRun(size_t index, const py::dtype &dtype, bool onDevice) {
  objects[inputCount + index] = dtype;
  owned.resize(sizes->outputs.size());
  owned[index].emplace(onDevice ? &runnable->program() : nullptr);
  runOptions.owned = &owned;
  tensors[inputCount + index] = sizes->outputs[index].view();
}

py::object Call::run() {
  runOptions.stop = {checkSignals};
  auto work = [this] { Module::Lease(*runnable)->run(inputs(), outputs(), runOptions); };
  if (sizes->isTiny)
    work();
  else
    withoutGil(work);
  return finish();
}

py::object Call::finish() {
  for (const auto &[to, from] : std::exchange(copies, {}))
    to[py::ellipsis()] = from;
  for (size_t index = 0; index < owned.size(); ++index)
    if (std::optional<OwnedOutput> output = std::exchange(owned[index], std::nullopt))
      PyList_SetItem(results.ptr(), static_cast<Py_ssize_t>(index),
                     adopt(std::move(*output), sizes->outputs[index], objects[inputCount + index])
                         .release()
                         .ptr());
  return results;
}

} // namespace tenon::python
