#include "runtime/OutputShapes.h"

#include "runtime/Failures.h"
#include "runtime/State.h"

#include <algorithm>
#include <memory_resource>

namespace tenon::runtime {
namespace {

/// A host program asks for the outputs that shapes decide before it touches any memory. So this
/// notes what it asks for, and refuses as soon as there is nothing more to learn.
struct ShapeRecorder : TenonMemory, TenonHost {
  ShapeRecorder(const Variant &variant, std::span<int64_t> extents)
      : TenonMemory{.output = note,
                    .reserve = [](TenonMemory *, int32_t, int64_t, int64_t) { return nothing; },
                    .reserve_scratch = [](TenonMemory *, int64_t) { return nothing; },
                    .read = [](TenonMemory *, const void *, int32_t, int64_t *) { return 1; },
                    .update = [](TenonMemory *, int32_t, const int64_t *, int64_t,
                                 int64_t) { return nothing; }},
        TenonHost{[](TenonHost *, int32_t, TenonKernel, void *const *, intptr_t) { return 1; }},
        outputs(variant.outputs), extents(extents),
        missing(std::ranges::count(outputs, false, &TensorSpec::isFromData)) {}

  static void *note(TenonMemory *memory, int32_t output, const int64_t *shape) {
    auto &self = *static_cast<ShapeRecorder *>(memory);
    if (output >= std::ssize(self.outputs)) // the state comes last
      return nullptr;
    int64_t *place = self.extents.data();
    for (const TensorSpec &earlier : self.outputs.first(output))
      place += earlier.shape.size();
    std::copy_n(shape, self.outputs[output].shape.size(), place);
    return --self.missing > 0 ? memory : nullptr;
  }

  static constexpr void *nothing = nullptr;

  std::span<const TensorSpec> outputs;
  std::span<int64_t> extents;
  ptrdiff_t missing;
};

} // namespace

void findOutputShapes(const Module &module, const Variant &variant, Tensors inputs, State *state,
                      std::span<int64_t> extents) {
  for (int64_t *next = extents.data(); const TensorSpec &spec : variant.outputs)
    for (int64_t extent : spec.shape)
      *next++ = extent;
  State::prepare(state, module, variant, inputs);
  if (!variant.isOpen)
    return;

  std::byte room[2048]; // spares most calls the heap
  std::pmr::monotonic_buffer_resource stack(room, sizeof room);
  static constexpr int64_t seedShape[] = {2};
  std::pmr::vector<const int64_t *> shapes(inputs.size() + variant.state.size() + 1, seedShape,
                                           &stack);
  std::ranges::transform(inputs, shapes.begin(), &TenonTensor::shape);
  for (size_t index = 0; index < variant.state.size(); ++index)
    shapes[inputs.size() + index] = state->view(index).shape;

  ShapeRecorder recorder(variant, extents);
  // The program takes the addresses of the inputs, and stops before it uses them, so any will do.
  TenonCall call{.size = sizeof call,
                 .inputs = reinterpret_cast<const void *const *>(shapes.data()),
                 .host = &recorder,
                 .shapes = shapes.data(),
                 .memory = &recorder};
  if (int32_t status = module.program().callEntry(variant, call);
      status > std::ssize(variant.steps))
    failWithStatus(variant, status, recorder.failed);
}

} // namespace tenon::runtime
