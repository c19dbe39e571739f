// Timers, benchmarks and profiles.
#include "python/native/runtime/Call.h"
#include "runtime/timing/Measure.h"
#include "runtime/timing/Profile.h"

namespace tenon::python {

using namespace runtime;

namespace {

/// A timer that has not started reads zero.
struct TimerHandle {
  std::shared_ptr<Module> module;
  std::unique_ptr<Timer> timer;

  TenonTimes read() const { return timer ? timer->read() : TenonTimes{}; }
  void stop() {
    if (timer)
      timer->stop();
  }
};

py::handle start(py::handle self) {
  auto &handle = self.cast<TimerHandle &>();
  handle.timer = std::make_unique<Timer>(handle.module->timers);
  return self;
}

TenonMeasureOptions measureOptions(double minTime, double maxTime = 0, int64_t minSamples = 0) {
  // In C, zero means the default.
  return {.min_seconds = minTime == 0 ? 1e-9 : minTime,
          .max_seconds = maxTime,
          .min_samples = minSamples,
          .stop = checkSignals};
}

py::tuple toPython(const Measurement &measurement) {
  py::list samples;
  for (double sample : measurement.samples)
    samples.append(sample);
  return py::make_tuple(samples, measurement.batch);
}

py::tuple benchmarkModule(py::handle self, py::handle inputs, double minTime, double maxTime,
                          int64_t minSamples, py::handle state) {
  Call call(LoadedModule::of(self), {.inputs = inputs, .state = state});
  Measurement measurement;
  withoutGil([&] {
    measurement = benchmark(*Module::Lease(*call.module()), call.inputs(), call.outputs(),
                            measureOptions(minTime, maxTime, minSamples), call.options());
  });
  return toPython(measurement);
}

std::string profileModule(py::handle self, py::handle inputs, double minTime, py::handle state) {
  Call call(LoadedModule::of(self), {.inputs = inputs, .state = state});
  std::string json;
  withoutGil([&] {
    Module &module = *call.module();
    json = toJson(profile(*Module::Lease(module), call.inputs(), call.outputs(),
                          measureOptions(minTime), call.options()),
                  module);
  });
  return json;
}

py::tuple measureCallable(py::handle work, double minTime, double maxTime, int64_t minSamples) {
  auto repeat = [&](int64_t repeats) {
    for (; repeats > 0; --repeats)
      checked(PyObject_CallNoArgs(work.ptr()));
  };
  return toPython(measure(repeat, measureOptions(minTime, maxTime, minSamples)));
}

} // namespace

void bindTiming(py::module_ &extension, py::handle moduleType) {
  py::class_<TimerHandle>(extension, "Timer", py::module_local(),
                          "Times the runs that this thread makes or submits inside a `with` block.")
      .def_property_readonly("seconds", [](TimerHandle &timer) { return timer.read().seconds; })
      .def_property_readonly("device_seconds",
                             [](TimerHandle &timer) { return timer.read().device_seconds; })
      .def("start", start)
      .def("stop", &TimerHandle::stop)
      .def("__enter__", start)
      .def("__exit__", [](TimerHandle &timer, const py::args &) { timer.stop(); })
      .def("__repr__", [](TimerHandle &timer) {
        TenonTimes times = timer.read();
        return py::str("Timer(seconds={:.6g}, device_seconds={:.6g})")
            .format(times.seconds, times.device_seconds);
      });
  addMethod(moduleType, "timer",
            [](py::handle self) { return TimerHandle{LoadedModule::of(self).runnable()}; });
  addMethod(moduleType, "_benchmark", benchmarkModule, py::arg("inputs"), py::arg("min_time"),
            py::arg("max_time") = 0.0, py::arg("min_samples") = 0, py::arg("state") = py::none());
  addMethod(moduleType, "_profile", profileModule, py::arg("inputs"), py::arg("min_time"),
            py::arg("state") = py::none());
  extension.def("measure", measureCallable, py::arg("work"), py::arg("min_time"),
                py::arg("max_time") = 0.0, py::arg("min_samples") = 0);
}

} // namespace tenon::python
