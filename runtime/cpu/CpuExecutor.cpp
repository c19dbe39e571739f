#include "runtime/cpu/CpuExecutor.h"

#include "runtime/Failures.h"
#include "runtime/cpu/FloatMode.h"
#include "runtime/cpu/Hosts.h"

#include <cstring>

namespace tenon::runtime {

static char *addressOf(const TenonTensor &tensor) {
  return tensor.buffer ? static_cast<HostBuffer *>(tensor.buffer)->data
                       : static_cast<char *>(tensor.data);
}

static bool isAligned(const void *address, const TensorSpec &spec) {
  return (reinterpret_cast<uintptr_t>(address) & (spec.type.bytes - 1)) == 0;
}

template <auto method, typename... Arguments>
void *CpuExecutor::serve(TenonMemory *memory, Arguments... arguments) noexcept {
  auto &self = *static_cast<CpuExecutor *>(memory);
  void *address = nullptr;
  self.current->attempt([&] { address = (self.*method)(arguments...); });
  return address;
}

CpuExecutor::CpuExecutor(const CpuProgram &program)
    : TenonMemory{.output = serve<&CpuExecutor::placeOutput>,
                  .reserve = serve<&CpuExecutor::growArena>,
                  .reserve_scratch = serve<&CpuExecutor::growScratch>,
                  .update = serve<&CpuExecutor::updateState>},
      program(program), workspace(program.variants, program.threads()),
      addresses(program.file.manifest.inputCount() + program.file.manifest.outputCount()),
      copies(addresses.size()), results(addresses.data() + program.file.manifest.inputCount()),
      arguments{.size = sizeof arguments,
                .inputs = addresses.data(),
                .outputs = results,
                .weights = program.file.container.weights.data(),
                .arena = workspace.fixedArena.data(),
                .scratch = workspace.scratch.data} {
  arguments.should_stop = [](TenonMemory *self) -> int32_t {
    return static_cast<CpuExecutor *>(self)->current->shouldStop();
  };
  if (program.variants.front()->isOpen)
    settled.emplace(*program.variants.front(), workspace, results);
}

void *CpuExecutor::placeOutput(int32_t index, const int64_t *shape) {
  const Operand &operand = current->settle(index, shape);
  if (current->owns(index))
    results[index] = addressOf(operand.tensor);
  return results[index] ? results[index] : this; // an empty output may have no data
}

void *CpuExecutor::updateState(int32_t index, const int64_t *shape, int64_t begin, int64_t end) {
  const Operand &operand = current->update(index, shape, begin, end);
  return results[index] = addressOf(operand.tensor);
}

void *CpuExecutor::growArena(int32_t arena, int64_t bytes, int64_t kept) {
  return workspace.growArena(arena, bytes, kept, current->budget);
}

void *CpuExecutor::growScratch(int64_t bytes) {
  return workspace.growScratch(bytes, current->budget);
}

inline int32_t CpuExecutor::call(TenonHost *host) {
  arguments.host = host;
  KernelFloatMode mode;
  if (entry.isFormat1) [[unlikely]]
    return format1::callEntry(entry.function, arguments);
  return reinterpret_cast<TenonEntry *>(entry.function)(&arguments);
}

[[gnu::noinline]] int32_t CpuExecutor::callOnPool() {
  PoolHost host(entry.pool, workspace.scratch, variant->isOpen);
  int32_t status = call(&host);
  // A plain run at the same sizes will have nothing to share either, and is faster without a host.
  if (!host.hasUsedPool())
    entry.pool = nullptr;
  return status;
}

int32_t CpuExecutor::callRecorded(Recording &recording) {
  int64_t start = program.clock.now();
  int32_t failure;
  if (recording.detailed) {
    RecordingHost host(entry.pool, workspace.scratch, variant->isOpen, program.clock, recording);
    failure = call(&host);
  } else {
    failure = entry.pool ? callOnPool() : call(nullptr);
  }
  recording.deviceNanoseconds = program.clock.now() - start;
  return failure;
}

// A model may take less than a hundred nanoseconds, so this makes one pass over the tensors. It
// tests each for overlap with the whole span of the outputs, and leaves doubtful cases to `run`.
bool CpuExecutor::runIfPlain(Tensors inputs, Tensors outputs) {
  if (inputs.size() != inputCount || outputs.size() != outputCount) [[unlikely]]
    return false;
  uintptr_t outputsBegin = UINTPTR_MAX, outputsEnd = 0;
  auto take = [&](const TenonTensor &tensor, const TensorSpec &spec, void *&address) {
    address = tensor.data;
    auto begin = reinterpret_cast<uintptr_t>(tensor.data);
    return tensor.type == spec.type.code && spec.hasShapeOf(tensor) && !tensor.buffer && begin &&
           isAligned(tensor.data, spec) &&
           (begin >= outputsEnd || begin + spec.bytes <= outputsBegin);
  };

  void **address = addresses.data() + inputs.size();
  for (const TensorSpec *spec = plainOutputs; const TenonTensor &output : outputs) {
    if (!take(output, *spec, *address++)) [[unlikely]]
      return false;
    auto begin = reinterpret_cast<uintptr_t>(output.data);
    outputsBegin = std::min(outputsBegin, begin);
    outputsEnd = std::max(outputsEnd, begin + spec++->bytes);
  }
  address = addresses.data();
  for (const TensorSpec *spec = plainInputs; const TenonTensor &input : inputs)
    if (!take(input, *spec++, *address++)) [[unlikely]]
      return false;

  if (int32_t status = entry.pool ? callOnPool() : call(nullptr)) [[unlikely]]
    failWithStatus(*variant, status, failed);
  return true;
}

void CpuExecutor::run(Run &run, Recording *recording) {
  current = &run;
  variant = run.variant;
  entry = program.entries[variant->index];
  inputCount = outputCount = SIZE_MAX;
  arguments.memory = this;
  run.describeTo(arguments);
  bind();
  run.conclude(recording    ? callRecorded(*recording)
               : entry.pool ? callOnPool()
                            : call(nullptr),
               *this);
  for (void **result = results; const Operand &operand : run.outputs) {
    if (char *address = addressOf(operand.tensor); address != *result)
      std::memcpy(address, *result, operand.bytes);
    ++result;
  }
  if (!variant->takesSeed && !variant->hasControlFlow && variant->state.empty())
    allowPlainRuns();
}

void CpuExecutor::allowPlainRuns() {
  inputCount = current->inputs.size();
  outputCount = current->outputs.size();
  plainInputs = (settled ? settled->inputs : variant->inputs).data();
  plainOutputs = (settled ? settled->outputs : variant->outputs).data();
  if (settled) {
    settled->take(*current);
    arguments.shapes = settled->shapes.data();
    arguments.memory = &*settled;
  }
}

void CpuExecutor::bind() {
  const std::vector<Operand> &inputs = current->inputs, &outputs = current->outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto &[spec, tensor, bytes] = outputs[index];
    char *address = addressOf(tensor);
    results[index] = isAligned(address, *spec) ? address : copyFor(inputs.size() + index, bytes);
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const auto &[spec, tensor, bytes] = inputs[index];
    char *address = addressOf(tensor);
    bool needsCopy = !isAligned(address, *spec);
    for (size_t other = 0; other < variant->outputs.size(); ++other)
      needsCopy |= overlap(address, bytes, results[other], outputs[other].bytes);
    addresses[index] = needsCopy ? std::memcpy(copyFor(index, bytes), address, bytes) : address;
  }
}

char *CpuExecutor::copyFor(size_t slot, size_t bytes) {
  return copies[slot].growTo(bytes, 0, current->budget);
}

} // namespace tenon::runtime
