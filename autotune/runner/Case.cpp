#include "autotune/runner/Case.h"

#include "runtime/Error.h"
#include "runtime/cpu/TaskShares.h"

#include <cstring>

namespace tenon::autotune {
namespace {

using namespace runtime;

size_t padded(size_t bytes) { return (bytes / cacheSpacing + 1) * cacheSpacing; }

void take(std::string_view &bytes, std::span<char> into) {
  if (bytes.size() < into.size())
    fail(TENON_BAD_INPUT, "the inputs are shorter than the module needs");
  bytes.remove_prefix(bytes.copy(into.data(), into.size()));
}

const Variant &variantOf(const Context &context) { return *context.module.variants.front(); }

TensorBlock::Shapes takeShapes(const std::vector<TensorSpec> &specs, std::string_view &bytes) {
  TensorBlock::Shapes shapes;
  for (const TensorSpec &spec : specs)
    for (int64_t &extent : shapes.emplace_back(spec.shape))
      if (extent == openExtent)
        take(bytes, {reinterpret_cast<char *>(&extent), sizeof extent});
  return shapes;
}

std::vector<TensorSpec> inputsAndStateOf(const Context &context) {
  std::vector<TensorSpec> specs = variantOf(context).inputs;
  specs.insert(specs.end(), variantOf(context).state.begin(), variantOf(context).state.end());
  return specs;
}

} // namespace

TensorBlock::TensorBlock(const std::vector<TensorSpec> &specs, Shapes shapes)
    : shapes_(std::move(shapes)) {
  std::vector<size_t> sizes;
  size_t total = 0;
  for (size_t number = 0; number < specs.size(); ++number)
    total += padded(sizes.emplace_back(specs[number].bytesAt(shapes_[number].data(), "tensor")));
  pages_ = Pages::allocate(total);
  char *next = pages_.data();
  for (size_t number = 0; number < specs.size(); ++number) {
    tensors.emplace_back(specs[number].view(next)).shape = shapes_[number].data();
    parts_.emplace_back(next, sizes[number]);
    next += padded(sizes[number]);
  }
}

void TensorBlock::fill(std::string_view &bytes) {
  for (std::span<char> part : parts_)
    take(bytes, part);
}

void TensorBlock::poison() { std::memset(pages_.data(), 0xff, pages_.size()); }

std::string TensorBlock::contents() const {
  std::string bytes;
  for (std::span<char> part : parts_)
    bytes.append(part.data(), part.size());
  return bytes;
}

Case::Case(Context &context, std::string_view &bytes)
    : inputs(inputsAndStateOf(context), takeShapes(inputsAndStateOf(context), bytes)),
      outputs(variantOf(context).outputs, outputShapes(context, bytes)) {}

RunOptions Case::optionsFor(Context &context) {
  RunOptions options{.seed = Seed{}, .keepsState = true};
  if (variantOf(context).state.empty())
    return options;
  std::shared_ptr<Module> unowned(std::shared_ptr<Module>(), &context.module);
  auto [entry, isNew] = states_.try_emplace(&context.module, unowned);
  options.state = &entry->second;
  for (size_t index = 0; isNew && index < variantOf(context).namedStateCount(); ++index)
    options.state->write(index, inputs.tensors[passed(context).size() + index]);
  return options;
}

/// Fills the inputs on the way, since the outputs' sizes may depend on their elements.
TensorBlock::Shapes Case::outputShapes(Context &context, std::string_view &bytes) {
  inputs.fill(bytes);
  const Variant &variant = variantOf(context);
  TensorBlock::Shapes shapes;
  if (!variant.isOpen) {
    for (const TensorSpec &spec : variant.outputs)
      shapes.push_back(spec.shape);
    return shapes;
  }
  OwnedOutputs owned = ownAll(variant);
  RunOptions options = optionsFor(context);
  options.owned = &owned;
  context.run(passed(context), {}, options);
  for (std::optional<OwnedOutput> &output : owned)
    if (output)
      shapes.push_back(output->shape);
  return shapes;
}

void Case::run(Context &context, Recording &recording) {
  context.run(passed(context), outputs.tensors, Timers::ticket(), recording, optionsFor(context));
}

std::deque<Case> readCases(Context &context, std::string_view bytes) {
  std::deque<Case> cases;
  size_t left = 0;
  do {
    left = bytes.size();
    cases.emplace_back(context, bytes);
  } while (!bytes.empty() && bytes.size() < left);
  return cases;
}

} // namespace tenon::autotune
