#include "runtime/timing/Measure.h"

#include "runtime/Error.h"
#include "runtime/system/Clock.h"

#include <algorithm>
#include <cmath>

namespace tenon::runtime {
namespace {

/// Reading the clock is then under a thousandth of a sample.
constexpr double shortestSample = 50e-6;
constexpr int64_t largestBatch = 1 << 22;

template <typename Number>
void setDefault(Number &option, const char *name, std::type_identity_t<Number> fallback) {
  if (option < 0 || !std::isfinite(static_cast<double>(option)))
    fail(TENON_BAD_ARGUMENT, "the ", name, " must be finite and not negative");
  if (option == 0)
    option = fallback;
}

class Sampler {
public:
  Sampler(const std::function<void(int64_t)> &work, const TenonMeasureOptions &options)
      : work(work), options(options), clock{options.now, options.user}, start(clock.now()),
        latest(start) {}

  Measurement run() {
    double last = findBatch();
    std::vector<double> samples;
    for (double sampled = 0;
         canGoOn() && std::ssize(samples) < options.max_samples &&
         (sampled < options.min_seconds || std::ssize(samples) < options.min_samples);) {
      double seconds = timeBatch();
      samples.push_back(seconds / static_cast<double>(batch));
      sampled += seconds;
    }
    if (samples.empty())
      samples.push_back(last / static_cast<double>(batch));
    return {std::move(samples), batch};
  }

private:
  /// Warms up, and grows the batch until it is long enough. Returns the last one's time.
  double findBatch() {
    double samples = std::clamp(static_cast<double>(options.max_samples) / 4, 1.0, 100.0);
    double target = std::max(options.min_seconds / samples, shortestSample);
    double seconds = timeBatch();
    // A batch may be slow for being cold or interrupted, so a short one must be slow twice.
    while (batch < largestBatch && canAfford(2 * batch)) {
      if (seconds >= target && (seconds >= options.min_seconds + 0.1 ||
                                (seconds = timeBatch()) >= target || !canAfford(2 * batch)))
        break;
      batch *= 2;
      seconds = timeBatch();
    }
    return seconds;
  }

  double timeBatch() {
    if (options.stop && options.stop(options.user))
      fail(TENON_STOPPED, "measuring was stopped");
    int64_t before = clock.now();
    work(batch);
    latest = clock.now();
    repeats += batch;
    return toSeconds(std::max<int64_t>(latest - before, 0));
  }

  bool canAfford(int64_t more) const {
    return more <= options.max_repeats - repeats && toSeconds(latest - start) < options.max_seconds;
  }
  bool canGoOn() const { return canAfford(batch); }

  const std::function<void(int64_t)> &work;
  const TenonMeasureOptions &options;
  Clock clock;
  int64_t start, latest;
  int64_t batch = 1, repeats = 0;
};

} // namespace

Measurement measure(const std::function<void(int64_t)> &work, TenonMeasureOptions options) {
  setDefault(options.min_seconds, "minimum time", 0.2);
  setDefault(options.max_seconds, "maximum time", std::max(10.0, 2 * options.min_seconds));
  setDefault(options.min_samples, "minimum of samples", 5);
  setDefault(options.max_samples, "maximum of samples",
             std::max<int64_t>(1000, options.min_samples));
  setDefault(options.max_repeats, "maximum of repeats", 1'000'000'000);
  options.min_seconds = std::min(options.min_seconds, options.max_seconds);
  return Sampler(work, options).run();
}

Measurement benchmark(Context &context, Tensors inputs, Tensors outputs,
                      const TenonMeasureOptions &options, RunOptions runOptions) {
  runOptions.stop = {options.stop, options.user};
  runOptions.keepsState = true;
  return measure(
      [&](int64_t repeats) {
        for (int64_t repeat = 0; repeat < repeats; ++repeat)
          if (runOptions.owned || !context.runIfPlain(inputs, outputs))
            context.run(inputs, outputs, runOptions);
      },
      options);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

} // namespace tenon::runtime
