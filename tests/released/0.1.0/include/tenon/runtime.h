// Tenon's C interface: loads compiled modules, runs them and times them.
//
// A function that can fail returns a status, and leaves a message for tenon_last_error. Structs of
// options start with their own size, so that fields can be added: zero them, set `size`, and set
// what you need. Zero always means the default, and so does a null pointer to options. Handles may
// be freed in any order, since each keeps alive what it needs; freeing null does nothing.
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_ABI_VERSION 1
#define TENON_API __attribute__((visibility("default")))

/// The TENON_ABI_VERSION that the library was built with.
TENON_API int32_t tenon_abi_version(void);

// Errors

typedef enum TenonStatus {
  TENON_OK = 0,
  TENON_BAD_ARGUMENT = 1, ///< a null handle, an index out of range, an invalid option
  TENON_BAD_INPUT = 2,    ///< a tensor's type, shape or contents
  TENON_BAD_MODULE = 3,   ///< a file that is missing, damaged or not a module
  TENON_UNSUPPORTED = 4,  ///< a module that needs another CPU, a device or a newer runtime
  TENON_DEVICE_ERROR = 5, ///< the OpenCL driver failed
  TENON_SYSTEM_ERROR = 6, ///< out of memory, threads or descriptors
  TENON_STOPPED = 7,      ///< a callback asked to stop
} TenonStatus;

/// The message of this thread's latest failure, valid until its next one.
TENON_API const char *tenon_last_error(void);

// Tensors

/// Numbered as in ONNX.
typedef enum TenonType {
  TENON_FLOAT32 = 1,
  TENON_UINT8 = 2,
  TENON_INT8 = 3,
  TENON_UINT16 = 4,
  TENON_INT16 = 5,
  TENON_INT32 = 6,
  TENON_INT64 = 7,
  TENON_BOOL = 9,
  TENON_FLOAT16 = 10,
  TENON_FLOAT64 = 11,
  TENON_UINT32 = 12,
  TENON_UINT64 = 13,
  TENON_BFLOAT16 = 16,
} TenonType;

/// Memory on a module's device, for values that go from one run to the next.
typedef struct TenonBuffer TenonBuffer;

/// A view of row-major elements that the caller owns, at any alignment. Inputs are never written.
typedef struct TenonTensor {
  void *data;
  int32_t type; ///< a TenonType
  int32_t rank;
  const int64_t *shape;
  TenonBuffer *buffer; ///< if not null, it holds the elements, and `data` is ignored
} TenonTensor;

/// The size of the tensor's elements, or 0 if its type is unknown.
TENON_API size_t tenon_tensor_bytes(const TenonTensor *tensor);

// Thread pools

/// Threads that share the steps of a run. Any number of modules and threads may use one pool: a run
/// that finds it busy does its own work. It keeps working in the child of a fork.
typedef struct TenonPool TenonPool;

/// Calls task(closure, index) once for each index below `count`, on any threads and in any order,
/// and returns when all calls have.
typedef void (*TenonParallelFor)(void *user, int32_t count,
                                 void (*task)(void *closure, int32_t index), void *closure);

typedef struct TenonPoolOptions {
  size_t size;
  int32_t threads; ///< counting the caller; by default, what affinity and the cgroup's quota allow
  TenonParallelFor parallel_for; ///< if not null, the pool starts no thread and calls this instead
  void *user;                    ///< for `parallel_for`
} TenonPoolOptions;

TENON_API TenonStatus tenon_pool_create(const TenonPoolOptions *options, TenonPool **pool);
TENON_API void tenon_pool_free(TenonPool *pool);

// Modules

/// A compiled model. It is immutable, and any thread may use it. It holds native code: trust it as
/// you would a library.
typedef struct TenonModule TenonModule;

