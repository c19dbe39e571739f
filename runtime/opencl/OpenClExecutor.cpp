#include "runtime/opencl/OpenClExecutor.h"

#include "runtime/Error.h"
#include "runtime/Failures.h"
#include "runtime/opencl/DeviceAddress.h"

#include <algorithm>

namespace tenon::runtime::opencl {

using Activity = Recording::Activity;

/// The last buffer of a kernel that can fail is its flag, which the host program does not pass.
static size_t flagParametersOf(const Step &step) { return step.failure.empty() ? 0 : 2; }

static cl_mem memoryOf(const TenonTensor &tensor) {
  return static_cast<const DeviceBuffer *>(tensor.buffer)->get();
}

/// Serves the host program of one run.
struct OpenClExecutor::QueueingHost : TenonHost, TenonMemory {
  QueueingHost(OpenClExecutor &executor, Run &run, Plan &plan)
      : TenonHost{enqueue}, TenonMemory{.output = placeOutput,
                                        .reserve = growArena,
                                        .reserve_scratch = [](TenonMemory *memory,
                                                              int64_t) -> void * { return memory; },
                                        .read = readInteger,
                                        .update = updateState},
        executor(executor), run(run), plan(plan) {}

  static int32_t enqueue(TenonHost *host, int32_t step, TenonKernel, void *const *arguments,
                         intptr_t groups) {
    auto &self = *static_cast<QueueingHost *>(host);
    return !self.run.attempt([&] {
      if (groups > 0)
        self.executor.enqueueKernel(self.plan, step, arguments, groups);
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
    return place(memory, index, [&](Run &run) { return run.settle(index, shape); });
  }

  static void *updateState(TenonMemory *memory, int32_t index, const int64_t *shape, int64_t begin,
                           int64_t end) {
    return place(memory, index, [&](Run &run) { return run.update(index, shape, begin, end); });
  }

  /// Gives output `index` device memory for the operand that `settle` returns. Null on failure.
  template <typename Settle>
  static void *place(TenonMemory *memory, int32_t index, Settle settle) {
    auto &self = *static_cast<QueueingHost *>(memory);
    OpenClExecutor &executor = self.executor;
    bool placed = self.run.attempt([&] { executor.placeOutput(index, settle(self.run)); });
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
      check(api().EnqueueReadBuffer(self.executor.queue.flushed(), place.memory, CL_TRUE,
                                    place.offset, bytes, value, 0, nullptr, nullptr),
            "read a size or a condition");
      // The value means nothing if an earlier kernel failed.
      if (self.plan.failures)
        self.executor.finish(self.plan);
    });
  }

  OpenClExecutor &executor;
  Run &run;
  Plan &plan;
  size_t launches = 0;
};

OpenClExecutor::OpenClExecutor(const OpenClProgram &program)
    : program(program), queue(*program.connection), plans(program.file.manifest.variants.size()),
      firstOutput(program.file.manifest.inputCount()),
      firstArena(firstOutput + program.file.manifest.outputCount()) {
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
    plan.kernels.push_back(createKernel(variant.steps[step], step));
  return plan;
}

StepKernel OpenClExecutor::createKernel(const Step &step, size_t index) const {
  Kernel kernel = program.createKernel(step.name);
  size_t parameters = query<cl_uint>(api().GetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
  size_t others = step.sizes + flagParametersOf(step);
  if (parameters < others || (parameters - others) % 2)
    fail(TENON_BAD_MODULE, program.file.name, " is damaged: the kernel ", quote(step.name),
         " has too few parameters");
  return {&step, index, std::move(kernel), std::vector<cl_ulong>(parameters)};
}

cl_mem OpenClExecutor::grow(Slot &slot, size_t bytes, size_t kept, const TensorSpec *tensor) {
  if (bytes <= slot.ownBytes)
    return slot.own.get();
  const Connection &connection = *program.connection;
  kept = std::min(kept, slot.ownBytes);
  // A value that grows in a loop asks for a little more on each trip.
  if (!tensor)
    bytes = std::max<size_t>(bytes,
                             std::min<size_t>(2 * slot.ownBytes, connection.device.maxBufferBytes));
  Memory larger = tensor
                      ? connection.allocateTensor(bytes, concat("the tensor ", quote(tensor->name)))
                      : connection.allocate(bytes, "the model's working memory");
  // The driver keeps the old buffer for as long as commands in its own queue use it.
  cl_command_queue commands = queue.flushed();
  if (kept)
    check(api().EnqueueCopyBuffer(commands, slot.own.get(), larger.get(), 0, 0, kept, 0, nullptr,
                                  nullptr),
          "move the model's working memory");
  slot.own = std::move(larger);
  slot.ownBytes = bytes;
  return slot.own.get();
}

void OpenClExecutor::reserveForBounds(const Variant &variant) {
  // Unlike the host's, a device's memory is committed when it is allocated. So only a modest bound
  // is reserved ahead.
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
      return input.buffer ? api().EnqueueCopyBuffer(queue.flushed(), memoryOf(input), slot.current,
                                                    0, 0, bytes, 0, nullptr, event)
                          : program.connection->transfers.upload(queue.flushed(), slot.current,
                                                                 input.data, bytes, event);
    };
    if (bytes)
      check(log.add(Activity::Upload, index, copy), "copy an input to the device");
  }
}

