#include "compiler/Compile.h"
#include "python/native/compiler/LongCall.h"

namespace tenon::python {

void bindCompile(py::module_ &module) {
  module.def("compile", [](const ModelSource &model, CompileOptions options, int descriptor,
                           const py::object &progress) {
    LongCall call;
    options.progress = call.progress(progress);
    call.run([&] { return compile(model, options, descriptor); });
  });
  module.def("compile_archive", [](const ModelSource &model, CompileOptions options,
                                   const std::string &prefix, int descriptor,
                                   const py::object &progress) {
    LongCall call;
    std::string manifest;
    options.progress = call.progress(progress);
    call.run([&] { return compileArchive(model, options, prefix, descriptor).moveInto(manifest); });
    return manifest;
  });
}

} // namespace tenon::python
