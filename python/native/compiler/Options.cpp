#include "python/native/compiler/LongCall.h"

namespace tenon::python {
namespace {

using OptionsClass = py::class_<CompileOptions>;

/// Makes an attribute of the field that the member pointers in `path` lead to.
template <typename... Members>
void bindField(OptionsClass &options, const char *name, Members... path) {
  auto field = [=](CompileOptions &self) -> auto & { return (self.*....*path); };
  using Value = std::remove_reference_t<std::invoke_result_t<decltype(field), CompileOptions &>>;
  options.def_property(name, field,
                       [=](CompileOptions &self, Value value) { field(self) = std::move(value); });
}

/// `build` is from bytes to bytes. What it raises ends the compiler's call.
void defineOperator(CompileOptions &options, const std::string &name, py::handle build) {
  options.import.operators[name] = [build](const std::string &call) {
    std::optional<std::string> graph;
    LongCall::current().callBack([&] { graph = build(py::bytes(call)).cast<std::string>(); });
    return graph;
  };
}

} // namespace

void bindOptions(py::module_ &module) {
  py::class_<ModelSource>(module, "ModelSource")
      .def(py::init([](std::string path, std::string_view bytes) {
             return ModelSource{std::move(path), bytes};
           }),
           py::arg("path"), py::arg("content"), py::keep_alive<1, 3>());

  py::class_<ConstantInput>(module, "ConstantInput")
      .def(py::init<std::string, std::vector<int64_t>, std::string>());

  using Bound = std::optional<int64_t>;
  py::class_<Dim>(module, "Dim").def(py::init<Bound, Bound, Bound>());

  OptionsClass options(module, "CompileOptions");
  options.def(py::init<>());
  options.def("define_operator", defineOperator, py::keep_alive<1, 3>());
  bindField(options, "shapes", &CompileOptions::import, &ImportOptions::shapes);
  bindField(options, "dims", &CompileOptions::import, &ImportOptions::dims);
  bindField(options, "ranges", &CompileOptions::import, &ImportOptions::ranges);
  bindField(options, "constants", &CompileOptions::import, &ImportOptions::constants);
  bindField(options, "outputs", &CompileOptions::import, &ImportOptions::outputs);
  bindField(options, "ties_caches", &CompileOptions::import, &ImportOptions::state,
            &StateOptions::tiesCaches);
  bindField(options, "ties", &CompileOptions::import, &ImportOptions::state, &StateOptions::ties);
  bindField(options, "last_position", &CompileOptions::import, &ImportOptions::lastPosition);
  bindField(options, "targets", &CompileOptions::target, &TargetOptions::names);
  bindField(options, "cpu", &CompileOptions::target, &TargetOptions::cpu);
  bindField(options, "device", &CompileOptions::target, &TargetOptions::device);
  bindField(options, "description", &CompileOptions::target, &TargetOptions::description);
  bindField(options, "stores_halves", &CompileOptions::storesHalves);
  bindField(options, "threads", &CompileOptions::threads);
  bindField(options, "find_sparsity", &CompileOptions::sparse, &SparseOptions::automatic);
  bindField(options, "blocks", &CompileOptions::sparse, &SparseOptions::blocks);
  bindField(options, "schedules", &CompileOptions::pinnedSchedules);
  bindField(options, "require_tuned", &CompileOptions::requireTuned);
  bindField(options, "disabled_passes", &CompileOptions::disabledPasses);
  bindField(options, "disabled_algorithms", &CompileOptions::disabledAlgorithms);
  bindField(options, "int8_activations", &CompileOptions::int8Activations);
  bindField(options, "dump", &CompileOptions::dump);
}

} // namespace tenon::python
