#include "runtime/cpu/SettledSizes.h"

#include <algorithm>

namespace tenon::runtime {

SettledSizes::SettledSizes(const Variant &variant, const Workspace &workspace, void *const *results)
    : TenonMemory{}, inputs(variant.inputs), outputs(variant.outputs), shapes(inputs.size()),
      workspace(workspace), results(results) {
  output = [](TenonMemory *self, int32_t index, const int64_t *) {
    return static_cast<SettledSizes *>(self)->results[index];
  };
  reserve = [](TenonMemory *self, int32_t arena, int64_t, int64_t) -> void * {
    return static_cast<SettledSizes *>(self)->workspace.startOfArena(arena);
  };
  reserve_scratch = [](TenonMemory *self, int64_t) -> void * {
    return static_cast<SettledSizes *>(self)->workspace.scratch.data;
  };
}

static void copySizes(const std::vector<Operand> &operands, std::vector<TensorSpec> &specs) {
  for (size_t index = 0; index < specs.size(); ++index) {
    Shape shape = shapeOf(operands[index].tensor);
    specs[index].shape.assign(shape.begin(), shape.end());
    specs[index].bytes = operands[index].bytes;
  }
}

void SettledSizes::take(const Run &run) {
  copySizes(run.inputs, inputs);
  copySizes(run.outputs, outputs);
  std::ranges::transform(inputs, shapes.begin(),
                         [](TensorSpec &spec) { return spec.shape.data(); });
}

} // namespace tenon::runtime
