#include "runtime/State.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuProgram.h"

#include <algorithm>
#include <cstring>

namespace tenon::runtime {

/// Exchanges the outer axis of a tensor of `bytes` with all those before it, taken as one.
static void transpose(const void *from, void *to, const TensorSpec &spec, Shape shape, size_t bytes,
                      bool toStored) {
  if (bytes == 0)
    return;
  size_t rows = 1, columns = shape.empty() ? 1 : shape[spec.outerAxis];
  for (int64_t extent : shape.first(spec.outerAxis))
    rows *= extent;
  if (!toStored)
    std::swap(rows, columns);
  size_t run = bytes / rows / columns;
  for (size_t row = 0; row < rows; ++row)
    for (size_t column = 0; column < columns; ++column)
      std::memcpy(static_cast<char *>(to) + (column * rows + row) * run,
                  static_cast<const char *>(from) + (row * columns + column) * run, run);
}

/// With no `inputs`, a size that they would decide is the least that is not 0.
static int64_t initialExtentOf(const Dimension &dimension, Tensors inputs) {
  if (dimension.initialInput < 0)
    return dimension.initial;
  return inputs.empty() ? std::max<int64_t>(dimension.min, 1)
                        : inputs[dimension.initialInput].shape[dimension.initial];
}

[[noreturn]] static void failOnShape(const TensorSpec &spec, const char *verb, Shape shape) {
  fail(TENON_BAD_INPUT, "state ", quote(spec.name), verb, describe(shape),
       ", but the module was compiled for ", describe(spec));
}

State::State(std::shared_ptr<Module> owner)
    : module(std::move(owner)), tensors(module->variants.front()->state.size()) {
  if (tensors.empty())
    fail(TENON_BAD_ARGUMENT, "the module has no state; compile the model with --state, or state=");
  module->program();
  for (size_t index = 0; index < tensors.size(); ++index)
    tensors[index].spec = &module->variants.front()->state[index];
}

std::shared_ptr<State> State::copy() const {
  auto other = std::make_shared<State>(module);
  MemoryBudget budget;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Tensor &from = tensors[index];
    if (from.status != Tensor::Set)
      continue;
    Tensor &to = other->tensors[index];
    makeRoom(to.buffer, from.bytes, *from.spec, budget);
    to.buffer->copy(0, *from.buffer, 0, from.bytes);
    to.spec = from.spec;
    to.status = Tensor::Set;
    to.shape = from.shape;
    to.bytes = from.bytes;
  }
  return other;
}

void State::reset() {
  for (Tensor &tensor : tensors)
    if (!tensor.spec->isConstant)
      tensor.status = Tensor::Unset;
}

int64_t State::length() const {
  int64_t longest = 0;
  for (const Tensor &tensor : tensors)
    if (tensor.spec->grows && tensor.status == Tensor::Set)
      longest = std::max(longest, tensor.shape[tensor.spec->outerAxis]);
  return longest;
}

void State::truncate(int64_t wanted) {
  if (std::ranges::none_of(tensors, [](const Tensor &tensor) { return tensor.spec->grows; }))
    fail(TENON_BAD_ARGUMENT, "no tensor of this state grows, so it cannot be cut back");
  if (wanted < 0 || wanted > length())
    fail(TENON_BAD_ARGUMENT, "cannot cut the state back to ", wanted, ": its length is ", length());
  for (Tensor &tensor : tensors) {
    if (!tensor.spec->grows || tensor.status != Tensor::Set)
      continue;
    int64_t &extent = tensor.shape[tensor.spec->outerAxis];
    extent = std::min(extent, wanted);
    tensor.bytes = tensor.spec->bytesAt(tensor.shape.data(), "state");
  }
}

void checkStateIndex(const Variant &variant, size_t index) {
  if (size_t count = variant.namedStateCount(); index >= count)
    fail(TENON_BAD_ARGUMENT, "there is no tensor ", index, ": the state has ", count);
}

