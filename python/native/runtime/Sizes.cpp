#include "python/native/runtime/Sizes.h"

#include "runtime/OutputShapes.h"

#include <algorithm>

namespace tenon::python {

using namespace runtime;

/// The manifest has the work at the typical sizes. Below them it may shrink no faster than the
/// inputs do; above them it may grow as their square, as attention's does.
static double mostWork(const Module &module, const Sizes &sizes) {
  const Variant &variant = sizes.variant;
  if (!variant.isOpen)
    return variant.work;
  double scale = 0;
  for (size_t index = 0; index < variant.inputs.size(); ++index)
    if (const TensorSpec &typical = variant.inputs[index]; typical.isOpen)
      scale = std::max(scale, static_cast<double>(sizes.inputs[index].bytes) /
                                  static_cast<double>(std::max<size_t>(typical.bytes, 1)));
  auto weightBytes = static_cast<double>(module.file->container.weights.size());
  return std::max(variant.work * scale * std::max(scale, 1.0), weightBytes);
}

Sizes::Sizes(const Module &module, Tensors given, State *state) : variant(module.select(given)) {
  for (size_t index = 0; index < given.size(); ++index)
    inputs.push_back(variant.inputs[index].at(given[index].shape, "input"));
  std::vector<int64_t> extents(variant.outputExtents);
  findOutputShapes(module, variant, given, state, extents);
  for (const int64_t *next = extents.data(); const TensorSpec &output : variant.outputs) {
    Shape shape(std::exchange(next, next + output.shape.size()), output.shape.size());
    outputs.push_back(std::ranges::count(shape, openExtent) ? output
                                                            : output.at(shape.data(), "output"));
  }
  constexpr double tinyWork = 100'000;
  isTiny = !variant.hasControlFlow && !state && !module.program().memory() &&
           mostWork(module, *this) < tinyWork;
}

std::shared_ptr<const Sizes> RecentSizes::find(const Module &module, Tensors inputs) {
  auto suits = [](const TensorSpec &spec, const TenonTensor &tensor) {
    return tensor.type == spec.type.code && spec.hasShapeOf(tensor);
  };
  for (const std::shared_ptr<const Sizes> &sizes : recent)
    if (sizes && std::ranges::equal(sizes->inputs, inputs, suits))
      return sizes;
  recent.back() = std::make_shared<Sizes>(module, inputs);
  std::rotate(recent.begin(), recent.end() - 1, recent.end());
  return recent.front();
}

} // namespace tenon::python
