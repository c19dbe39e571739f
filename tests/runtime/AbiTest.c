// Pins version 1 of the C ABI: this stops compiling or linking if a program built against it would
// break. Add to it, and change nothing.
#include <tenon/runtime.h>

#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define FIELD(type, field, offset, fieldType)                                                      \
  _Static_assert(offsetof(type, field) == (offset) &&                                              \
                     __builtin_types_compatible_p(__typeof__(((type *)0)->field), fieldType),      \
                 #type "." #field)
#define FUNCTION(result, name, ...)                                                                \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);      \
  result (*const pinned_##name)(__VA_ARGS__) = name

VALUE(TENON_ABI_VERSION, 1);

VALUE(TENON_OK, 0);
VALUE(TENON_BAD_ARGUMENT, 1);
VALUE(TENON_BAD_INPUT, 2);
VALUE(TENON_BAD_MODULE, 3);
VALUE(TENON_UNSUPPORTED, 4);
VALUE(TENON_DEVICE_ERROR, 5);
VALUE(TENON_SYSTEM_ERROR, 6);
VALUE(TENON_STOPPED, 7);

VALUE(TENON_FLOAT32, 1);
VALUE(TENON_UINT8, 2);
VALUE(TENON_INT8, 3);
VALUE(TENON_UINT16, 4);
VALUE(TENON_INT16, 5);
VALUE(TENON_INT32, 6);
VALUE(TENON_INT64, 7);
VALUE(TENON_BOOL, 9);
VALUE(TENON_FLOAT16, 10);
VALUE(TENON_FLOAT64, 11);
VALUE(TENON_UINT32, 12);
VALUE(TENON_UINT64, 13);
VALUE(TENON_BFLOAT16, 16);

VALUE(sizeof(TenonTensor), 32);
FIELD(TenonTensor, data, 0, void *);
FIELD(TenonTensor, type, 8, int32_t);
FIELD(TenonTensor, rank, 12, int32_t);
FIELD(TenonTensor, shape, 16, const int64_t *);
FIELD(TenonTensor, buffer, 24, TenonBuffer *);

VALUE(sizeof(TenonTimes), 16);
FIELD(TenonTimes, seconds, 0, double);
FIELD(TenonTimes, device_seconds, 8, double);

FIELD(TenonPoolOptions, size, 0, size_t);
FIELD(TenonPoolOptions, threads, 8, int32_t);
FIELD(TenonPoolOptions, parallel_for, 16,
      void (*)(void *, int32_t, void (*)(void *, int32_t), void *));
FIELD(TenonPoolOptions, user, 24, void *);

FIELD(TenonLoadOptions, size, 0, size_t);
FIELD(TenonLoadOptions, threads, 8, int32_t);
FIELD(TenonLoadOptions, inspect_only, 12, int32_t);
FIELD(TenonLoadOptions, pool, 16, TenonPool *);
FIELD(TenonLoadOptions, device, 24, const char *);
FIELD(TenonLoadOptions, seed, 32, const uint64_t *);

VALUE(sizeof(TenonDimension), 32);
FIELD(TenonDimension, name, 0, const char *);
FIELD(TenonDimension, min, 8, int64_t);
FIELD(TenonDimension, max, 16, int64_t);
FIELD(TenonDimension, typical, 24, int64_t);

FIELD(TenonMeasureOptions, size, 0, size_t);
FIELD(TenonMeasureOptions, min_seconds, 8, double);
FIELD(TenonMeasureOptions, max_seconds, 16, double);
FIELD(TenonMeasureOptions, min_samples, 24, int64_t);
FIELD(TenonMeasureOptions, max_samples, 32, int64_t);
FIELD(TenonMeasureOptions, max_repeats, 40, int64_t);
FIELD(TenonMeasureOptions, now, 48, int64_t (*)(void *));
FIELD(TenonMeasureOptions, stop, 56, int32_t (*)(void *));
FIELD(TenonMeasureOptions, user, 64, void *);

FIELD(TenonMeasurement, median, 0, double);
FIELD(TenonMeasurement, samples, 8, const double *);
FIELD(TenonMeasurement, sample_count, 16, size_t);
FIELD(TenonMeasurement, batch, 24, int64_t);

#define TENSORS const TenonTensor *, size_t
#define LOADING const TenonLoadOptions *, TenonModule **
#define PORT const TenonModule *, size_t, size_t, const char **, TenonTensor *

FUNCTION(int32_t, tenon_abi_version, void);
FUNCTION(const char *, tenon_last_error, void);
FUNCTION(size_t, tenon_tensor_bytes, const TenonTensor *);
FUNCTION(TenonStatus, tenon_pool_create, const TenonPoolOptions *, TenonPool **);
FUNCTION(void, tenon_pool_free, TenonPool *);
FUNCTION(TenonStatus, tenon_module_load, const char *, LOADING);
FUNCTION(TenonStatus, tenon_module_load_descriptor, int, LOADING);
FUNCTION(TenonStatus, tenon_module_load_memory, const void *, size_t, LOADING);
FUNCTION(void, tenon_module_free, TenonModule *);
FUNCTION(TenonStatus, tenon_module_check_weights, const TenonModule *);
FUNCTION(const char *, tenon_module_manifest, const TenonModule *);
FUNCTION(size_t, tenon_module_variant_count, const TenonModule *);
FUNCTION(size_t, tenon_module_input_count, const TenonModule *);
FUNCTION(size_t, tenon_module_output_count, const TenonModule *);
FUNCTION(TenonStatus, tenon_module_input, PORT);
FUNCTION(TenonStatus, tenon_module_output, PORT);
FUNCTION(TenonStatus, tenon_context_create, const TenonModule *, TenonContext **);
FUNCTION(void, tenon_context_free, TenonContext *);
FUNCTION(TenonStatus, tenon_describe_outputs, TenonContext *, TENSORS, TenonTensor *, size_t);
FUNCTION(TenonStatus, tenon_run, TenonContext *, TENSORS, TENSORS);
FUNCTION(TenonStatus, tenon_buffer_create, const TenonModule *, size_t, TenonBuffer **);
FUNCTION(void, tenon_buffer_free, TenonBuffer *);
FUNCTION(TenonStatus, tenon_buffer_write, TenonBuffer *, const void *, size_t);
FUNCTION(TenonStatus, tenon_buffer_read, const TenonBuffer *, void *, size_t);
FUNCTION(TenonStatus, tenon_run_async, const TenonModule *, TENSORS, TENSORS,
         void (*)(void *, TenonStatus, const char *), void *, TenonJob **);
FUNCTION(TenonStatus, tenon_job_wait, TenonJob *);
FUNCTION(int32_t, tenon_job_wait_for, TenonJob *, double);
FUNCTION(void, tenon_job_free, TenonJob *);
FUNCTION(TenonStatus, tenon_timer_start, const TenonModule *, TenonTimer **);
FUNCTION(void, tenon_timer_stop, TenonTimer *);
FUNCTION(TenonTimes, tenon_timer_read, const TenonTimer *);
FUNCTION(void, tenon_timer_free, TenonTimer *);
FUNCTION(TenonStatus, tenon_measure, TenonStatus (*)(void *, int64_t), void *,
         const TenonMeasureOptions *, TenonMeasurement **);
FUNCTION(TenonStatus, tenon_benchmark, TenonContext *, TENSORS, TENSORS,
         const TenonMeasureOptions *, TenonMeasurement **);
FUNCTION(void, tenon_measurement_free, TenonMeasurement *);
FUNCTION(TenonStatus, tenon_profile, TenonContext *, TENSORS, TENSORS, const TenonMeasureOptions *,
         char **);
FUNCTION(TenonStatus, tenon_devices, char **);
FUNCTION(void, tenon_json_free, char *);

#define AXIS const TenonModule *, size_t, size_t, size_t, TenonDimension *

FUNCTION(TenonStatus, tenon_module_input_dimension, AXIS);
FUNCTION(TenonStatus, tenon_module_output_dimension, AXIS);
FUNCTION(TenonStatus, tenon_run_allocating, TenonContext *, TENSORS, TenonTensor *, size_t);
FUNCTION(void, tenon_context_cancel, TenonContext *);
FUNCTION(void, tenon_context_seed, TenonContext *, uint64_t);
FUNCTION(TenonStatus, tenon_run_async_allocating, const TenonModule *, TENSORS,
         void (*)(void *, TenonStatus, const char *, TENSORS), void *, TenonJob **);
FUNCTION(TenonStatus, tenon_job_outputs, TenonJob *, TenonTensor *, size_t);
FUNCTION(void, tenon_job_cancel, TenonJob *);

FUNCTION(size_t, tenon_module_state_count, const TenonModule *);
FUNCTION(TenonStatus, tenon_module_state, PORT);
FUNCTION(TenonStatus, tenon_state_create, const TenonModule *, TenonState **);
FUNCTION(TenonStatus, tenon_state_copy, const TenonState *, TenonState **);
FUNCTION(void, tenon_state_free, TenonState *);
FUNCTION(TenonStatus, tenon_state_reset, TenonState *);
FUNCTION(TenonStatus, tenon_state_length, const TenonState *, int64_t *);
FUNCTION(TenonStatus, tenon_state_truncate, TenonState *, int64_t);
FUNCTION(TenonStatus, tenon_state_write, TenonState *, size_t, const TenonTensor *);
FUNCTION(TenonStatus, tenon_state_read, TenonState *, size_t, TenonTensor *);
FUNCTION(TenonStatus, tenon_context_set_state, TenonContext *, TenonState *);
FUNCTION(TenonStatus, tenon_run_async_with_state, const TenonModule *, TenonState *, TENSORS,
         TENSORS, void (*)(void *, TenonStatus, const char *, TENSORS), void *, TenonJob **);