void State::write(size_t index, const TenonTensor &given) {
  checkStateIndex(*module->variants.front(), index);
  const TensorSpec *spec = tensors[index].spec;
  checkTypes({spec, 1}, {&given, 1}, "state");
  for (const Variant *variant : module->variants)
    if (!spec->admits(given))
      spec = &variant->state[index];
  if (!spec->admits(given))
    failOnShape(*spec, " has shape ", shapeOf(given));
  size_t bytes = spec->bytesAt(given.shape, "state");
  if (given.buffer || (bytes && !given.data))
    fail(TENON_BAD_ARGUMENT, "the elements for state ", quote(spec->name), " must be on the host");

  Tensor tensor{.spec = spec, .status = Tensor::Set, .bytes = bytes};
  tensor.shape.assign(given.shape, given.shape + given.rank);
  MemoryBudget budget;
  makeRoom(tensor.buffer, bytes, *spec, budget);
  std::string stored(bytes, 0);
  transpose(given.data, stored.data(), *spec, tensor.shape, bytes, /*toStored=*/true);
  tensor.buffer->write(stored.data(), bytes);
  tensors[index] = std::move(tensor);
  for (Tensor &other : tensors)
    if (spec->isConstant && other.spec->isPrepared)
      other.status = Tensor::Unset;
}

void State::read(size_t index, OwnedOutput &into) const {
  checkStateIndex(*module->variants.front(), index);
  Tensor zeros{.spec = tensors[index].spec};
  const Tensor &tensor = tensors[index].status == Tensor::Set ? tensors[index] : zeros;
  if (&tensor == &zeros)
    fillWithZeros(zeros, {});
  MemoryBudget budget;
  into.resize(*tensor.spec, tensor.shape, tensor.bytes, budget);
  std::string stored(tensor.bytes, 0);
  tensor.buffer->read(stored.data(), tensor.bytes);
  transpose(stored.data(), into.data.get(), *tensor.spec, tensor.shape, tensor.bytes,
            /*toStored=*/false);
}

void State::makeRoom(std::unique_ptr<Buffer> &buffer, size_t bytes, const TensorSpec &spec,
                     MemoryBudget &budget) const {
  if (buffer && buffer->bytes >= bytes)
    return;
  const Program &program = module->program();
  // Doubling keeps all copies together linear in the length. On the host, room that is not in use
  // takes no memory, so a modest bound is allocated at once.
  size_t room = spec.grows ? 2 * bytes : bytes;
  if (!program.memory()) {
    constexpr size_t modest = 64 << 20;
    budget.claim(bytes, spec.name);
    if (spec.maxBytes <= modest)
      room = std::max(room, spec.maxBytes.value_or(0));
  }
  buffer = program.createBuffer(std::max<size_t>(room, 1));
}

void State::fillWithZeros(Tensor &tensor, Tensors inputs) const {
  const TensorSpec &spec = *tensor.spec;
  if (!spec.hasInitialShape)
    fail(TENON_BAD_INPUT, "state ", quote(spec.name),
         " has no value yet; give it an array of shape ", describe(spec));
  bool isReady = tensor.status == Tensor::Zeros;
  tensor.status = Tensor::Unset;
  tensor.shape.resize(spec.shape.size());
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    int64_t extent = initialExtentOf(spec.dimensions[axis], inputs);
    isReady &= std::exchange(tensor.shape[axis], extent) == extent;
  }
  tensor.bytes = spec.bytesAt(tensor.shape.data(), "state");
  bool hadRoom = tensor.buffer && tensor.buffer->bytes >= tensor.bytes;
  MemoryBudget budget;
  makeRoom(tensor.buffer, tensor.bytes, spec, budget);
  if (!isReady && tensor.buffer->memory)
    tensor.buffer->write(std::string(tensor.bytes, 0).data(), tensor.bytes);
  else if (!isReady && hadRoom) // a new one on the host is zeros, with no page touched
    std::fill_n(static_cast<HostBuffer &>(*tensor.buffer).data, tensor.bytes, 0);
  tensor.status = Tensor::Zeros;
}

