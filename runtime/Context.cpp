#include "runtime/Context.h"

#include "runtime/Error.h"

namespace tenon::runtime {

static void checkApart(const std::vector<TensorSpec> &specs, Tensors outputs) {
  for (size_t right = 1; right < outputs.size(); ++right) {
    for (size_t left = 0; left < right; ++left) {
      const TenonTensor &first = outputs[left], &second = outputs[right];
      if (first.buffer || second.buffer
              ? first.buffer == second.buffer
              : overlap(first.data, specs[left].bytes, second.data, specs[right].bytes))
        fail(TENON_BAD_INPUT, "outputs ", quote(specs[left].name), " and ",
             quote(specs[right].name), " overlap; give each its own memory");
    }
  }
}

Context::Context(Module &module) : module(module), executor(module.program().createExecutor()) {}

void Context::run(Tensors inputs, Tensors outputs, Timers::Ticket ticket) {
  if (!module.timers.anyOpen())
    return run(inputs, outputs);
  Recording recording;
  run(inputs, outputs, ticket, recording);
}

void Context::run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, Recording &recording) {
  executor->run(check(inputs, outputs), inputs, outputs, &recording);
  if (module.timers.anyOpen())
    module.timers.charge(ticket, recording.deviceNanoseconds);
}

const Variant &Context::check(Tensors inputs, Tensors outputs) const {
  const Variant &variant = module.select(inputs);
  checkTypes(variant.outputs, outputs, "output");
  for (size_t index = 0; index < inputs.size(); ++index)
    checkMemory(variant.inputs[index], inputs[index], "input");
  for (size_t index = 0; index < outputs.size(); ++index) {
    const TensorSpec &spec = variant.outputs[index];
    if (!spec.hasShapeOf(outputs[index]))
      fail(TENON_BAD_INPUT, "output ", quote(spec.name), " must have shape ", describe(spec.shape),
           ", but has ", describe(shapeOf(outputs[index])));
    checkMemory(spec, outputs[index], "output");
  }
  checkApart(variant.outputs, outputs);
  return variant;
}

void Context::checkMemory(const TensorSpec &spec, const TenonTensor &tensor,
                          std::string_view role) const {
  if (!tensor.buffer) {
    if (!tensor.data && spec.bytes)
      fail(TENON_BAD_ARGUMENT, role, " ", quote(spec.name), " has null data");
  } else if (tensor.buffer->memory != module.program().memory()) {
    fail(TENON_BAD_INPUT, role, " ", quote(spec.name),
         " is on another device than the module; copy it through the host");
  } else if (tensor.buffer->bytes < spec.bytes) {
    fail(TENON_BAD_INPUT, role, " ", quote(spec.name), " needs ", spec.bytes,
         " bytes, but its buffer has ", tensor.buffer->bytes);
  }
}

} // namespace tenon::runtime
