#include "runtime/api/ContextHandle.h"

#include <algorithm>

using namespace tenon::runtime;

TenonContext::TenonContext(std::shared_ptr<Module> shared)
    : module(std::move(shared)), context(*module),
      describedExtents(
          std::ranges::max(module->variants, {}, &Variant::outputExtents)->outputExtents),
      outputs(ownAll(*module->variants.front())), spareOutputs(ownAll(*module->variants.front())) {
  for (const Variant *variant : module->variants) {
    for (size_t index = 0; variant->isOpen && index < outputs.size(); ++index) {
      outputs[index]->reserve(variant->outputs[index]);
      spareOutputs[index]->reserve(variant->outputs[index]);
    }
  }
}

RunOptions TenonContext::beginRun() {
  cancelled.store(false, std::memory_order_relaxed);
  RunOptions options{.seed = nextSeed, .cancel = &cancelled, .state = state.get()};
  if (nextSeed)
    ++nextSeed->back();
  return options;
}

RunOptions TenonContext::beginAllocatingRun(Tensors inputs) {
  auto isRead = [&](const std::optional<OwnedOutput> &output) {
    return std::ranges::any_of(inputs,
                               [&](const TenonTensor &input) { return output->holds(input); });
  };
  if (std::ranges::any_of(outputs, isRead))
    outputs.swap(spareOutputs);
  RunOptions options = beginRun();
  options.owned = &outputs;
  return options;
}