void State::prepare(State *state, const Module &module, const Variant &variant, Tensors inputs) {
  if (!state && !variant.state.empty())
    fail(TENON_BAD_ARGUMENT, "the module keeps ", quote(variant.state.front().name),
         " between runs, so each run needs a state");
  if (!state)
    return;
  if (state->module.get() != &module)
    fail(TENON_BAD_ARGUMENT, "the state belongs to another module");
  for (size_t index = 0; index < variant.state.size(); ++index) {
    Tensor &tensor = state->tensors[index];
    const TensorSpec &spec = variant.state[index];
    if (tensor.status == Tensor::Set && !spec.admits(state->view(index)))
      failOnShape(spec, " has shape ", tensor.shape);
    tensor.spec = &spec;
    if (tensor.status != Tensor::Set)
      state->fillWithZeros(tensor, inputs);
  }
}

static TenonTensor viewOf(const TensorSpec &spec, Shape shape, Buffer *buffer) {
  return {nullptr, spec.type.code, static_cast<int32_t>(shape.size()), shape.data(), buffer};
}

TenonTensor State::view(size_t index) const {
  const Tensor &tensor = tensors[index];
  return viewOf(*tensor.spec, tensor.shape, tensor.buffer.get());
}

State::Tensor &State::beginChange(size_t index, const int64_t *shape) {
  Tensor &tensor = tensors.at(index);
  const TensorSpec &spec = *tensor.spec;
  tensor.nextShape.assign(shape, shape + spec.shape.size());
  if (!spec.admits(viewOf(spec, tensor.nextShape, nullptr)))
    failOnShape(spec, " would get shape ", tensor.nextShape);
  tensor.nextBytes = spec.bytesAt(shape, "state");
  return tensor;
}

TenonTensor State::replace(size_t index, const int64_t *shape, MemoryBudget &budget) {
  Tensor &tensor = beginChange(index, shape);
  makeRoom(tensor.spare, tensor.nextBytes, *tensor.spec, budget);
  tensor.change = Tensor::Replaced;
  return viewOf(*tensor.spec, tensor.nextShape, tensor.spare.get());
}

TenonTensor State::update(size_t index, const int64_t *shape, ByteRange written,
                          MemoryBudget &budget) {
  Tensor &tensor = beginChange(index, shape);
  if (tensor.nextBytes > tensor.buffer->bytes) {
    std::unique_ptr<Buffer> larger;
    makeRoom(larger, tensor.nextBytes, *tensor.spec, budget);
    larger->copy(0, *tensor.buffer, 0, tensor.bytes);
    tensor.outgrown = std::exchange(tensor.buffer, std::move(larger));
  }
  written.end = std::min(written.end, tensor.bytes);
  if (written.begin < written.end) {
    if (!tensor.spare || tensor.spare->bytes < written.size())
      tensor.spare = module->program().createBuffer(2 * written.size());
    tensor.spare->copy(0, *tensor.buffer, written.begin, written.size());
    tensor.saved = written;
  }
  tensor.change = Tensor::Updated;
  return viewOf(*tensor.spec, tensor.nextShape, tensor.buffer.get());
}

void State::commit(bool onlyPrepared) {
  for (Tensor &tensor : tensors) {
    if (onlyPrepared && !tensor.spec->isPrepared)
      continue;
    if (tensor.change == Tensor::Replaced)
      tensor.buffer.swap(tensor.spare);
    if (tensor.change != Tensor::Unchanged) {
      tensor.shape.swap(tensor.nextShape);
      tensor.bytes = tensor.nextBytes;
    }
    tensor.status = Tensor::Set;
    tensor.saved = {};
  }
  rollBack();
}

void State::rollBack() {
  for (Tensor &tensor : tensors) {
    tensor.change = Tensor::Unchanged;
    tensor.outgrown.reset();
    if (ByteRange saved = std::exchange(tensor.saved, {}); saved.size())
      tensor.buffer->copy(saved.begin, *tensor.spare, 0, saved.size());
  }
}

StateLock::StateLock(std::shared_ptr<State> wanted) : state(std::move(wanted)) {
  if (state && state->isLocked.exchange(true, std::memory_order_acquire))
    fail(TENON_BAD_ARGUMENT,
         "the state is in use by another run; wait for that, or give each its own state");
}

void StateLock::release() {
  if (std::shared_ptr<State> held = std::move(state))
    held->isLocked.store(false, std::memory_order_release);
}

} // namespace tenon::runtime
