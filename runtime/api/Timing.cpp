// The C ABI: timers, measurements and reports.
#include "runtime/DeviceList.h"
#include "runtime/api/Boundary.h"
#include "runtime/api/ContextHandle.h"
#include "runtime/timing/Measure.h"
#include "runtime/timing/Profile.h"

using namespace tenon::runtime;

struct TenonTimer {
  std::shared_ptr<Module> module;
  Timer timer{module->timers};
};

TenonStatus tenon_timer_start(const TenonModule *module, TenonTimer **timer) {
  return guard([&] {
    TenonTimer *&result = resultIn(timer, "timer");
    result = new TenonTimer{required(module, "module").module};
  });
}

void tenon_timer_stop(TenonTimer *timer) {
  if (timer)
    timer->timer.stop();
}

TenonTimes tenon_timer_read(const TenonTimer *timer) {
  return timer ? timer->timer.read() : TenonTimes{};
}

void tenon_timer_free(TenonTimer *timer) { delete timer; }

namespace {

struct OwningMeasurement : TenonMeasurement {
  explicit OwningMeasurement(Measurement measurement) : values(std::move(measurement.samples)) {
    median = tenon::runtime::median(values);
    samples = values.data();
    sample_count = values.size();
    batch = measurement.batch;
  }

  std::vector<double> values;
};

RunOptions beginRuns(TenonContext &context, Tensors inputs, Tensors outputs) {
  return outputs.empty() ? context.beginAllocatingRun(inputs) : context.beginRun();
}

char *copyText(const std::string &text) {
  return static_cast<char *>(std::memcpy(new char[text.size() + 1], text.c_str(), text.size() + 1));
}

} // namespace

TenonStatus tenon_measure(TenonWork work, void *user, const TenonMeasureOptions *options,
                          TenonMeasurement **measurement) {
  return guard([&] {
    TenonMeasurement *&result = resultIn(measurement, "measurement");
    required(work, "work");
    auto repeat = [&](int64_t repeats) {
      if (TenonStatus status = work(user, repeats))
        fail(status, *tenon_last_error() ? tenon_last_error() : "the measured work failed");
    };
    result = new OwningMeasurement(measure(repeat, readOptions(options)));
  });
}

TenonStatus tenon_benchmark(TenonContext *context, const TenonTensor *inputs, size_t inputCount,
                            const TenonTensor *outputs, size_t outputCount,
                            const TenonMeasureOptions *options, TenonMeasurement **measurement) {
  return guard([&] {
    TenonMeasurement *&result = resultIn(measurement, "measurement");
    Context &runner = required(context, "context").context;
    Tensors given = listOf(inputs, inputCount, "inputs"),
            wanted = listOf(outputs, outputCount, "outputs");
    StateLock lock(context->state);
    result = new OwningMeasurement(
        benchmark(runner, given, wanted, readOptions(options), beginRuns(*context, given, wanted)));
  });
}

void tenon_measurement_free(TenonMeasurement *measurement) {
  delete static_cast<OwningMeasurement *>(measurement);
}

TenonStatus tenon_profile(TenonContext *context, const TenonTensor *inputs, size_t inputCount,
                          const TenonTensor *outputs, size_t outputCount,
                          const TenonMeasureOptions *options, char **json) {
  return guard([&] {
    char *&result = resultIn(json, "json");
    Context &runner = required(context, "context").context;
    Tensors given = listOf(inputs, inputCount, "inputs"),
            wanted = listOf(outputs, outputCount, "outputs");
    StateLock lock(context->state);
    Profile measured =
        profile(runner, given, wanted, readOptions(options), beginRuns(*context, given, wanted));
    result = copyText(toJson(measured, *context->module));
  });
}

TenonStatus tenon_devices(char **json) {
  return guard([&] {
    char *&result = resultIn(json, "json");
    result = copyText(devicesJson());
  });
}

void tenon_json_free(char *json) { delete[] json; }
