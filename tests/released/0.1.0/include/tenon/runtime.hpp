// Tenon for C++17 and later: the handles of <tenon/runtime.h> as values that free themselves, and
// its statuses as exceptions. That header gives lifetimes and thread safety.
#ifndef TENON_RUNTIME_HPP
#define TENON_RUNTIME_HPP

#include "runtime.h"

#include <chrono>
#include <exception>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {
inline namespace v1 {

class RuntimeError : public std::runtime_error {
public:
  RuntimeError(TenonStatus status, const char *message) : runtime_error(message), status(status) {}

  TenonStatus status;
};

namespace detail {

inline void check(TenonStatus status) {
  if (status != TENON_OK)
    throw RuntimeError(status, tenon_last_error());
}

template <auto release>
struct Release {
  template <typename Handle>
  void operator()(Handle *handle) const {
    release(handle);
  }
};

template <typename Handle, auto release>
using Unique = std::unique_ptr<Handle, Release<release>>;

/// Calls a function whose last parameter receives a new handle.
template <typename Handle, typename Function, typename... Arguments>
Handle *create(Function function, Arguments... arguments) {
  Handle *handle = nullptr;
  check(function(arguments..., &handle));
  return handle;
}

template <typename Options>
Options sized(Options options) {
  options.size = sizeof options;
  return options;
}

inline std::string takeJson(char *json) { return Unique<char, tenon_json_free>(json).get(); }

} // namespace detail

/// The TenonType of a C++ type.
template <typename Element>
constexpr TenonType typeOf() {
  using Plain = std::remove_cv_t<Element>;
  static_assert(std::is_arithmetic_v<Plain> && sizeof(Plain) <= 8, "not a tensor's element type");
  constexpr TenonType integers[2][4] = {{TENON_UINT8, TENON_UINT16, TENON_UINT32, TENON_UINT64},
                                        {TENON_INT8, TENON_INT16, TENON_INT32, TENON_INT64}};
  if (std::is_same_v<Plain, bool>)
    return TENON_BOOL;
  if (std::is_floating_point_v<Plain>)
    return sizeof(Plain) == 4 ? TENON_FLOAT32 : TENON_FLOAT64;
  return integers[std::is_signed_v<Plain>][sizeof(Plain) == 8 ? 3 : sizeof(Plain) / 2];
}

/// An input or an output of a module. It lasts as long as the module, and so do its views.
struct TensorInfo {
  const char *name;
  TenonTensor tensor; ///< without data

  std::vector<int64_t> shape() const { return {tensor.shape, tensor.shape + tensor.rank}; }
  size_t bytes() const { return tenon_tensor_bytes(&tensor); }
  size_t count() const {
    size_t product = 1;
    for (int32_t axis = 0; axis < tensor.rank; ++axis)
      product *= static_cast<size_t>(tensor.shape[axis]);
    return product;
  }

  /// A tensor of this shape over `data`. A run checks the element type.
  template <typename Element>
  TenonTensor view(Element *data) const {
    return {const_cast<std::remove_cv_t<Element> *>(data), typeOf<Element>(), tensor.rank,
            tensor.shape, nullptr};
  }
  /// Takes the type on trust, which serves those that C++ lacks.
  TenonTensor view(void *data) const {
    return {data, tensor.type, tensor.rank, tensor.shape, nullptr};
  }
  TenonTensor view(TenonBuffer *buffer) const {
    return {nullptr, tensor.type, tensor.rank, tensor.shape, buffer};
  }
};

/// The tensors of one call: one tensor, a vector or a braced list. It copies nothing.
class Tensors {
public:
  Tensors(const TenonTensor *data, size_t size) : data(data), size(size) {}
  Tensors(const TenonTensor &tensor) : Tensors(&tensor, 1) {}
  Tensors(const std::vector<TenonTensor> &tensors) : Tensors(tensors.data(), tensors.size()) {}
  Tensors(std::initializer_list<TenonTensor> tensors) : Tensors(tensors.begin(), tensors.size()) {}

  const TenonTensor *data;
  size_t size;
};

class Pool {
public:
  explicit Pool(int threads = 0, TenonParallelFor parallelFor = nullptr, void *user = nullptr) {
    TenonPoolOptions options{sizeof options, threads, parallelFor, user};
    handle.reset(detail::create<TenonPool>(tenon_pool_create, &options));
  }
  TenonPool *get() const { return handle.get(); }

private:
  detail::Unique<TenonPool, tenon_pool_free> handle;
};

class Buffer {
public:
  explicit Buffer(TenonBuffer *buffer) : handle(buffer) {}
  void write(const void *data, size_t bytes) {
    detail::check(tenon_buffer_write(get(), data, bytes));
  }
  void read(void *data, size_t bytes) const {
    detail::check(tenon_buffer_read(get(), data, bytes));
  }
  TenonBuffer *get() const { return handle.get(); }

private:
  detail::Unique<TenonBuffer, tenon_buffer_free> handle;
};

/// A submitted run. Like the future of std::async, it waits for the run when it is destroyed, so
/// that memory declared before it is never freed under the run.
class Future {
public:
  explicit Future(TenonJob *job) : handle(job) {}

  /// Waits, and throws the run's error if it had one.
  void get() const { detail::check(tenon_job_wait(handle.get())); }
  bool waitFor(std::chrono::duration<double> time) const {
    return tenon_job_wait_for(handle.get(), time.count());
  }
  bool ready() const { return waitFor({}); }
  /// Lets the run go on alone. Its tensors' elements must outlive it.
  void detach() { tenon_job_free(handle.release()); }

private:
  static void finish(TenonJob *job) {
    tenon_job_wait(job);
    tenon_job_free(job);
  }

  detail::Unique<TenonJob, finish> handle;
};

class Timer {
public:
  explicit Timer(TenonTimer *timer) : handle(timer) {}
  void stop() { tenon_timer_stop(handle.get()); }
  double seconds() const { return tenon_timer_read(handle.get()).seconds; }
  double deviceSeconds() const { return tenon_timer_read(handle.get()).device_seconds; }

private:
  detail::Unique<TenonTimer, tenon_timer_free> handle;
};

/// The `size` of options is set for you.
class Module {
public:
  explicit Module(const std::string &path, TenonLoadOptions options = {}) {
    options = detail::sized(options);
    handle.reset(detail::create<TenonModule>(tenon_module_load, path.c_str(), &options));
  }
  static Module fromMemory(const void *bytes, size_t size, TenonLoadOptions options = {}) {
    options = detail::sized(options);
    return Module(detail::create<TenonModule>(tenon_module_load_memory, bytes, size, &options));
  }
  static Module fromDescriptor(int descriptor, TenonLoadOptions options = {}) {
    options = detail::sized(options);
    return Module(detail::create<TenonModule>(tenon_module_load_descriptor, descriptor, &options));
  }

  size_t variantCount() const { return tenon_module_variant_count(get()); }
  std::vector<TensorInfo> inputs(size_t variant = 0) const {
    return list(tenon_module_input, variant, tenon_module_input_count(get()));
  }
  std::vector<TensorInfo> outputs(size_t variant = 0) const {
    return list(tenon_module_output, variant, tenon_module_output_count(get()));
  }
  const char *manifest() const { return tenon_module_manifest(get()); }
  void checkWeights() const { detail::check(tenon_module_check_weights(get())); }

  Buffer createBuffer(size_t bytes) const {
    return Buffer(detail::create<TenonBuffer>(tenon_buffer_create, get(), bytes));
  }
  [[nodiscard]] Timer timer() const {
    return Timer(detail::create<TenonTimer>(tenon_timer_start, get()));
  }
  [[nodiscard]] Future runAsync(Tensors inputs, Tensors outputs, TenonCallback callback = nullptr,
                                void *user = nullptr) const {
    return Future(detail::create<TenonJob>(tenon_run_async, get(), inputs.data, inputs.size,
                                           outputs.data, outputs.size, callback, user));
  }

  TenonModule *get() const { return handle.get(); }

private:
  explicit Module(TenonModule *module) : handle(module) {}

  std::vector<TensorInfo> list(decltype(tenon_module_input) describe, size_t variant,
                               size_t count) const {
    std::vector<TensorInfo> infos(count);
    for (size_t index = 0; index < count; ++index)
      detail::check(describe(get(), variant, index, &infos[index].name, &infos[index].tensor));
    return infos;
  }

  detail::Unique<TenonModule, tenon_module_free> handle;
};

struct Measurement {
  double median; ///< seconds for one repeat
  std::vector<double> samples;
  int64_t batch;
};

namespace detail {

inline Measurement takeMeasurement(TenonMeasurement *result) {
  Unique<TenonMeasurement, tenon_measurement_free> owner(result);
  return {result->median, {result->samples, result->samples + result->sample_count}, result->batch};
}

} // namespace detail

class Context {
public:
  explicit Context(const Module &module)
      : handle(detail::create<TenonContext>(tenon_context_create, module.get())),
        outputCount(tenon_module_output_count(module.get())) {}

  /// The outputs for these inputs, without data.
  std::vector<TenonTensor> describeOutputs(Tensors inputs) {
    std::vector<TenonTensor> outputs(outputCount);
    detail::check(
        tenon_describe_outputs(get(), inputs.data, inputs.size, outputs.data(), outputs.size()));
    return outputs;
  }
  void run(Tensors inputs, Tensors outputs) {
    detail::check(tenon_run(get(), inputs.data, inputs.size, outputs.data, outputs.size));
  }
  Measurement benchmark(Tensors inputs, Tensors outputs, TenonMeasureOptions options = {}) {
    options = detail::sized(options);
    return detail::takeMeasurement(detail::create<TenonMeasurement>(
        tenon_benchmark, get(), inputs.data, inputs.size, outputs.data, outputs.size, &options));
  }
  /// Returns JSON.
  std::string profile(Tensors inputs, Tensors outputs, TenonMeasureOptions options = {}) {
    options = detail::sized(options);
    return detail::takeJson(detail::create<char>(tenon_profile, get(), inputs.data, inputs.size,
                                                 outputs.data, outputs.size, &options));
  }

  TenonContext *get() const { return handle.get(); }

private:
  detail::Unique<TenonContext, tenon_context_free> handle;
  size_t outputCount;
};

/// Times `work()`. What that throws comes out of here.
template <typename Work>
Measurement measure(Work work, TenonMeasureOptions options = {}) {
  struct State {
    Work &work;
    std::exception_ptr error;
  } state{work, nullptr};
  auto repeat = [](void *user, int64_t repeats) {
    State &shared = *static_cast<State *>(user);
    try {
      for (; repeats > 0; --repeats)
        shared.work();
      return TENON_OK;
    } catch (...) {
      shared.error = std::current_exception();
      return TENON_STOPPED;
    }
  };
  options = detail::sized(options);
  TenonMeasurement *result = nullptr;
  TenonStatus status = tenon_measure(repeat, &state, &options, &result);
  if (state.error)
    std::rethrow_exception(state.error);
  detail::check(status);
  return detail::takeMeasurement(result);
}

/// Returns JSON.
inline std::string devices() { return detail::takeJson(detail::create<char>(tenon_devices)); }

} // namespace v1
} // namespace tenon
#endif
