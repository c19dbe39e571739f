// The Python extension `broken_compiler`: the real compiler and its bindings' error path, with
// callbacks that act as a bug would at a chosen point.
#include "compiler/Compile.h"
#include "compiler/ScheduleSource.h"
#include "ir/support/Invariant.h"
#include "python/native/compiler/LongCall.h"

namespace tenon {
namespace {

/// Misbehaves inside the pass `choose-schedules`.
class BrokenSchedules : public ScheduleSource {
public:
  explicit BrokenSchedules(std::string fault) : fault_(std::move(fault)) {}

  std::optional<Schedule> find(Workload workload, StringRef) override {
    if (fault_ == "missing value")
      return unwrap(std::optional<Schedule>());
    if (fault_ == "standard exception")
      return std::vector<Schedule>().at(0);
    if (fault_ == "invalid attribute")
      setLayout(workload.op->getResult(0), Layout{.offset = -1});
    if (fault_ == "invalid IR")
      setLayout(workload.op->getResult(0), Layout::plain({7, 7, 7}));
    return std::nullopt;
  }

private:
  std::string fault_;
};

/// `fault` is one of those above, or the stage whose progress report breaks an invariant.
void compileWithFault(const std::string &model, const std::string &fault, int descriptor) {
  BrokenSchedules schedules(fault);
  CompileOptions options{.schedules = &schedules};
  options.progress = [&](std::string_view stage, int64_t, int64_t) {
    invariant(stage != fault, "this stage is sound");
    return true;
  };
  python::LongCall().run([&] { return compile({.bytes = model}, options, descriptor); });
}

} // namespace
} // namespace tenon

PYBIND11_MODULE(broken_compiler, module) { module.def("compile", tenon::compileWithFault); }
