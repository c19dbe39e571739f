#include "runtime/timing/Profile.h"

#include "runtime/timing/Measure.h"

#include <algorithm>
#include <numeric>

namespace tenon::runtime {
namespace {

/// Above this share of a run, reading the clock inflates the rows, and they are scaled to fit.
constexpr double tolerableObserving = 0.01;

/// Sums over a batch of runs.
struct Sample {
  std::vector<double> steps;
  double waiting = 0, upload = 0, download = 0, observing = 0;
  double profiled = 0, unprofiled = 0;

  template <typename Rows>
  void addRows(const Rows &rows, double weight) {
    steps.resize(rows.steps.size());
    for (size_t step = 0; step < steps.size(); ++step)
      steps[step] += weight * rows.steps[step];
    waiting += weight * rows.waiting;
    upload += weight * rows.upload;
    download += weight * rows.download;
    observing += weight * rows.observing;
  }

  double rowTotal() const {
    return std::accumulate(steps.begin(), steps.end(), waiting + upload + download);
  }
};

class Profiler {
public:
  Profiler(Context &context, Tensors inputs, Tensors outputs, const RunOptions &options)
      : context(context), inputs(inputs), outputs(outputs), options(options),
        variant(context.module.select(inputs)), clock(context.module.timers.clock) {
    size_t spans = variant.steps.size() * context.module.program().threads();
    recording.spans.reserve(std::max<size_t>(spans, 4096));
  }

  /// Times plain and profiled runs side by side, so that both meet the same machine.
  void takeSample(int64_t repeats) {
    double weight = 1 / static_cast<double>(repeats);
    Sample sample;
    bool plainFirst = samples.size() % 2;
    if (plainFirst)
      sample.unprofiled = weight * runPlainly(repeats);
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      sample.profiled += weight * runRecorded();
      sample.addRows(recording, weight);
    }
    if (!plainFirst)
      sample.unprofiled = weight * runPlainly(repeats);
    samples.push_back(std::move(sample));
  }

  Profile summarize(const Measurement &measurement) {
    // What came before was warming up.
    samples.erase(samples.begin(), samples.end() - std::ssize(measurement.samples));
    Sample typical = meanOfTypical();
    double dispatch = std::max(typical.profiled - typical.observing - typical.rowTotal(), 0.0);

    bool scaled = typical.observing > tolerableObserving * typical.unprofiled;
    Sample rows;
    double scale = 1;
    if (scaled) {
      if (typical.rowTotal() > typical.unprofiled)
        scale = typical.unprofiled / typical.rowTotal();
      dispatch = std::max(typical.unprofiled - typical.rowTotal(), 0.0);
    }
    rows.addRows(typical, scale);
    recording.steps = std::move(rows.steps);
    recording.waiting = rows.waiting;
    recording.upload = rows.upload;
    recording.download = rows.download;
    return {&variant,
            std::move(recording),
            dispatch,
            typical.unprofiled,
            scaled,
            samples.size() * measurement.batch,
            isAtTypicalSizes()};
  }

private:
  bool isAtTypicalSizes() const {
    auto isTypical = [](const TensorSpec &spec, const TenonTensor &tensor) {
      return std::ranges::equal(spec.dimensions, shapeOf(tensor), {}, &Dimension::typical);
    };
    return !variant.hasControlFlow && !std::ranges::any_of(variant.state, &TensorSpec::isOpen) &&
           std::ranges::equal(variant.inputs, inputs, isTypical);
  }

  double runPlainly(int64_t repeats) {
    int64_t start = clock.now();
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      context.run(inputs, outputs, options);
    return toSeconds(clock.now() - start);
  }

  double runRecorded() {
    recording.spans.clear();
    recording.steps.assign(variant.steps.size(), 0);
    recording.launches.assign(variant.steps.size(), 0);
    recording = {.detailed = true,
                 .steps = std::move(recording.steps),
                 .launches = std::move(recording.launches),
                 .spans = std::move(recording.spans)};
    int64_t start = clock.now();
    context.run(inputs, outputs, Timers::ticket(), recording, options);
    return toSeconds(clock.now() - start);
  }

  /// Medians of rows do not add up to the median of runs. The mean of the middle runs does.
  Sample meanOfTypical() {
    std::vector<double> unprofiled;
    for (const Sample &sample : samples)
      unprofiled.push_back(sample.unprofiled);
    std::ranges::sort(samples, {}, &Sample::profiled);
    size_t skipped = (samples.size() - 1) * 2 / 5;
    auto middle = std::span(samples).subspan(skipped, samples.size() - 2 * skipped);
    double weight = 1 / static_cast<double>(middle.size());

    Sample mean{.unprofiled = median(std::move(unprofiled))};
    for (const Sample &sample : middle) {
      mean.addRows(sample, weight);
      mean.profiled += weight * sample.profiled;
    }
    return mean;
  }

  Context &context;
  Tensors inputs, outputs;
  RunOptions options;
  const Variant &variant;
  Clock clock;
  Recording recording;
  std::vector<Sample> samples;
};

} // namespace

Profile profile(Context &context, Tensors inputs, Tensors outputs, TenonMeasureOptions options,
                RunOptions runOptions) {
  // On a shared machine, two medians of fewer samples often differ by more than 5%.
  if (options.min_samples == 0)
    options.min_samples = 15;
  runOptions.stop = {options.stop, options.user};
  runOptions.keepsState = true;
  Profiler profiler(context, inputs, outputs, runOptions);
  return profiler.summarize(
      measure([&](int64_t repeats) { profiler.takeSample(repeats); }, options));
}

} // namespace tenon::runtime
