#include "runtime/opencl/OpenClExecutor.h"

#include "runtime/Error.h"

#include <algorithm>

namespace tenon::runtime::opencl {

using Space = Argument::Space;
using Activity = Recording::Activity;

/// An argument is two parameters: a buffer, and an offset into it.
static void bind(cl_kernel kernel, size_t argument, cl_mem memory, cl_ulong offset) {
  auto first = static_cast<cl_uint>(2 * argument);
  check(api().SetKernelArg(kernel, first, sizeof(cl_mem), &memory), "set a kernel's argument");
  check(api().SetKernelArg(kernel, first + 1, sizeof offset, &offset), "set a kernel's argument");
}

static cl_mem memoryOf(const TenonTensor &tensor) {
  return static_cast<const DeviceBuffer *>(tensor.buffer)->get();
}

OpenClExecutor::OpenClExecutor(const OpenClProgram &program)
    : program(program), queue(program.connection->createQueue()),
      plans(program.file.manifest.variants.size()),
      inputSlots(program.file.manifest.variants.front().inputs.size()),
      outputSlots(program.file.manifest.variants.front().outputs.size()) {}

OpenClExecutor::Plan OpenClExecutor::createPlan(const Variant &variant) const {
  const Connection &connection = *program.connection;
  Plan plan{.arenaSegments = program.segmentsFor({&variant, 1}, Space::Arena)};
  for (ByteRange segment : plan.arenaSegments)
    plan.arena.push_back(connection.allocate(segment.size(), "the model's working memory"));

  for (size_t step = 0; step < variant.steps.size(); ++step) {
    for (const KernelLaunch &launch : variant.steps[step].launches) {
      if (std::ranges::count(launch.global, 0))
        continue;
      if (!plan.failures &&
          std::ranges::count(launch.arguments, Space::Failure, &Argument::space)) {
        plan.failed.resize(variant.steps.size());
        plan.failures = connection.allocate(plan.failed.size() * sizeof(cl_int), "failure flags");
      }
      plan.commands.push_back({step, &launch, program.createKernel(launch.kernel)});
      bindFixed(plan, plan.commands.back());
    }
  }
  return plan;
}

void OpenClExecutor::bindFixed(const Plan &plan, const Command &command) const {
  const std::vector<Argument> &arguments = command.launch->arguments;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const Argument &argument = arguments[index];
    auto bindIn = [&](const std::vector<ByteRange> &segments, const std::vector<Memory> &buffers) {
      if (argument.bytes == 0)
        return bind(command.kernel.get(), index, nullptr, 0);
      size_t segment = findSegment(segments, {argument.offset, argument.offset + argument.bytes});
      bind(command.kernel.get(), index, buffers[segment].get(),
           argument.offset - segments[segment].begin);
    };
    if (argument.space == Space::Weights)
      bindIn(program.weightSegments, program.weights);
    else if (argument.space == Space::Arena)
      bindIn(plan.arenaSegments, plan.arena);
    else if (argument.space == Space::Failure)
      bind(command.kernel.get(), index, plan.failures.get(), command.step * sizeof(cl_int));
  }
}

cl_mem OpenClExecutor::ownMemory(Slot &slot, const TensorSpec &spec) const {
  if (slot.ownBytes < spec.bytes) {
    slot.own = program.connection->allocate(spec.bytes, concat("the tensor ", quote(spec.name)));
    slot.ownBytes = spec.bytes;
  }
  return slot.own.get();
}

