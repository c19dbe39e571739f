// A module on the CPU: its loaded code, and the pool that it runs on.
#pragma once

#include "runtime/Device.h"
#include "runtime/LoadOptions.h"
#include "runtime/ModuleAbi.h"
#include "runtime/cpu/SharedObject.h"

#include <algorithm>

namespace tenon::runtime {

/// How many threads may share a run, counting the caller.
int threadsFor(const Manifest &manifest, const LoadOptions &options);

/// It starts as zeros, at a cache line. Pages of a large one take memory only once they are used.
class HostBuffer final : public Buffer {
public:
  explicit HostBuffer(size_t bytes);
  ~HostBuffer() override { free(allocation); }

  void write(const void *from, size_t count) override {
    std::copy_n(static_cast<const char *>(from), count, data);
  }
  void read(void *to, size_t count) const override {
    std::copy_n(data, count, static_cast<char *>(to));
  }
  void copy(size_t offset, const Buffer &from, size_t fromOffset, size_t count) override {
    std::copy_n(static_cast<const HostBuffer &>(from).data + fromOffset, count, data + offset);
  }

  char *data;

private:
  void *allocation;
};

class CpuProgram final : public Program {
public:
  struct Entry {
    void *function = nullptr;
    bool isFormat1 = false;
    Pool *pool = nullptr; ///< null if the variant has nothing to share
  };

  /// Fails with TENON_UNSUPPORTED, before any code is loaded, unless this CPU can run all
  /// `variants`. They and `file` must outlive this.
  CpuProgram(const ModuleFile &file, std::span<const Variant *const> variants,
             const LoadOptions &options);

  std::unique_ptr<Executor> createExecutor() const override;
  int32_t callEntry(const Variant &variant, const TenonCall &call) const override {
    return reinterpret_cast<TenonEntry *>(entries[variant.index].function)(&call);
  }
  std::unique_ptr<Buffer> createBuffer(size_t bytes) const override {
    return std::make_unique<HostBuffer>(bytes);
  }
  const void *memory() const override { return nullptr; }
  std::string deviceName() const override { return "cpu"; }
  int threads() const override { return threadCount; }

  const ModuleFile &file;
  const std::span<const Variant *const> variants;
  const Clock clock;
  std::vector<Entry> entries; ///< by the variant's index

private:
  void add(const Variant &variant);

  SharedObject code;
  std::shared_ptr<Pool> pool;
  int threadCount;
};

} // namespace tenon::runtime