typedef struct TenonLoadOptions {
  size_t size;
  /// Threads of the module's own pool. By default, as many as it was compiled for, if allowed.
  int32_t threads;
  /// If not 0, none of the module's code is loaded. It can be described, whatever its target.
  int32_t inspect_only;
  TenonPool *pool;    ///< a pool to share, in place of `threads`
  const char *device; ///< for OpenCL: "gpu", "cpu", "accelerator", an index or a part of a name
} TenonLoadOptions;

/// Maps the file. Replace a loaded file by renaming another over it, never by writing to it.
TENON_API TenonStatus tenon_module_load(const char *path, const TenonLoadOptions *options,
                                        TenonModule **module);
/// Maps the file through a duplicate of `descriptor`, which the caller still owns.
TENON_API TenonStatus tenon_module_load_descriptor(int descriptor, const TenonLoadOptions *options,
                                                   TenonModule **module);
/// Copies the bytes, which the caller may then free.
TENON_API TenonStatus tenon_module_load_memory(const void *bytes, size_t size,
                                               const TenonLoadOptions *options,
                                               TenonModule **module);
/// Runs in flight still finish.
TENON_API void tenon_module_free(TenonModule *module);

/// Reads all weights and compares their checksum. Loading does so only when they are small.
TENON_API TenonStatus tenon_module_check_weights(const TenonModule *module);
/// The manifest as JSON, valid as long as the module.
TENON_API const char *tenon_module_manifest(const TenonModule *module);

/// A variant is one set of input shapes. All variants have the same names and types.
TENON_API size_t tenon_module_variant_count(const TenonModule *module);
TENON_API size_t tenon_module_input_count(const TenonModule *module);
TENON_API size_t tenon_module_output_count(const TenonModule *module);

/// Gives a name, and a tensor without data. Either may be null. Both last as long as the module.
TENON_API TenonStatus tenon_module_input(const TenonModule *module, size_t variant, size_t index,
                                         const char **name, TenonTensor *tensor);
TENON_API TenonStatus tenon_module_output(const TenonModule *module, size_t variant, size_t index,
                                          const char **name, TenonTensor *tensor);

// Running

/// The working memory of one run at a time. Give each thread its own.
typedef struct TenonContext TenonContext;

TENON_API TenonStatus tenon_context_create(const TenonModule *module, TenonContext **context);
TENON_API void tenon_context_free(TenonContext *context);

/// Sets the type, rank and shape that each output has for these inputs, and leaves its data alone.
/// The shapes are valid until the next call of this function with `context`, or until that is
/// freed.
TENON_API TenonStatus tenon_describe_outputs(TenonContext *context, const TenonTensor *inputs,
                                             size_t input_count, TenonTensor *outputs,
                                             size_t output_count);

/// Runs the variant that has the inputs' shapes. Tensors come in the model's order. An output may
/// overlap inputs, but not another output. On the CPU a run allocates nothing, except once for a
/// copy of a tensor that overlaps or is not aligned to its element. Denormal numbers count as zero
/// during the run; the caller's floating-point mode is restored.
TENON_API TenonStatus tenon_run(TenonContext *context, const TenonTensor *inputs,
                                size_t input_count, const TenonTensor *outputs,
                                size_t output_count);

// Device buffers

/// The buffer serves every module on the same device. Only one run at a time may write to it.
TENON_API TenonStatus tenon_buffer_create(const TenonModule *module, size_t bytes,
                                          TenonBuffer **buffer);
TENON_API void tenon_buffer_free(TenonBuffer *buffer);
TENON_API TenonStatus tenon_buffer_write(TenonBuffer *buffer, const void *data, size_t bytes);
TENON_API TenonStatus tenon_buffer_read(const TenonBuffer *buffer, void *data, size_t bytes);

// Running asynchronously

/// A run that was submitted. Any thread may wait for it.
typedef struct TenonJob TenonJob;

/// Called once when a run is over, on a thread of the runtime or on the one that waits for it.
/// `message` lasts for the call. It may submit runs and free handles, but must not wait for a run.
typedef void (*TenonCallback)(void *user, TenonStatus status, const char *message);

