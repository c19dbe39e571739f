#include "runtime/opencl/OpenClExecutor.h"

#include "runtime/Error.h"
#include "runtime/Failures.h"
#include "runtime/opencl/DeviceAddress.h"

#include <algorithm>

namespace tenon::runtime::opencl {

using Activity = Recording::Activity;

template <typename Value>
static void setParameter(cl_kernel kernel, size_t parameter, const Value &value) {
  check(api().SetKernelArg(kernel, static_cast<cl_uint>(parameter), sizeof value, &value),
        "set a kernel's argument");
}

/// An address is two parameters: a buffer, and an offset into it.
static void bind(cl_kernel kernel, size_t firstParameter, BufferOffset place) {
  setParameter(kernel, firstParameter, place.memory);
  setParameter(kernel, firstParameter + 1, place.offset);
}

static cl_mem memoryOf(const TenonTensor &tensor) {
  return static_cast<const DeviceBuffer *>(tensor.buffer)->get();
}

/// Serves the host program of one run.
struct OpenClExecutor::QueueingHost : TenonHost, TenonMemory {
  QueueingHost(OpenClExecutor &executor, Run &run, Plan &plan, EventLog &log)
      : TenonHost{enqueue}, TenonMemory{.output = placeOutput,
                                        .reserve = growArena,
                                        .reserve_scratch = [](TenonMemory *memory,
                                                              int64_t) -> void * { return memory; },
                                        .read = readInteger},
        executor(executor), run(run), plan(plan), log(log) {}

  static int32_t enqueue(TenonHost *host, int32_t step, TenonKernel, void *const *arguments,
                         intptr_t groups) {
    auto &self = *static_cast<QueueingHost *>(host);
    return !self.run.attempt([&] {
      if (groups > 0)
        self.executor.enqueueKernel(self.plan, step, arguments, groups, self.log);
      // A loop could otherwise queue without end, and then not be cancelled.
      constexpr size_t mostQueued = 1024;
      if (self.run.variant->hasControlFlow && ++self.launches % mostQueued == 0)
        self.executor.finish(self.plan);
    });
  }

  static int32_t shouldStop(TenonMemory *memory) {
    return static_cast<QueueingHost *>(memory)->run.shouldStop();
  }

  static void *placeOutput(TenonMemory *memory, int32_t index, const int64_t *shape) {
    auto &self = *static_cast<QueueingHost *>(memory);
    OpenClExecutor &executor = self.executor;
    bool placed =
        self.run.attempt([&] { executor.placeOutput(index, self.run.settle(index, shape)); });
    return placed ? executor.slotAddresses[executor.firstOutput + index] : nullptr;
  }

  static void *growArena(TenonMemory *memory, int32_t arena, int64_t bytes, int64_t kept) {
    auto &self = *static_cast<QueueingHost *>(memory);
    OpenClExecutor &executor = self.executor;
    size_t index = executor.firstArena + arena;
    bool grown = self.run.attempt([&] {
      Slot &slot = executor.slots.at(index);
      slot.current = executor.grow(slot, bytes, kept, nullptr);
    });
    return grown ? executor.slotAddresses[index] : nullptr;
  }

  static int32_t readInteger(TenonMemory *memory, const void *address, int32_t bytes,
                             int64_t *value) {
    auto &self = *static_cast<QueueingHost *>(memory);
    *value = 0; // every host is little-endian, so a byte lands in the right place
    return !self.run.attempt([&] {
      BufferOffset place = self.executor.locate(self.plan, address);
      check(api().EnqueueReadBuffer(self.executor.queue.get(), place.memory, CL_TRUE, place.offset,
                                    bytes, value, 0, nullptr, nullptr),
            "read a size or a condition");
      // The value means nothing if an earlier kernel failed.
      if (self.plan.failures)
        self.executor.finish(self.plan);
    });
  }

