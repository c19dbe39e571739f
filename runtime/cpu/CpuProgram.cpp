#include "runtime/cpu/CpuProgram.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/cpu/FloatMode.h"
#include "runtime/cpu/Hosts.h"
#include "runtime/cpu/SharedObject.h"
#include "runtime/system/ThreadLimit.h"

#include <algorithm>
#include <cstring>

namespace tenon::runtime {
namespace {

class HostBuffer final : public Buffer {
public:
  explicit HostBuffer(size_t bytes) : Buffer(nullptr, bytes), data(new char[bytes]()) {}
  void write(const void *from, size_t count) override {
    std::copy_n(static_cast<const char *>(from), count, data.get());
  }
  void read(void *to, size_t count) const override {
    std::copy_n(data.get(), count, static_cast<char *>(to));
  }

  std::unique_ptr<char[]> data;
};

char *addressOf(const TenonTensor &tensor) {
  return tensor.buffer ? static_cast<HostBuffer *>(tensor.buffer)->data.get()
                       : static_cast<char *>(tensor.data);
}

class CpuProgram final : public Program {
public:
  struct Entry {
    TenonEntry function = nullptr;
    Pool *pool = nullptr; ///< null if the variant has nothing to share
  };

  CpuProgram(const ModuleFile &file, std::span<const Variant *const> variants,
             const LoadOptions &options)
      : file(file), code(file), entries(file.manifest.variants.size()), clock(options.clock),
        pool(options.pool), threadCount(threadsFor(file.manifest, options)) {
    for (const Variant *variant : variants)
      add(*variant);
  }

  std::unique_ptr<Executor> createExecutor() const override;
  std::unique_ptr<Buffer> createBuffer(size_t bytes) const override {
    return std::make_unique<HostBuffer>(bytes);
  }
  const void *memory() const override { return nullptr; }
  std::string deviceName() const override { return "cpu"; }
  int threads() const override { return threadCount; }

  const ModuleFile &file;
  SharedObject code;
  std::vector<Entry> entries; ///< by the variant's index
  Clock clock;
  std::shared_ptr<Pool> pool;
  int threadCount;
  size_t arenaBytes = 0;
  size_t scratchStride = cacheSpacing;

private:
  void add(const Variant &variant) {
    Entry &entry = entries[variant.index];
    entry.function = reinterpret_cast<TenonEntry>(code.find(variant.entry));
    if (!entry.function)
      fail(TENON_BAD_MODULE, file.name, " is damaged: it has no function ", quote(variant.entry));
    if (threadCount > 1 &&
        std::ranges::any_of(variant.steps, [](const Step &step) { return step.tiles > 1; })) {
      if (!pool)
        pool = std::make_shared<Pool>(threadCount);
      entry.pool = pool.get();
    }
    arenaBytes = std::max(arenaBytes, variant.arenaBytes);
    scratchStride = std::max(scratchStride, roundUp(variant.scratchBytes, cacheSpacing));
  }
};

class CpuExecutor final : public Executor {
public:
  explicit CpuExecutor(const CpuProgram &program)
      : program(program), weights(program.file.container.weights.data()),
        arena(Pages::allocate(program.arenaBytes)),
        scratch(Pages::allocate(program.scratchStride * (program.pool ? program.threadCount : 1))) {
    const Variant &any = program.file.manifest.variants.front();
    inputAddresses.resize(any.inputs.size());
    outputAddresses.resize(any.outputs.size());
    copies.resize(any.inputs.size() + any.outputs.size());
  }

  void run(const Variant &variant, Tensors inputs, Tensors outputs, Recording *recording) override {
    bool copiedOutputs = bindOutputs(variant, outputs);
    bindInputs(variant, inputs);
    const CpuProgram::Entry &entry = program.entries[variant.index];
    size_t failure = recording    ? callRecorded(entry, *recording)
                     : entry.pool ? callShared(entry)
                                  : call(entry, nullptr);
    if (failure) [[unlikely]]
      failInStep(variant.steps.at(failure - 1));
    if (copiedOutputs) [[unlikely]]
      copyBack(variant, outputs);
  }

private:
  static bool misaligned(const void *address, const TensorSpec &spec) {
    return reinterpret_cast<uintptr_t>(address) & (spec.type.bytes - 1);
  }