/// Queues a run and returns at once. A module's queued runs execute one by one, in order. The
/// tensors' elements must stay valid until the run is over; the structs and shapes need not. Every
/// error of the run, a wrong shape too, arrives through `callback` and `job`; either may be null.
TENON_API TenonStatus tenon_run_async(const TenonModule *module, const TenonTensor *inputs,
                                      size_t input_count, const TenonTensor *outputs,
                                      size_t output_count, TenonCallback callback, void *user,
                                      TenonJob **job);
/// Returns the run's status once it is over and its callback has returned. If the run is next and
/// has not begun, this thread does it.
TENON_API TenonStatus tenon_job_wait(TenonJob *job);
/// Returns 1 if the run is over within `seconds`, and 0 if not.
TENON_API int32_t tenon_job_wait_for(TenonJob *job, double seconds);
/// Neither waits for the run nor cancels it.
TENON_API void tenon_job_free(TenonJob *job);

// Timers

/// Times the runs of one module that the starting thread makes or submits while it is open. Timers
/// nest and overlap freely. Any thread may stop, read or free one.
typedef struct TenonTimer TenonTimer;

typedef struct TenonTimes {
  double seconds;        ///< wall time from start to stop
  double device_seconds; ///< what the device spent on the runs, by its own clock
} TenonTimes;

TENON_API TenonStatus tenon_timer_start(const TenonModule *module, TenonTimer **timer);
/// Stopping again changes nothing.
TENON_API void tenon_timer_stop(TenonTimer *timer);
/// The times so far, if the timer is still open.
TENON_API TenonTimes tenon_timer_read(const TenonTimer *timer);
/// The timer need not have been stopped.
TENON_API void tenon_timer_free(TenonTimer *timer);

// Measuring

/// Measuring ends when both minima are met or any maximum is, and gives at least one sample.
typedef struct TenonMeasureOptions {
  size_t size;
  double min_seconds;          ///< 0.2
  double max_seconds;          ///< 10, or twice `min_seconds` if that is more
  int64_t min_samples;         ///< 5, or 15 for a profile
  int64_t max_samples;         ///< 1,000
  int64_t max_repeats;         ///< of the work in all: 1,000,000,000
  int64_t (*now)(void *user);  ///< a clock in nanoseconds, in place of the system's
  int32_t (*stop)(void *user); ///< asked between samples; nonzero ends with TENON_STOPPED
  void *user;                  ///< for `now` and `stop`
} TenonMeasureOptions;

/// Only the runtime makes these, so fields can be added.
typedef struct TenonMeasurement {
  double median;         ///< seconds for one repeat
  const double *samples; ///< likewise, in the order taken
  size_t sample_count;
  int64_t batch; ///< the repeats that each sample is the mean of
} TenonMeasurement;

/// Does the work to be measured `repeats` times.
typedef TenonStatus (*TenonWork)(void *user, int64_t repeats);

/// Warms up, then times `work`, in batches if it is too short for the clock.
TENON_API TenonStatus tenon_measure(TenonWork work, void *user, const TenonMeasureOptions *options,
                                    TenonMeasurement **measurement);
/// Measures tenon_run.
TENON_API TenonStatus tenon_benchmark(TenonContext *context, const TenonTensor *inputs,
                                      size_t input_count, const TenonTensor *outputs,
                                      size_t output_count, const TenonMeasureOptions *options,
                                      TenonMeasurement **measurement);
TENON_API void tenon_measurement_free(TenonMeasurement *measurement);

// Reports

/// Measures where a run spends its time, and gives it as JSON: see docs/profiling.md.
TENON_API TenonStatus tenon_profile(TenonContext *context, const TenonTensor *inputs,
                                    size_t input_count, const TenonTensor *outputs,
                                    size_t output_count, const TenonMeasureOptions *options,
                                    char **json);
/// Lists the CPU and the OpenCL devices as JSON: see docs/c-and-cpp.md.
TENON_API TenonStatus tenon_devices(char **json);
TENON_API void tenon_json_free(char *json);

#ifdef __cplusplus
}
#endif
#endif
