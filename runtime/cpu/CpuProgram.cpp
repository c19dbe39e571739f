#include "runtime/cpu/CpuProgram.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuExecutor.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/cpu/Pool.h"
#include "runtime/system/ThreadLimit.h"

namespace tenon::runtime {

int threadsFor(const Manifest &manifest, const LoadOptions &options) {
  if (options.pool)
    return options.pool->threads;
  if (options.threads)
    return options.threads;
  size_t allowed = std::min(availableThreads(), Pool::maxThreads);
  return static_cast<int>(std::clamp<size_t>(manifest.threads, 1, allowed));
}

HostBuffer::HostBuffer(size_t bytes) : Buffer(nullptr, bytes) {
  constexpr size_t cacheLine = 64;
  allocation = bytes <= largestSize ? calloc(bytes + cacheLine, 1) : nullptr;
  if (!allocation)
    throw std::bad_alloc();
  data = static_cast<char *>(allocation) + -reinterpret_cast<uintptr_t>(allocation) % cacheLine;
}

static const ModuleFile &checkedForThisCpu(const ModuleFile &file,
                                           std::span<const Variant *const> variants,
                                           const LoadOptions &options) {
  if (!options.device.empty() && options.device != "cpu")
    fail(TENON_UNSUPPORTED, file.name, " was compiled for the CPU, so it cannot run on the device ",
         quote(options.device), "; compile it with --target opencl");
  if (file.manifest.arch != hostArch)
    fail(TENON_UNSUPPORTED, file.name, " was compiled for ", file.manifest.arch,
         ", so it cannot run on this ", hostArch, " machine",
         file.container.isWebAssembly ? "; load it with tenon.mjs, in Node or a browser" : "");
  for (const Variant *variant : variants)
    if (std::vector<std::string> missing = missingFeatures(variant->features); !missing.empty())
      fail(TENON_UNSUPPORTED, file.name,
           " needs CPU features that this machine lacks: ", join(missing, ", ", std::identity()),
           "; compile it here with --target native, or for a lower level");
  return file;
}

CpuProgram::CpuProgram(const ModuleFile &file, std::span<const Variant *const> variants,
                       const LoadOptions &options)
    : file(file), variants(variants), clock(options.clock), entries(file.manifest.variants.size()),
      code(checkedForThisCpu(file, variants, options)), pool(options.pool),
      threadCount(threadsFor(file.manifest, options)) {
  for (const Variant *variant : variants)
    add(*variant);
  // With few rows, a product waits on its weights, and with small pages on their addresses too.
  file.pages.collapse();
}

void CpuProgram::add(const Variant &variant) {
  Entry &entry = entries[variant.index];
  entry.function = code.find(variant.entry);
  entry.isFormat1 = file.manifest.format == 1;
  if (!entry.function)
    fail(TENON_BAD_MODULE, file.name, " is damaged: it has no function ", quote(variant.entry));
  auto mayBeShared = [](const Step &step) { return step.tasks > 1 || step.sizes > 0; };
  if (threadCount > 1 && std::ranges::any_of(variant.steps, mayBeShared)) {
    if (!pool)
      pool = std::make_shared<Pool>(threadCount);
    entry.pool = pool.get();
  }
}

std::unique_ptr<Executor> CpuProgram::createExecutor() const {
  return std::make_unique<CpuExecutor>(*this);
}

} // namespace tenon::runtime