void OpenClExecutor::enqueueInputs(const Variant &variant, Tensors inputs, Tensors outputs,
                                   EventLog &log) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TenonTensor &input = inputs[index];
    Slot &slot = inputSlots[index];
    if (input.buffer && !std::ranges::count(outputs, input.buffer, &TenonTensor::buffer)) {
      slot.current = memoryOf(input);
      continue;
    }
    slot.current = ownMemory(slot, variant.inputs[index]);
    size_t bytes = variant.inputs[index].bytes;
    auto copy = [&](cl_event *event) {
      return input.buffer ? api().EnqueueCopyBuffer(queue.get(), memoryOf(input), slot.current, 0,
                                                    0, bytes, 0, nullptr, event)
                          : api().EnqueueWriteBuffer(queue.get(), slot.current, CL_FALSE, 0, bytes,
                                                     input.data, 0, nullptr, event);
    };
    if (bytes)
      check(log.add(Activity::Upload, index, copy), "copy an input to the device");
  }
}

void OpenClExecutor::enqueueKernels(Plan &plan, EventLog &log) const {
  size_t flagBytes = plan.failed.size() * sizeof(cl_int);
  if (cl_int zero = 0; plan.failures)
    check(api().EnqueueFillBuffer(queue.get(), plan.failures.get(), &zero, sizeof zero, 0,
                                  flagBytes, 0, nullptr, nullptr),
          "clear the failure flags");

  for (const Command &command : plan.commands) {
    const KernelLaunch &launch = *command.launch;
    for (size_t index = 0; index < launch.arguments.size(); ++index) {
      const Argument &argument = launch.arguments[index];
      if (argument.space == Space::Input || argument.space == Space::Output) {
        const std::vector<Slot> &slots = argument.space == Space::Input ? inputSlots : outputSlots;
        bind(command.kernel.get(), index, slots[argument.index].current, argument.offset);
      }
    }
    cl_int code = log.add(Activity::Kernel, command.step, [&](cl_event *event) {
      return api().EnqueueNDRangeKernel(
          queue.get(), command.kernel.get(), static_cast<cl_uint>(launch.global.size()), nullptr,
          launch.global.data(), launch.local.empty() ? nullptr : launch.local.data(), 0, nullptr,
          event);
    });
    if (code != CL_SUCCESS)
      failWithCode(code, concat("launch the kernel ", quote(launch.kernel)));
  }

  if (plan.failures)
    check(api().EnqueueReadBuffer(queue.get(), plan.failures.get(), CL_FALSE, 0, flagBytes,
                                  plan.failed.data(), 0, nullptr, nullptr),
          "read the failure flags");
}

void OpenClExecutor::enqueueOutputs(const Variant &variant, Tensors outputs, EventLog &log) const {
  for (size_t index = 0; index < outputs.size(); ++index) {
    size_t bytes = variant.outputs[index].bytes;
    auto copy = [&](cl_event *event) {
      return api().EnqueueReadBuffer(queue.get(), outputSlots[index].current, CL_FALSE, 0, bytes,
                                     outputs[index].data, 0, nullptr, event);
    };
    if (bytes && !outputs[index].buffer)
      check(log.add(Activity::Download, index, copy), "copy an output from the device");
  }
}

void OpenClExecutor::run(const Variant &variant, Tensors inputs, Tensors outputs,
                         Recording *recording) {
  const Api &functions = api();
  std::optional<Plan> &plan = plans[variant.index];
  if (!plan)
    plan = createPlan(variant);
  for (size_t index = 0; index < outputs.size(); ++index)
    outputSlots[index].current = outputs[index].buffer
                                     ? memoryOf(outputs[index])
                                     : ownMemory(outputSlots[index], variant.outputs[index]);

  EventLog log(recording);
  try {
    enqueueInputs(variant, inputs, outputs, log);
    enqueueKernels(*plan, log);
    enqueueOutputs(variant, outputs, log);
  } catch (...) {
    // What is queued already still uses the caller's memory.
    functions.Finish(queue.get());
    throw;
  }
  check(functions.Finish(queue.get()), "finish the run");
  log.summarize();

  auto failed = std::ranges::find_if(plan->failed, std::identity());
  if (failed != plan->failed.end())
    failInStep(variant.steps[failed - plan->failed.begin()]);
}

} // namespace tenon::runtime::opencl
