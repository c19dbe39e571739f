#include "compiler/Options.h"
#include "python/native/compiler/Bindings.h"

namespace tenon::python {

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

  py::class_<CompileOptions>(module, "CompileOptions")
      .def(py::init([](decltype(ImportOptions::shapes) shapes, decltype(ImportOptions::dims) dims,
                       decltype(ImportOptions::ranges) ranges,
                       decltype(ImportOptions::constants) constants,
                       std::vector<std::string> outputs, std::vector<std::string> targets,
                       std::string cpu, std::string device, int64_t threads, bool findSparsity,
                       decltype(SparseOptions::blocks) blocks, bool requireTuned,
                       std::vector<std::string> disabledPasses,
                       std::vector<std::string> disabledAlgorithms, std::string dump) {
             return CompileOptions{
                 .import = {std::move(shapes), std::move(dims), std::move(constants),
                            std::move(outputs), std::move(ranges)},
                 .target = {std::move(targets), std::move(cpu), std::move(device)},
                 .threads = threads,
                 .sparse = {findSparsity, std::move(blocks)},
                 .requireTuned = requireTuned,
                 .disabledPasses = std::move(disabledPasses),
                 .disabledAlgorithms = std::move(disabledAlgorithms),
                 .dump = std::move(dump)};
           }),
           py::kw_only(), py::arg("shapes"), py::arg("dims"), py::arg("ranges"),
           py::arg("constants"), py::arg("outputs"), py::arg("targets"), py::arg("cpu"),
           py::arg("device"), py::arg("threads"), py::arg("find_sparsity"), py::arg("blocks"),
           py::arg("require_tuned"), py::arg("disabled_passes"), py::arg("disabled_algorithms"),
           py::arg("dump"));
}

} // namespace tenon::python
