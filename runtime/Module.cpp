#include "runtime/Module.h"

#include "runtime/Context.h"
#include "runtime/Error.h"
#include "runtime/ShapeMismatch.h"
#include "runtime/cpu/CpuFeatures.h"
#include "runtime/cpu/CpuProgram.h"
#include "runtime/cpu/Pool.h"
#include "runtime/opencl/OpenClProgram.h"

#include <algorithm>

namespace tenon::runtime {

std::vector<const Variant *> chooseVariants(const Manifest &manifest) {
  std::vector<const Variant *> chosen;
  for (const Variant &variant : manifest.variants) {
    auto rival = std::ranges::find_if(chosen, [&](const Variant *other) {
      return std::ranges::equal(other->inputs, variant.inputs, {}, &TensorSpec::shape,
                                &TensorSpec::shape);
    });
    if (rival == chosen.end())
      chosen.push_back(&variant);
    else if (!missingFeatures((*rival)->features).empty())
      *rival = &variant;
  }
  return chosen;
}

Module::Module(std::shared_ptr<const ModuleFile> moduleFile, const LoadOptions &options)
    : file(std::move(moduleFile)), variants(chooseVariants(file->manifest)), timers(options.clock),
      seeds(options.seed) {
  if (options.threads < 0 || options.threads > Pool::maxThreads)
    fail(TENON_BAD_ARGUMENT, "threads must be from 1 to ", Pool::maxThreads, ", not ",
         options.threads);
  if (options.inspectOnly)
    return;
  if (file->manifest.device == "cpu")
    loaded = std::make_unique<CpuProgram>(*file, variants, options);
  else if (file->manifest.device == "opencl")
    loaded = std::make_unique<opencl::OpenClProgram>(*file, options.device);
  else
    fail(TENON_UNSUPPORTED, file->name, " was compiled for the device ",
         quote(file->manifest.device), ", which this runtime does not have");
}

Module::~Module() = default;

const Program &Module::program() const {
  if (!loaded)
    fail(TENON_BAD_ARGUMENT, file->name, " was loaded only for inspection, so it cannot run");
  return *loaded;
}

void checkCount(std::span<const TensorSpec> specs, size_t count, std::string_view role) {
  if (count == specs.size())
    return;
  constexpr size_t mostNamed = 6;
  std::span named = specs.first(std::min(specs.size(), mostNamed));
  fail(TENON_BAD_INPUT, "the module has ", specs.size(), " ", role,
       specs.size() == 1 ? " (" : "s (",
       join(named, ", ", [](const TensorSpec &spec) { return quote(spec.name); }),
       named.size() < specs.size() ? ", ..." : "", "), but got ", count);
}

void checkTypes(std::span<const TensorSpec> specs, Tensors tensors, std::string_view role) {
  checkCount(specs, tensors.size(), role);
  for (size_t index = 0; index < specs.size(); ++index) {
    const TenonTensor &tensor = tensors[index];
    if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.shape))
      fail(TENON_BAD_ARGUMENT, role, " ", quote(specs[index].name), " has rank ", tensor.rank,
           tensor.rank < 0 ? "" : " and a null shape");
    if (tensor.type != specs[index].type.code) {
      const ElementType *found = findType(tensor.type);
      fail(TENON_BAD_INPUT, role, " ", quote(specs[index].name), " must be ",
           specs[index].type.name, ", but is ", found ? found->name : "of an unknown type");
    }
  }
}

const Variant &Module::select(Tensors inputs) const {
  checkTypes(variants.front()->inputs, inputs, "input");
  for (const Variant *variant : variants)
    if (std::ranges::equal(variant->inputs, inputs, &TensorSpec::admits))
      return *variant;
  failOnShapes(variants, inputs);
}

Module::Lease::Lease(Module &module) : module(module) {
  IdleContexts &idle = module.idleContexts.get();
  std::unique_lock lock(idle.mutex);
  if (idle.contexts.empty()) {
    // Returning the new context must not allocate.
    idle.contexts.reserve(idle.contexts.capacity() + 1);
    lock.unlock();
    context = std::make_unique<Context>(module);
  } else {
    context = std::move(idle.contexts.back());
    idle.contexts.pop_back();
  }
}

Module::Lease::~Lease() {
  IdleContexts &idle = module.idleContexts.get();
  std::lock_guard lock(idle.mutex);
  idle.contexts.push_back(std::move(context));
}

} // namespace tenon::runtime
