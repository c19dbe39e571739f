#include "runtime/opencl/OpenClExecutor.h"

#include "runtime/Error.h"
#include "runtime/opencl/DeviceAddress.h"

#include <algorithm>
#include <exception>

namespace tenon::runtime::opencl {

using Activity = Recording::Activity;

/// An argument is two parameters: a buffer, and an offset into it.
static void bind(cl_kernel kernel, size_t argument, BufferOffset place) {
  auto first = static_cast<cl_uint>(2 * argument);
  const char *action = "set a kernel's argument";
  check(api().SetKernelArg(kernel, first, sizeof(cl_mem), &place.memory), action);
  check(api().SetKernelArg(kernel, first + 1, sizeof place.offset, &place.offset), action);
}

static cl_mem memoryOf(const TenonTensor &tensor) {
  return static_cast<const DeviceBuffer *>(tensor.buffer)->get();
}

/// Takes the launches of one run. An exception cannot pass through the host program, so it is kept
/// until that returns.
struct OpenClExecutor::QueueingHost : TenonHost {
  static int32_t enqueue(TenonHost *host, int32_t step, TenonKernel, void *const *arguments,
                         intptr_t groups) noexcept {
    auto &self = *static_cast<QueueingHost *>(host);
    try {
      if (groups > 0)
        self.executor.enqueueKernel(self.plan, step, arguments, groups, self.log);
      return 0;
    } catch (...) {
      self.error = std::current_exception();
      return 1;
    }
  }

  const OpenClExecutor &executor;
  Plan &plan;
  EventLog &log;
  std::exception_ptr error;
};

OpenClExecutor::OpenClExecutor(const OpenClProgram &program)
    : program(program), queue(program.connection->createQueue()),
      plans(program.file.manifest.variants.size()),
      inputCount(program.file.manifest.variants.front().inputs.size()),
      slots(inputCount + program.file.manifest.variants.front().outputs.size()) {
  for (size_t port = 0; port < slots.size(); ++port)
    portAddresses.push_back(DeviceAddress::startOf(DeviceAddress::FirstPort + port));
}

OpenClExecutor::Plan OpenClExecutor::createPlan(const Variant &variant) const {
  const Connection &connection = *program.connection;
  if (variant.arenaBytes >> DeviceAddress::offsetBits)
    fail(TENON_UNSUPPORTED, "the model needs ", variant.arenaBytes,
         " bytes of working memory, which is more than any device has");
  Plan plan{.variant = &variant};
  plan.arena.segments = cutIntoSegments(variant.arenaRanges, connection.device.maxBufferBytes);
  for (ByteRange segment : plan.arena.segments)
    plan.arena.buffers.push_back(connection.allocate(segment.size(), "the model's working memory"));

  if (!std::ranges::all_of(variant.steps, [](const Step &step) { return step.failure.empty(); })) {
    plan.failed.resize(variant.steps.size());
    plan.failures = connection.allocate(plan.failed.size() * sizeof(cl_int), "failure flags");
  }
  for (size_t step = 0; step < variant.steps.size(); ++step)
    plan.commands.push_back(createCommand(plan, step));
  return plan;
}

OpenClExecutor::Command OpenClExecutor::createCommand(const Plan &plan, size_t step) const {
  const Step &described = plan.variant->steps[step];
  Kernel kernel = program.createKernel(described.name);
  size_t arguments = query<cl_uint>(api().GetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS) / 2;
  // The last argument of a kernel that can fail is its flag, which the host program does not pass.
  if (!described.failure.empty())
    bind(kernel.get(), --arguments, {plan.failures.get(), step * sizeof(cl_int)});
  return {std::move(kernel), std::vector<const void *>(arguments)};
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
    Slot &slot = slots[index];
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

int32_t OpenClExecutor::enqueueKernels(Plan &plan, EventLog &log) const {
  size_t flagBytes = plan.failed.size() * sizeof(cl_int);
  if (cl_int zero = 0; plan.failures)
    check(api().EnqueueFillBuffer(queue.get(), plan.failures.get(), &zero, sizeof zero, 0,
                                  flagBytes, 0, nullptr, nullptr),
          "clear the failure flags");

  QueueingHost host{{QueueingHost::enqueue}, *this, plan, log};
  TenonCall call{.size = sizeof call,
                 .inputs = portAddresses.data(),
                 .outputs = portAddresses.data() + inputCount,
                 .weights = DeviceAddress::startOf(DeviceAddress::Weights),
                 .arena = DeviceAddress::startOf(DeviceAddress::Arena),
                 .host = &host};
  int32_t status = program.hostCode.run(*plan.variant, call);
  if (host.error)
    std::rethrow_exception(host.error);

  if (plan.failures)
    check(api().EnqueueReadBuffer(queue.get(), plan.failures.get(), CL_FALSE, 0, flagBytes,
                                  plan.failed.data(), 0, nullptr, nullptr),
          "read the failure flags");
  return status;
}

void OpenClExecutor::enqueueKernel(Plan &plan, size_t step, void *const *arguments, size_t groups,
                                   EventLog &log) const {
  Command &command = plan.commands.at(step);
  cl_kernel kernel = command.kernel.get();
  for (size_t index = 0; index < command.bound.size(); ++index) {
    DeviceAddress address(arguments[index]);
    // The same address of an input or an output may be in another buffer at each run.
    if (address.buffer >= DeviceAddress::FirstPort) {
      const Slot &slot = slots.at(address.buffer - DeviceAddress::FirstPort);
      bind(kernel, index, {slot.current, address.offset});
    } else if (arguments[index] != command.bound[index]) {
      const SegmentedMemory &memory =
          address.buffer == DeviceAddress::Weights ? program.weights : plan.arena;
      bind(kernel, index, memory.locate(address.offset));
    }
    command.bound[index] = arguments[index];
  }

  const Step &described = plan.variant->steps[step];
  size_t items = groups * described.workGroup;
  cl_int code = log.add(Activity::Kernel, step, [&](cl_event *event) {
    return api().EnqueueNDRangeKernel(queue.get(), kernel, 1, nullptr, &items, &described.workGroup,
                                      0, nullptr, event);
  });
  if (code != CL_SUCCESS)
    failWithCode(code, concat("launch the kernel ", quote(described.name)));
}

void OpenClExecutor::enqueueOutputs(const Variant &variant, Tensors outputs, EventLog &log) const {
  for (size_t index = 0; index < outputs.size(); ++index) {
    size_t bytes = variant.outputs[index].bytes;
    auto copy = [&](cl_event *event) {
      return api().EnqueueReadBuffer(queue.get(), slots[inputCount + index].current, CL_FALSE, 0,
                                     bytes, outputs[index].data, 0, nullptr, event);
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
    slots[inputCount + index].current =
        outputs[index].buffer ? memoryOf(outputs[index])
                              : ownMemory(slots[inputCount + index], variant.outputs[index]);

  EventLog log(recording);
  int32_t status = 0;
  try {
    enqueueInputs(variant, inputs, outputs, log);
    status = enqueueKernels(*plan, log);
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
  if (status)
    failInStep(variant.steps.at(status - 1));
}

} // namespace tenon::runtime::opencl
