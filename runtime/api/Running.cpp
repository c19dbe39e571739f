// The C ABI: runs, their buffers, and asynchronous runs.
#include "runtime/api/Boundary.h"

using namespace tenon::runtime;

struct TenonJob {
  std::shared_ptr<Job> job;
};

size_t tenon_tensor_bytes(const TenonTensor *tensor) {
  const ElementType *type = tensor ? findType(tensor->type) : nullptr;
  if (!type)
    return 0;
  size_t bytes = type->bytes;
  for (int32_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

TenonStatus tenon_context_create(const TenonModule *module, TenonContext **context) {
  return guard([&] {
    TenonContext *&result = resultIn(context, "context");
    result = new TenonContext{required(module, "module").module};
  });
}

void tenon_context_free(TenonContext *context) { delete context; }

TenonStatus tenon_describe_outputs(TenonContext *context, const TenonTensor *inputs,
                                   size_t inputCount, TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    const Module &module = *required(context, "context").module;
    const Variant &variant = module.select(listOf(inputs, inputCount, "inputs"));
    checkCount(variant.outputs, listOf(outputs, outputCount, "outputs").size(), "output");
    for (size_t index = 0; index < outputCount; ++index) {
      TenonTensor described = variant.outputs[index].view(outputs[index].data);
      described.buffer = outputs[index].buffer;
      outputs[index] = described;
    }
  });
}

TenonStatus tenon_run(TenonContext *context, const TenonTensor *inputs, size_t inputCount,
                      const TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    required(context, "context")
        .context.run(listOf(inputs, inputCount, "inputs"), listOf(outputs, outputCount, "outputs"));
  });
}

TenonStatus tenon_buffer_create(const TenonModule *module, size_t bytes, TenonBuffer **buffer) {
  return guard([&] {
    TenonBuffer *&result = resultIn(buffer, "buffer");
    result = required(module, "module").module->program().createBuffer(bytes).release();
  });
}

void tenon_buffer_free(TenonBuffer *buffer) { delete buffer; }

static void checkCopy(const TenonBuffer *buffer, const void *data, size_t bytes) {
  if (bytes > required(buffer, "buffer").bytes)
    fail(TENON_BAD_ARGUMENT, "cannot copy ", bytes, " bytes: the buffer has ", buffer->bytes);
  listOf(static_cast<const char *>(data), bytes, "data");
}

TenonStatus tenon_buffer_write(TenonBuffer *buffer, const void *data, size_t bytes) {
  return guard([&] {
    checkCopy(buffer, data, bytes);
    buffer->write(data, bytes);
  });
}

TenonStatus tenon_buffer_read(const TenonBuffer *buffer, void *data, size_t bytes) {
  return guard([&] {
    checkCopy(buffer, data, bytes);
    buffer->read(data, bytes);
  });
}

TenonStatus tenon_run_async(const TenonModule *module, const TenonTensor *inputs, size_t inputCount,
                            const TenonTensor *outputs, size_t outputCount, TenonCallback callback,
                            void *user, TenonJob **job) {
  return guard([&] {
    if (job)
      *job = nullptr;
    Job::Callback report;
    if (callback)
      report = [callback, user](const Error *error) {
        callback(user, error ? error->status : TENON_OK, error ? error->what() : "");
      };
    // Nothing may fail once the run is queued.
    auto handle = std::make_unique<TenonJob>();
    handle->job =
        Job::submit(required(module, "module").module, listOf(inputs, inputCount, "inputs"),
                    listOf(outputs, outputCount, "outputs"), std::move(report));
    if (callback || !job)
      handle->job->hasten();
    if (job)
      *job = handle.release();
  });
}

TenonStatus tenon_job_wait(TenonJob *job) {
  return guard([&] { required(job, "job").job->wait(); });
}

int32_t tenon_job_wait_for(TenonJob *job, double seconds) {
  // If waiting is impossible, tenon_job_wait returns at once and says why.
  bool over = true;
  guard([&] { over = required(job, "job").job->waitFor(seconds); });
  return over;
}

void tenon_job_free(TenonJob *job) {
  if (job)
    job->job->hasten();
  delete job;
}