void OpenClExecutor::enqueueKernels(Run &run, Plan &plan) {
  if (cl_int zero = 0; plan.failures)
    check(api().EnqueueFillBuffer(queue.flushed(), plan.failures.get(), &zero, sizeof zero, 0,
                                  plan.failed.size() * sizeof(cl_int), 0, nullptr, nullptr),
          "clear the failure flags");

  QueueingHost host(*this, run, plan);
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

void OpenClExecutor::enqueueKernel(Plan &plan, size_t step, void *const *arguments, size_t groups) {
  // An address is two parameters: a buffer, and an offset into it.
  auto addAddress = [&](BufferOffset place) {
    queue.addArgument(reinterpret_cast<cl_ulong>(place.memory));
    queue.addArgument(place.offset);
  };
  StepKernel &kernel = plan.kernels.at(step);
  size_t sizes = kernel.step->sizes, flagParameters = flagParametersOf(*kernel.step);
  size_t addresses = (kernel.bound.size() - sizes - flagParameters) / 2;
  for (void *address : std::span(arguments, addresses))
    addAddress(locate(plan, address));
  if (flagParameters)
    addAddress({plan.failures.get(), step * sizeof(cl_int)});
  for (void *size : std::span(arguments + addresses, sizes))
    queue.addArgument(reinterpret_cast<cl_ulong>(size));
  queue.launch(kernel, groups);
}

void OpenClExecutor::enqueueOutputs(const Run &run, EventLog &log) {
  for (size_t index = 0; index < run.outputs.size(); ++index) {
    const Operand &output = run.outputs[index];
    auto copy = [&](cl_event *event) {
      return program.connection->transfers.download(queue.flushed(),
                                                    slots[firstOutput + index].current,
                                                    output.tensor.data, output.bytes, event);
    };
    if (output.bytes && !output.tensor.buffer)
      check(log.add(Activity::Download, index, copy), "copy an output from the device");
  }
}

void OpenClExecutor::finish(Plan &plan) {
  if (plan.failures)
    check(api().EnqueueReadBuffer(queue.flushed(), plan.failures.get(), CL_FALSE, 0,
                                  plan.failed.size() * sizeof(cl_int), plan.failed.data(), 0,
                                  nullptr, nullptr),
          "read the failure flags");
  check(api().Finish(queue.flushed()), "finish the run");
  auto failed = std::ranges::find_if(plan.failed, std::identity());
  if (failed != plan.failed.end())
    failInStep(plan.variant->steps[failed - plan.failed.begin()]);
}

void OpenClExecutor::run(Run &run, Recording *recording) {
  api(); // which fails after a fork
  const Variant &variant = *run.variant;
  EventLog log(recording);
  queue.start(log, !recording && !variant.hasControlFlow);
  std::optional<Plan> &plan = plans[variant.index];
  if (!plan) {
    if (variant.isOpen)
      reserveForBounds(variant);
    plan = createPlan(variant);
  }
  for (size_t index = 0; !variant.isOpen && index < run.outputs.size(); ++index)
    placeOutput(index, run.outputs[index]);

  try {
    enqueueInputs(run, log);
    enqueueKernels(run, *plan);
    enqueueOutputs(run, log);
    finish(*plan);
  } catch (...) {
    // What is queued already still uses the caller's memory.
    queue.drain();
    throw;
  }
  log.summarize();
}

} // namespace tenon::runtime::opencl