  OpenClExecutor &executor;
  Run &run;
  Plan &plan;
  EventLog &log;
  size_t launches = 0;
};

OpenClExecutor::OpenClExecutor(const OpenClProgram &program)
    : program(program), queue(program.connection->createQueue()),
      plans(program.file.manifest.variants.size()), firstOutput(program.file.manifest.inputCount()),
      firstArena(firstOutput + program.file.manifest.variants.front().outputs.size()) {
  for (const Variant &variant : program.file.manifest.variants)
    slots.resize(std::max(slots.size(), firstArena + variant.maxArenaBytes.size()));
  for (size_t slot = 0; slot < slots.size(); ++slot)
    slotAddresses.push_back(DeviceAddress::startOf(DeviceAddress::FirstSlot + slot));
}

OpenClExecutor::Plan OpenClExecutor::createPlan(const Variant &variant) const {
  const Connection &connection = *program.connection;
  if (!variant.isOpen && variant.arenaBytes >> DeviceAddress::offsetBits)
    fail(TENON_UNSUPPORTED, "the model needs ", variant.arenaBytes,
         " bytes of working memory, which is more than any device has");
  Plan plan{.variant = &variant};
  if (!variant.isOpen)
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
  size_t parameters = query<cl_uint>(api().GetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  size_t flagParameters = described.failure.empty() ? 0 : 2;
  if (parameters < described.sizes + flagParameters)
    fail(TENON_BAD_MODULE, program.file.name, " is damaged: the kernel ", quote(described.name),
         " has too few parameters");
  // The last buffer of a kernel that can fail is its flag, which the host program does not pass.
  size_t firstSize = parameters - described.sizes, flag = firstSize - flagParameters;
  if (flagParameters)
    bind(kernel.get(), flag, {plan.failures.get(), step * sizeof(cl_int)});
  return {std::move(kernel), std::vector<const void *>(flag / 2), firstSize};
}

cl_mem OpenClExecutor::grow(Slot &slot, size_t bytes, size_t kept, const TensorSpec *tensor) const {
  if (bytes <= slot.ownBytes)
    return slot.own.get();
  const Connection &connection = *program.connection;
  kept = std::min(kept, slot.ownBytes);
  // A value that grows in a loop asks for a little more on each trip.
  if (!tensor)
    bytes = std::max<size_t>(bytes,
                             std::min<size_t>(2 * slot.ownBytes, connection.device.maxBufferBytes));
  Memory larger = connection.allocate(bytes, tensor ? concat("the tensor ", quote(tensor->name))
                                                    : "the model's working memory");
  if (kept)
    check(api().EnqueueCopyBuffer(queue.get(), slot.own.get(), larger.get(), 0, 0, kept, 0, nullptr,
                                  nullptr),
          "move the model's working memory");
  // The driver keeps the old buffer for as long as queued commands use it.
  slot.own = std::move(larger);
  slot.ownBytes = bytes;
  return slot.own.get();
}

void OpenClExecutor::reserveForBounds(const Variant &variant) {
  // A device's memory is real from the start, so a bound is taken at its word only if it is modest.
  size_t affordable = program.connection->device.maxBufferBytes / 4;
  auto reserve = [&](size_t slot, size_t bytes, const TensorSpec *tensor) {
    if (bytes <= affordable)
      grow(slots[slot], bytes, 0, tensor);
  };
  for (size_t slot = 0; const TensorSpec &input : variant.inputs)
    reserve(slot++, input.maxBytes.value_or(0), &input);
  for (size_t slot = firstOutput; const TensorSpec &output : variant.outputs)
    reserve(slot++, output.maxBytes.value_or(0), &output);
  for (size_t slot = firstArena; size_t bytes : variant.maxArenaBytes)
    reserve(slot++, bytes, nullptr);
}

void OpenClExecutor::placeOutput(size_t index, const Operand &output) {
  Slot &slot = slots[firstOutput + index];
  slot.current =
      output.tensor.buffer ? memoryOf(output.tensor) : grow(slot, output.bytes, 0, output.spec);
}

BufferOffset OpenClExecutor::locate(const Plan &plan, const void *pointer) const {
  DeviceAddress address(pointer);
  if (address.buffer >= DeviceAddress::FirstSlot)
    return {slots.at(address.buffer - DeviceAddress::FirstSlot).current, address.offset};
  return (address.buffer == DeviceAddress::Weights ? program.weights : plan.arena)
      .locate(address.offset);
}

void OpenClExecutor::enqueueInputs(const Run &run, EventLog &log) {
  for (size_t index = 0; index < run.inputs.size(); ++index) {
    const TenonTensor &input = run.inputs[index].tensor;
    Slot &slot = slots[index];
    auto sharesBuffer = [&](const Operand &output) { return output.tensor.buffer == input.buffer; };
    if (input.buffer && std::ranges::none_of(run.outputs, sharesBuffer)) {
      slot.current = memoryOf(input);
      continue;
    }
    size_t bytes = run.inputs[index].bytes;
    slot.current = grow(slot, bytes, 0, run.inputs[index].spec);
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

void OpenClExecutor::enqueueKernels(Run &run, Plan &plan, EventLog &log) {
  if (cl_int zero = 0; plan.failures)
    check(api().EnqueueFillBuffer(queue.get(), plan.failures.get(), &zero, sizeof zero, 0,
                                  plan.failed.size() * sizeof(cl_int), 0, nullptr, nullptr),
          "clear the failure flags");

  QueueingHost host(*this, run, plan, log);
  TenonCall call{.size = sizeof call,
                 .inputs = slotAddresses.data(),
                 .outputs = slotAddresses.data() + firstOutput,
                 .weights = DeviceAddress::startOf(DeviceAddress::Weights),
                 .arena = DeviceAddress::startOf(DeviceAddress::Arena),
                 .host = &host,
                 .memory = &host,
                 .should_stop = QueueingHost::shouldStop};
  run.describeTo(call);
  run.conclude(program.callEntry(*plan.variant, call), host);
}

void OpenClExecutor::enqueueKernel(Plan &plan, size_t step, void *const *arguments, size_t groups,
                                   EventLog &log) const {
  Command &command = plan.commands.at(step);
  cl_kernel kernel = command.kernel.get();
  size_t addresses = command.bound.size();
  for (size_t index = 0; index < addresses; ++index) {
    // The same address in a slot may be in another buffer at each launch.
    if (arguments[index] != command.bound[index] ||
        DeviceAddress(arguments[index]).buffer >= DeviceAddress::FirstSlot)
      bind(kernel, 2 * index, locate(plan, arguments[index]));
    command.bound[index] = arguments[index];
  }
  const Step &described = plan.variant->steps[step];
  for (size_t size = 0; size < described.sizes; ++size)
    setParameter<cl_long>(kernel, command.firstSize + size,
                          reinterpret_cast<intptr_t>(arguments[addresses + size]));

  size_t items = groups * described.workGroup;
  cl_int code = log.add(Activity::Kernel, step, [&](cl_event *event) {
    return api().EnqueueNDRangeKernel(queue.get(), kernel, 1, nullptr, &items, &described.workGroup,
                                      0, nullptr, event);
  });
  if (code != CL_SUCCESS)
    failWithCode(code, concat("launch the kernel ", quote(described.name)));
}

void OpenClExecutor::enqueueOutputs(const Run &run, EventLog &log) const {
  for (size_t index = 0; index < run.outputs.size(); ++index) {
    const Operand &output = run.outputs[index];
    auto copy = [&](cl_event *event) {
      return api().EnqueueReadBuffer(queue.get(), slots[firstOutput + index].current, CL_FALSE, 0,
                                     output.bytes, output.tensor.data, 0, nullptr, event);
    };
    if (output.bytes && !output.tensor.buffer)
      check(log.add(Activity::Download, index, copy), "copy an output from the device");
  }
}

void OpenClExecutor::finish(Plan &plan) const {
  if (plan.failures)
    check(api().EnqueueReadBuffer(queue.get(), plan.failures.get(), CL_FALSE, 0,
                                  plan.failed.size() * sizeof(cl_int), plan.failed.data(), 0,
                                  nullptr, nullptr),
          "read the failure flags");
  check(api().Finish(queue.get()), "finish the run");
  auto failed = std::ranges::find_if(plan.failed, std::identity());
  if (failed != plan.failed.end())
    failInStep(plan.variant->steps[failed - plan.failed.begin()]);
}

void OpenClExecutor::run(Run &run, Recording *recording) {
  const Api &functions = api();
  const Variant &variant = *run.variant;
  std::optional<Plan> &plan = plans[variant.index];
  if (!plan) {
    if (variant.isOpen)
      reserveForBounds(variant);
    plan = createPlan(variant);
  }
  for (size_t index = 0; !variant.isOpen && index < run.outputs.size(); ++index)
    placeOutput(index, run.outputs[index]);

  EventLog log(recording);
  try {
    enqueueInputs(run, log);
    enqueueKernels(run, *plan, log);
    enqueueOutputs(run, log);
    finish(*plan);
  } catch (...) {
    // What is queued already still uses the caller's memory.
    functions.Finish(queue.get());
    throw;
  }
  log.summarize();
}

} // namespace tenon::runtime::opencl
