#include "runtime/Run.h"

#include "runtime/Failures.h"
#include "runtime/Module.h"
#include "runtime/State.h"
#include "runtime/system/MemoryLimit.h"

#include <algorithm>

namespace tenon::runtime {

static const TensorSpec &seedSpec() {
  static const auto &spec = *new TensorSpec{"seed", *findType(TENON_INT64), {2}, sizeof(Seed)};
  return spec;
}

Run::Run(Module &module)
    : inputs(module.file->manifest.inputCount()), outputs(module.file->manifest.outputCount()),
      module(module), deviceMemory(module.program().memory()), shapes(inputs.size()) {
  // The first use of either of these allocates, which a run within bounds must not.
  if (module.variants.front()->isOpen)
    availableMemory();
  if (module.variants.front()->takesSeed) {
    module.seeds.seed();
    inputs.back() = {&seedSpec(), seedSpec().view(seed.data()), sizeof seed};
    shapes.back() = seedSpec().shape.data();
  }
}

void Run::prepare(Tensors given, Tensors wanted, const RunOptions &runOptions) {
  options = runOptions;
  budget = {};
  nextQuestion = 0;
  variant = &module.select(given);
  for (size_t index = 0; index < given.size(); ++index) {
    inputs[index] = check(variant->inputs[index], given[index], "input");
    shapes[index] = given[index].shape;
  }
  takeOutputs(wanted);
  checkApart();
  takeState(given);
  if (variant->takesSeed)
    seed = options.seed ? *options.seed : module.seeds.next();
}

[[noreturn]] static void failOnOutput(const TensorSpec &spec, const std::string &shape,
                                      const TenonTensor &given) {
  fail(TENON_BAD_INPUT, "output ", quote(spec.name), " must have shape ", shape, ", but has ",
       describe(shapeOf(given)));
}

void Run::takeOutputs(Tensors wanted) {
  if (!options.owned || !wanted.empty())
    checkTypes(variant->outputs, wanted, "output");
  for (size_t index = 0; index < variant->outputs.size(); ++index) {
    const TensorSpec &spec = variant->outputs[index];
    if (owns(index)) {
      outputs[index] = {&spec};
      if (!variant->isOpen)
        settle(index, spec.shape.data());
    } else if (spec.admits(wanted[index])) {
      outputs[index] = check(spec, wanted[index], "output");
    } else {
      failOnOutput(spec, describe(spec), wanted[index]);
    }
  }
}

void Run::takeState(Tensors given) {
  State::prepare(options.state, module, *variant, given);
  for (size_t index = 0; index < variant->state.size(); ++index) {
    const TensorSpec &spec = variant->state[index];
    TenonTensor tensor = options.state->view(index);
    inputs[given.size() + index] = {&spec, tensor, spec.bytesAt(tensor.shape, "state")};
    shapes[given.size() + index] = tensor.shape;
    outputs[variant->outputs.size() + index] = {&spec};
  }
}

Operand Run::check(const TensorSpec &spec, const TenonTensor &tensor, std::string_view role) const {
  size_t bytes = spec.bytesAt(tensor.shape, role);
  if (!tensor.buffer) {
    if (!tensor.data && bytes)
      fail(TENON_BAD_ARGUMENT, role, " ", quote(spec.name), " has null data");
  } else if (tensor.buffer->memory != deviceMemory) {
    fail(TENON_BAD_INPUT, role, " ", quote(spec.name),
         " is on another device than the module; copy it through the host");
  } else if (tensor.buffer->bytes < bytes) {
    fail(TENON_BAD_INPUT, role, " ", quote(spec.name), " needs ", bytes,
         " bytes, but its buffer has ", tensor.buffer->bytes);
  }
  return {&spec, tensor, bytes};
}

void Run::checkApart() const {
  for (size_t right = 1; right < variant->outputs.size(); ++right) {
    for (size_t left = 0; left < right; ++left) {
      const Operand &first = outputs[left], &second = outputs[right];
      if (first.tensor.buffer || second.tensor.buffer
              ? first.tensor.buffer == second.tensor.buffer
              : overlap(first.tensor.data, first.bytes, second.tensor.data, second.bytes))
        fail(TENON_BAD_INPUT, "outputs ", quote(first.spec->name), " and ",
             quote(second.spec->name), " overlap; give each its own memory");
    }
  }
}

const Operand &Run::settle(size_t output, const int64_t *extents) {
  Operand &operand = outputs.at(output);
  const TensorSpec &spec = *operand.spec;
  Shape shape(extents, spec.shape.size());
  if (output >= variant->outputs.size()) {
    operand.tensor = options.state->replace(output - variant->outputs.size(), extents, budget);
  } else if (owns(output)) {
    OwnedOutput &owned = *(*options.owned)[output];
    size_t bytes = spec.bytesAt(extents, "output");
    owned.resize(spec, shape, bytes, budget);
    operand = {&spec, owned.view(), bytes};
  } else if (!std::ranges::equal(shape, shapeOf(operand.tensor), std::equal_to())) {
    failOnOutput(spec, describe(shape), operand.tensor);
  }
  return operand;
}

const Operand &Run::update(size_t output, const int64_t *extents, int64_t begin, int64_t end) {
  Operand &operand = outputs.at(output);
  ByteRange written{static_cast<size_t>(std::max<int64_t>(begin, 0)),
                    static_cast<size_t>(std::max<int64_t>(end, 0))};
  operand.tensor =
      options.state->update(output - variant->outputs.size(), extents, written, budget);
  return operand;
}

void Run::describeTo(TenonCall &call) const {
  static_assert(CancelFlag::is_always_lock_free && sizeof(CancelFlag) == sizeof(int32_t));
  call.shapes = shapes.data();
  call.cancel = reinterpret_cast<const volatile int32_t *>(options.cancel);
}

bool Run::shouldStop() {
  // Python may take some milliseconds to answer, while its other threads are busy.
  constexpr int64_t interval = 200'000'000;
  if (!options.stop.ask)
    return false;
  int64_t now = coarseNow();
  if (now < nextQuestion) [[likely]]
    return false;
  return std::exchange(nextQuestion, now + interval) && options.stop.ask(options.stop.user);
}

void Run::failWith(int32_t status, const TenonMemory &memory) {
  if (error)
    std::rethrow_exception(std::exchange(error, nullptr));
  failWithStatus(*variant, status, memory.failed);
}

} // namespace tenon::runtime
