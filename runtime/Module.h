// A module that is ready to run. Any thread may use it.
#pragma once

#include "runtime/Device.h"
#include "runtime/JobQueue.h"
#include "runtime/LoadOptions.h"
#include "runtime/file/ModuleFile.h"
#include "runtime/timing/Timer.h"

#include <mutex>

namespace tenon::runtime {

class Context;

/// For each set of input shapes, the first variant that this CPU can run, or else the last.
std::vector<const Variant *> chooseVariants(const Manifest &manifest);

class Module {
public:
  Module(std::shared_ptr<const ModuleFile> file, const LoadOptions &options);
  ~Module();

  /// Fails if the module was loaded only for inspection.
  const Program &program() const;

  /// The variant for these inputs. The error otherwise says what was compiled.
  const Variant &select(Tensors inputs) const;

  /// A context borrowed from the module's idle ones, for callers that keep none.
  class Lease {
  public:
    explicit Lease(Module &module);
    Lease(const Lease &) = delete;
    ~Lease();
    Context &operator*() const { return *context; }
    Context *operator->() const { return context.get(); }

  private:
    Module &module;
    std::unique_ptr<Context> context;
  };

  const std::shared_ptr<const ModuleFile> file;
  const std::vector<const Variant *> variants; ///< from chooseVariants
  Timers timers;
  Seeds seeds;

  JobQueue &queue() { return queues.get(); }

private:
  struct IdleContexts {
    std::mutex mutex;
    std::vector<std::unique_ptr<Context>> contexts;
  };

  std::unique_ptr<Program> loaded;
  PerProcess<IdleContexts> idleContexts;
  PerProcess<JobQueue> queues;
};

/// These fail unless there is one tensor for each of `specs`. `role` is "input" or "output".
void checkCount(std::span<const TensorSpec> specs, size_t count, std::string_view role);
void checkTypes(std::span<const TensorSpec> specs, Tensors tensors, std::string_view role);

} // namespace tenon::runtime
