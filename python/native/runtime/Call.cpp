#include "python/native/runtime/Call.h"

#include "python/native/runtime/Outputs.h"
#include "runtime/Context.h"

namespace tenon::python {

using namespace runtime;

namespace {

/// A run with less work than this keeps the GIL: releasing and retaking it would take as long.
constexpr double tinyWork = 100'000;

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

Call::Call(LoadedModule &loaded)
    : runnable(loaded.runnable()), inputCount(loaded.inputs.size()),
      objects(inputCount + loaded.outputs.size()), tensors(objects.size()) {}

Call::Call(LoadedModule &loaded, py::handle inputs, py::handle out, py::handle keep)
    : Call(loaded) {
  place(Slots(objects).first(inputCount), loaded.inputs, inputs);
  if (!out.is_none())
    place(Slots(objects).subspan(inputCount), loaded.outputs, out);
  bind(loaded, keep);
}

Call::Call(LoadedModule &loaded, PyObject *const *arguments, size_t positional, PyObject *names)
    : Call(loaded) {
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
  variant = &runnable->select(inputs());
  // Another thread may reshape an array while we run.
  for (size_t index = 0; index < inputCount; ++index)
    tensors[index].shape = variant->inputs[index].shape.data();

  std::vector<bool> kept;
  if (!keep.is_none())
    kept = listKept(loaded.outputs, keep);
  results = createOutputs(loaded.outputs.names);
  for (size_t index = 0; index < loaded.outputs.size(); ++index)
    bindOutput(index, loaded, !kept.empty() && kept[index]);
}

void Call::bindOutput(size_t index, LoadedModule &loaded, bool onDevice) {
  const py::dtype &dtype = loaded.outputs.dtypes[index];
  const TensorSpec &spec = variant->outputs[index];
  py::object &object = objects[inputCount + index];
  py::object destination;
  HeldTensor held = object && !object.is_none() ? holdOutput(object, spec, dtype, destination)
                    : onDevice                  ? allocateOnDevice(spec, runnable->program())
                                                : loaded.recyclers[index].allocate(spec, dtype);
  if (spec.hasShapeOf(held.tensor))
    held.tensor.shape = spec.shape.data();
  tensors[inputCount + index] = held.tensor;
  object = std::move(held.owner);
  if (destination)
    copies.emplace_back(destination, object);
  PyList_SetItem(results.ptr(), static_cast<Py_ssize_t>(index),
                 (destination ? destination : object).inc_ref().ptr());
}

py::object Call::run() {
  auto work = [this] { Module::Lease(*runnable)->run(inputs(), outputs()); };
  if (variant->work < tinyWork && !runnable->program().memory())
    work();
  else
    withoutGil(work);
  return finish();
}

py::object Call::finish() {
  for (const auto &[to, from] : std::exchange(copies, {}))
    to[py::ellipsis()] = from;
  return results;
}

} // namespace tenon::python