  [[gnu::noinline]] char *copyFor(size_t slot, size_t bytes) {
    if (!copies[slot].data() || copies[slot].size() < bytes)
      copies[slot] = Pages::allocate(bytes);
    return copies[slot].data();
  }

  /// Returns whether any output goes to a copy first.
  bool bindOutputs(const Variant &variant, Tensors outputs) {
    bool copied = false;
    for (size_t index = 0; index < outputs.size(); ++index) {
      char *address = addressOf(outputs[index]);
      if (misaligned(address, variant.outputs[index])) [[unlikely]] {
        address = copyFor(index, variant.outputs[index].bytes);
        copied = true;
      }
      outputAddresses[index] = address;
    }
    return copied;
  }

  void bindInputs(const Variant &variant, Tensors inputs) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const TensorSpec &spec = variant.inputs[index];
      const void *address = addressOf(inputs[index]);
      bool needsCopy = misaligned(address, spec);
      for (size_t output = 0; output < outputAddresses.size(); ++output)
        needsCopy |=
            overlap(address, spec.bytes, outputAddresses[output], variant.outputs[output].bytes);
      if (needsCopy) [[unlikely]]
        address =
            std::memcpy(copyFor(outputAddresses.size() + index, spec.bytes), address, spec.bytes);
      inputAddresses[index] = address;
    }
  }

  [[gnu::noinline]] void copyBack(const Variant &variant, Tensors outputs) const {
    for (size_t index = 0; index < outputs.size(); ++index)
      if (char *address = addressOf(outputs[index]); address != outputAddresses[index])
        std::memcpy(address, outputAddresses[index], variant.outputs[index].bytes);
  }

  int32_t call(const CpuProgram::Entry &entry, TenonHost *host) const {
    KernelFloatMode mode;
    return entry.function(inputAddresses.data(), outputAddresses.data(), weights, arena.data(),
                          scratch.data(), host);
  }

  [[gnu::noinline]] int32_t callShared(const CpuProgram::Entry &entry) const {
    PoolHost host(entry.pool, scratch.data(), program.scratchStride);
    return call(entry, &host);
  }

  [[gnu::noinline]] int32_t callRecorded(const CpuProgram::Entry &entry,
                                         Recording &recording) const {
    int64_t start = program.clock.now();
    int32_t failure;
    if (recording.detailed) {
      RecordingHost host(entry.pool, scratch.data(), program.scratchStride, program.clock,
                         recording);
      failure = call(entry, &host);
    } else {
      failure = entry.pool ? callShared(entry) : call(entry, nullptr);
    }
    recording.deviceNanoseconds = program.clock.now() - start;
    return failure;
  }

  const CpuProgram &program;
  const void *weights;
  Pages arena, scratch;
  std::vector<const void *> inputAddresses;
  std::vector<void *> outputAddresses;
  std::vector<Pages> copies; ///< of outputs and then inputs, made when first needed
};

std::unique_ptr<Executor> CpuProgram::createExecutor() const {
  return std::make_unique<CpuExecutor>(*this);
}

} // namespace

int threadsFor(const Manifest &manifest, const LoadOptions &options) {
  if (options.pool)
    return options.pool->threads;
  if (options.threads)
    return options.threads;
  size_t allowed = std::min(availableThreads(), Pool::maxThreads);
  return static_cast<int>(std::clamp<size_t>(manifest.threads, 1, allowed));
}

std::unique_ptr<Program> loadOnCpu(const ModuleFile &file, std::span<const Variant *const> variants,
                                   const LoadOptions &options) {
  if (!options.device.empty() && options.device != "cpu")
    fail(TENON_UNSUPPORTED, file.name, " was compiled for the CPU, so it cannot run on the device ",
         quote(options.device), "; compile it with --target opencl");
  if (file.manifest.arch != hostArch)
    fail(TENON_UNSUPPORTED, file.name, " was compiled for ", file.manifest.arch,
         ", so it cannot run on this ", hostArch, " machine");
  for (const Variant *variant : variants)
    if (std::vector<std::string> missing = missingFeatures(variant->features); !missing.empty())
      fail(TENON_UNSUPPORTED, file.name,
           " needs CPU features that this machine lacks: ", join(missing, ", ", std::identity()),
           "; compile it here with --target native, or for a lower level");
  return std::make_unique<CpuProgram>(file, variants, options);
}

} // namespace tenon::runtime
