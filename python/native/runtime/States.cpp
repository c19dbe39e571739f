// tenon._runtime.State.
#include "python/native/runtime/Call.h"

namespace tenon::python {

using namespace runtime;

namespace {

void write(const StateHandle &self, size_t index, py::handle array) {
  const TensorSpec &spec = self.state->module->variants.front()->state.at(index);
  HeldTensor held = holdInput(array, spec, dtypeOf(spec.type));
  StateLock(self.state)->write(index, held.tensor);
}

py::object read(const StateHandle &self, size_t index) {
  OwnedOutput copy;
  withoutGil([&] { StateLock(self.state)->read(index, copy); });
  const TensorSpec &spec = self.state->module->variants.front()->state[index];
  return adopt(std::move(copy), spec, dtypeOf(spec.type));
}

StateHandle copyOf(const StateHandle &other) {
  StateHandle copy;
  withoutGil([&] { copy.state = StateLock(other.state)->copy(); });
  return copy;
}

StateHandle create(py::handle module) {
  return {std::make_shared<State>(LoadedModule::of(module).runnable())};
}

} // namespace

std::shared_ptr<State> toState(py::handle object) {
  if (object.is_none())
    return nullptr;
  if (!py::isinstance<StateHandle>(object))
    fail(TENON_BAD_ARGUMENT, "state must come from the module's new_state(), but is a ",
         Py_TYPE(object.ptr())->tp_name);
  return object.cast<const StateHandle &>().state;
}

void bindState(py::module_ &extension) {
  py::class_<StateHandle>(extension, "State", py::module_local())
      .def(py::init(&copyOf))
      .def(py::init(&create))
      .def("_write", write)
      .def("_read", read)
      .def("_is_set", [](const StateHandle &self,
                         size_t index) { return StateLock(self.state)->isSet(index); })
      .def("_truncate",
           [](const StateHandle &self, int64_t length) { StateLock(self.state)->truncate(length); })
      .def(
          "reset", [](const StateHandle &self) { StateLock(self.state)->reset(); },
          "Makes it as a new one, but keeps its memory, and the tensors that no run changes.")
      .def_property_readonly(
          "length", [](const StateHandle &self) { return StateLock(self.state)->length(); },
          "The extent of the axis that grows, or 0 if none does.");
}

} // namespace tenon::python
