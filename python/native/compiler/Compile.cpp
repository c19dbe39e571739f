#include "compiler/Compile.h"
#include "autotune/StepDown.h"
#include "autotune/records/RecordedSchedules.h"
#include "python/native/compiler/LongCall.h"

namespace tenon::python {
namespace {

using namespace pybind11::literals;
using autotune::RecordUse;

py::dict toDict(const RecordUse &use) {
  py::list remarks;
  for (const RecordUse::Remark &remark : use.remarks)
    remarks.append(py::make_tuple(remark.reason, remark.applied, remark.keys));
  return py::dict("kernels"_a = use.kernels, "applied"_a = use.applied,
                  "foreign_workloads"_a = use.foreignWorkloads,
                  "unknown_lines"_a = use.unknownLines, "remarks"_a = remarks);
}

/// Adds to the refusal of an untuned kernel why the records did not apply.
Error explain(Error error, const RecordUse &use) {
  return llvm::handleErrors(std::move(error), [&](std::unique_ptr<Failure> failure) {
    for (const RecordUse::Remark &remark : use.remarks)
      if (!remark.applied && failure->fault == Fault::BadInput)
        failure->text += llvm::formatv("\n  {0} of them: {1}", remark.keys.size(), remark.reason);
    return Error(std::move(failure));
  });
}

/// Returns how `build` used the records, or None if their path is empty.
py::object run(CompileOptions options, const std::string &records, const py::object &progress,
               function_ref<Error(const CompileOptions &)> build) {
  LongCall call;
  options.progress = call.progress(progress);
  RecordUse use;
  call.run([&] {
    if (records.empty())
      return build(options);
    auto file = autotune::RecordFile::openToRead(records);
    if (!file)
      return file.takeError();
    autotune::RecordedSchedules schedules(**file);
    options.schedules = &schedules;
    options.target.groupLimit = autotune::recordedGroupLimit(**file, options);
    Error error = build(options);
    use = schedules.use();
    return options.requireTuned ? explain(std::move(error), use) : std::move(error);
  });
  return records.empty() ? py::object(py::none()) : py::object(toDict(use));
}

} // namespace

void bindCompile(py::module_ &module) {
  module.def("compile", [](const ModelSource &model, const CompileOptions &options,
                           const std::string &records, int descriptor, const py::object &progress) {
    return run(options, records, progress,
               [&](const CompileOptions &whole) { return compile(model, whole, descriptor); });
  });
  module.def("compile_archive",
             [](const ModelSource &model, const CompileOptions &options, const std::string &records,
                const std::string &prefix, int descriptor, const py::object &progress) {
               std::string manifest;
               py::object use = run(options, records, progress, [&](const CompileOptions &whole) {
                 return compileArchive(model, whole, prefix, descriptor).moveInto(manifest);
               });
               return py::make_tuple(manifest, use);
             });
}

} // namespace tenon::python
