#include "autotune/Tune.h"
#include "autotune/measure/LocalRunner.h"
#include "autotune/model/CostModel.h"
#include "python/native/compiler/LongCall.h"
#include "schedules/Description.h"

namespace tenon::python {
namespace {

using namespace autotune;
using namespace pybind11::literals;

/// Python has raised, and `LongCall` will raise that in place of this error.
Error interrupted() { return fail(Fault::Interrupted, "interrupted"); }

/// Hands jobs to a `tenon.tuning.cluster.Cluster`.
class ClusterRunner : public Runner {
public:
  ClusterRunner(LongCall &call, py::handle cluster) : call_(call), cluster_(cluster) {}

  int64_t machines() override {
    int64_t count = 1;
    call_.callBack([&] { count = cluster_.attr("machines")().cast<int64_t>(); });
    return count;
  }

  Error run(ArrayRef<Job> jobs, function_ref<Error(size_t, Exit)> finished,
            ShouldStop shouldStop) override {
    if (shouldStop())
      return Error::success();
    if (!call_.callBack([&] { submit(jobs); }))
      return interrupted();
    for (size_t left = jobs.size(); left > 0 && !shouldStop();) {
      using Ended = std::tuple<size_t, std::optional<int>, std::string, std::string>;
      std::optional<Ended> ended;
      if (!call_.callBack([&] { ended = cluster_.attr("wait")().cast<std::optional<Ended>>(); }))
        return interrupted();
      if (!ended)
        continue;
      --left;
      auto &[number, status, reply, errors] = *ended;
      if (Error error = finished(number, {status, std::move(reply), std::move(errors)}))
        return error;
    }
    return Error::success();
  }

private:
  void submit(ArrayRef<Job> jobs) {
    py::list list;
    for (const Job &job : jobs) {
      const Target &target = *job.target;
      std::vector<int> descriptors;
      for (const MemoryFile::Shared &file : job.files)
        descriptors.push_back(file->descriptor);
      list.append(py::dict("descriptors"_a = descriptors, "timeout"_a = job.timeout,
                           "arch"_a = target.arch, "features"_a = target.features,
                           "device"_a = Platform::of(target).device, "threads"_a = target.threads));
    }
    cluster_.attr("submit")(list);
  }

  LongCall &call_;
  py::handle cluster_;
};

py::dict toDict(const Record &record) {
  return py::dict("key"_a = record.key, "schedule"_a = record.schedule.str(),
                  "status"_a = nameOf(record.status).str(), "message"_a = toText(record.message),
                  "seconds"_a = record.seconds, "default_seconds"_a = record.defaultSeconds,
                  "predicted_seconds"_a = record.predictedSeconds);
}

py::dict toDict(const TuneResult &result) {
  py::list choices, tasks, notes;
  for (const ChoiceResult &choice : result.choices)
    choices.append(py::dict("key"_a = choice.key, "count"_a = choice.count,
                            "default_value"_a = choice.defaultValue, "value"_a = choice.value,
                            "default_seconds"_a = choice.defaultSeconds,
                            "seconds"_a = choice.seconds));
  for (const TaskResult &task : result.tasks)
    tasks.append(py::dict("key"_a = task.key, "count"_a = task.count,
                          "default_schedule"_a = task.defaultSchedule.str(),
                          "schedule"_a = task.schedule.str(),
                          "default_seconds"_a = task.defaultSeconds, "seconds"_a = task.seconds));
  for (const std::string &note : result.notes)
    notes.append(toText(note));
  return py::dict("choices"_a = choices, "tasks"_a = tasks,
                  "default_seconds"_a = result.defaultSeconds, "seconds"_a = result.seconds,
                  "checked"_a = result.isChecked, "notes"_a = notes);
}

py::list extractTasks(const ModelSource &source, CompileOptions options) {
  LongCall call;
  py::none silent;
  options.progress = call.progress(silent);
  std::unique_ptr<Model> model;
  call.run([&] { return catchBugs([&] { return Model::load(source, options).moveInto(model); }); });
  py::list tasks;
  for (const Task &task : model->tasks) {
    Operation *kernel = task.kernels.front();
    tasks.append(py::dict("key"_a = task.key, "kind"_a = kindOf(kernel).str(),
                          "count"_a = task.launches, "flops"_a = flopsOf(kernel).typical(),
                          "target"_a = task.target.name,
                          "default_schedule"_a = task.defaultSchedule.str()));
  }
  return tasks;
}

TuneOptions toOptions(const py::dict &settings) {
  auto start = settings["start"].cast<std::string>();
  return {.records = settings["records"].cast<std::string>(),
          .prior = settings["prior"].cast<std::string>(),
          .seconds = settings["seconds"].cast<std::optional<double>>().value_or(HUGE_VAL),
          .trials = settings["trials"].cast<std::optional<int64_t>>().value_or(INT64_MAX),
          .tasks = settings["tasks"].cast<decltype(TuneOptions::tasks)>(),
          .inputs = settings["inputs"].cast<Inputs>(),
          .seed = settings["seed"].cast<uint64_t>(),
          .strategy = settings["strategy"].cast<std::string>() == "random" ? Strategy::Random
                                                                           : Strategy::XgBoost,
          .start = start == "poor"    ? Start::Poor
                   : start == "blind" ? Start::Blind
                                      : Start::Default,
          .checks = settings["checks"].cast<bool>()};
}

/// `runner` is the path of the runner's program, or a cluster.
py::dict tuneModel(const ModelSource &source, const CompileOptions &compileOptions,
                   const py::dict &settings, const py::object &runner,
                   const py::object &onHeartbeat, const py::object &onTrial) {
  LongCall call;
  TuneOptions options = toOptions(settings);
  std::unique_ptr<Runner> chosen = py::isinstance<py::bytes>(runner)
                                       ? createLocalRunner(runner.cast<std::string>())
                                       : std::make_unique<ClusterRunner>(call, runner);
  Observer observer{
      [&](StringRef activity) { return call.callBack([&] { onHeartbeat(activity.str()); }); },
      [&](const Record &record, double seconds, double defaultSeconds) {
        bool continues = false;
        call.callBack(
            [&] { continues = onTrial(toDict(record), seconds, defaultSeconds).cast<bool>(); });
        return continues;
      }};
  TuneResult result;
  call.run(
      [&] { return tune(source, compileOptions, options, *chosen, observer).moveInto(result); });
  return toDict(result);
}

int64_t writePrior(const std::string &records, const std::string &path) {
  int64_t trials = 0;
  auto write = [&] {
    auto file = RecordFile::openToRead(records);
    return file ? CostModel::writePrior(**file, path).moveInto(trials) : file.takeError();
  };
  LongCall().run([&] { return catchBugs(write); });
  return trials;
}

} // namespace

void bindTune(py::module_ &module) {
  module.def("extract_tasks", extractTasks);
  module.def("tune", tuneModel);
  module.def("write_prior", writePrior);
}

} // namespace tenon::python
