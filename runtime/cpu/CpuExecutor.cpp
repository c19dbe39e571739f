#include "runtime/cpu/CpuExecutor.h"

#include "runtime/cpu/FloatMode.h"
#include "runtime/cpu/Hosts.h"

#include <cstring>

namespace tenon::runtime {

static char *addressOf(const TenonTensor &tensor) {
  return tensor.buffer ? static_cast<HostBuffer *>(tensor.buffer)->data.get()
                       : static_cast<char *>(tensor.data);
}

static bool isAligned(const void *address, const TensorSpec &spec) {
  return (reinterpret_cast<uintptr_t>(address) & (spec.type.bytes - 1)) == 0;
}

CpuExecutor::CpuExecutor(const CpuProgram &program)
    : program(program), arena(Pages::allocate(program.arenaBytes)),
      scratch(Pages::allocate(program.scratchStride * program.threads())) {
  const Variant &any = program.file.manifest.variants.front();
  addresses.resize(any.inputs.size() + any.outputs.size());
  copies.resize(addresses.size());
  arguments = {.size = sizeof arguments,
               .inputs = addresses.data(),
               .outputs = addresses.data() + any.inputs.size(),
               .weights = program.file.container.weights.data(),
               .arena = arena.data(),
               .scratch = scratch.data()};
}

inline int32_t CpuExecutor::call(TenonHost *host) {
  arguments.host = host;
  KernelFloatMode mode;
  if (entry.isFormat1) [[unlikely]]
    return format1::callEntry(entry.function, arguments);
  return reinterpret_cast<TenonEntry *>(entry.function)(&arguments);
}

[[gnu::noinline]] int32_t CpuExecutor::callOnPool() {
  PoolHost host(entry.pool, scratch.data(), program.scratchStride);
  return call(&host);
}

int32_t CpuExecutor::callRecorded(Recording &recording) {
  int64_t start = program.clock.now();
  int32_t failure;
  if (recording.detailed) {
    RecordingHost host(entry.pool, scratch.data(), program.scratchStride, program.clock, recording);
    failure = call(&host);
  } else {
    failure = entry.pool ? callOnPool() : call(nullptr);
  }
  recording.deviceNanoseconds = program.clock.now() - start;
  return failure;
}

inline void CpuExecutor::check(int32_t failure) const {
  if (failure) [[unlikely]]
    failInStep(variant->steps.at(failure - 1));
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
  for (const TensorSpec *spec = variant->outputs.data(); const TenonTensor &output : outputs) {
    if (!take(output, *spec, *address++)) [[unlikely]]
      return false;
    auto begin = reinterpret_cast<uintptr_t>(output.data);
    outputsBegin = std::min(outputsBegin, begin);
    outputsEnd = std::max(outputsEnd, begin + spec++->bytes);
  }
  address = addresses.data();
  for (const TensorSpec *spec = variant->inputs.data(); const TenonTensor &input : inputs)
    if (!take(input, *spec++, *address++)) [[unlikely]]
      return false;

  check(entry.pool ? callOnPool() : call(nullptr));
  return true;
}

void CpuExecutor::run(const Variant &next, Tensors inputs, Tensors outputs, Recording *recording) {
  variant = &next;
  entry = program.entries[next.index];
  inputCount = inputs.size();
  outputCount = outputs.size();
  bind(inputs, outputs);
  check(recording ? callRecorded(*recording) : entry.pool ? callOnPool() : call(nullptr));
  for (size_t index = 0; index < outputCount; ++index)
    if (char *address = addressOf(outputs[index]); address != addresses[inputCount + index])
      std::memcpy(address, addresses[inputCount + index], variant->outputs[index].bytes);
}

void CpuExecutor::bind(Tensors inputs, Tensors outputs) {
  std::span<void *> results = std::span(addresses).subspan(inputCount);
  for (size_t index = 0; index < outputCount; ++index) {
    const TensorSpec &spec = variant->outputs[index];
    char *address = addressOf(outputs[index]);
    results[index] = isAligned(address, spec) ? address : copyFor(inputCount + index, spec.bytes);
  }
  for (size_t index = 0; index < inputCount; ++index) {
    const TensorSpec &spec = variant->inputs[index];
    char *address = addressOf(inputs[index]);
    bool needsCopy = !isAligned(address, spec);
    for (size_t output = 0; output < outputCount; ++output)
      needsCopy |= overlap(address, spec.bytes, results[output], variant->outputs[output].bytes);
    addresses[index] =
        needsCopy ? std::memcpy(copyFor(index, spec.bytes), address, spec.bytes) : address;
  }
}

char *CpuExecutor::copyFor(size_t slot, size_t bytes) {
  if (!copies[slot].data() || copies[slot].size() < bytes)
    copies[slot] = Pages::allocate(bytes);
  return copies[slot].data();
}

} // namespace tenon::runtime
