// The C ABI: contexts, their runs, and buffers.
#include "runtime/OutputShapes.h"
#include "runtime/api/Boundary.h"
#include "runtime/api/ContextHandle.h"

using namespace tenon::runtime;

size_t tenon_tensor_bytes(const TenonTensor *tensor) {
  const ElementType *type = tensor ? findType(tensor->type) : nullptr;
  if (!type)
    return 0;
  size_t bytes = type->bytes;
  for (int32_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= std::max<int64_t>(tensor->shape[axis], 0);
  return bytes;
}

TenonStatus tenon_context_create(const TenonModule *module, TenonContext **context) {
  return guard([&] {
    TenonContext *&result = resultIn(context, "context");
    result = new TenonContext(required(module, "module").module);
  });
}

void tenon_context_free(TenonContext *context) { delete context; }

TenonStatus tenon_describe_outputs(TenonContext *context, const TenonTensor *inputs,
                                   size_t inputCount, TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    const Module &module = *required(context, "context").module;
    const Variant &variant = module.select(listOf(inputs, inputCount, "inputs"));
    checkCount(variant.outputs, listOf(outputs, outputCount, "outputs").size(), "output");
    findOutputShapes(module, variant, {inputs, inputCount}, StateLock(context->state).get(),
                     context->describedExtents);
    const int64_t *extents = context->describedExtents.data();
    for (size_t index = 0; index < outputCount; ++index) {
      const TensorSpec &spec = variant.outputs[index];
      TenonTensor described = spec.view(outputs[index].data);
      described.buffer = outputs[index].buffer;
      if (spec.isOpen)
        described.shape = extents;
      extents += described.rank;
      outputs[index] = described;
    }
  });
}

TenonStatus tenon_run(TenonContext *context, const TenonTensor *inputs, size_t inputCount,
                      const TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    Context &runner = required(context, "context").context;
    Tensors given = listOf(inputs, inputCount, "inputs"),
            wanted = listOf(outputs, outputCount, "outputs");
    if (!context->state && runner.runIfPlain(given, wanted)) [[likely]]
      return;
    StateLock lock(context->state);
    runner.run(given, wanted, context->beginRun());
  });
}

TenonStatus tenon_run_allocating(TenonContext *context, const TenonTensor *inputs,
                                 size_t inputCount, TenonTensor *outputs, size_t outputCount) {
  return guard([&] {
    const Module &module = *required(context, "context").module;
    Tensors given = listOf(inputs, inputCount, "inputs");
    checkCount(module.variants.front()->outputs, listOf(outputs, outputCount, "outputs").size(),
               "output");
    StateLock lock(context->state);
    context->context.run(given, {}, context->beginAllocatingRun(given));
    std::ranges::transform(context->outputs, outputs, [](auto &output) { return output->view(); });
  });
}

void tenon_context_cancel(TenonContext *context) {
  if (context)
    context->cancelled = true;
}

void tenon_context_seed(TenonContext *context, uint64_t seed) {
  if (context)
    context->nextSeed = {seed, 0};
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
