// What the functions of the C ABI share: the handles, and the checks on what crosses over.
#pragma once

#include "runtime/Error.h"
#include "runtime/State.h"

#include <algorithm>
#include <cstring>

struct TenonPool {
  std::shared_ptr<tenon::runtime::Pool> pool;
};

struct TenonModule {
  std::shared_ptr<tenon::runtime::Module> module;
};

struct TenonState {
  std::shared_ptr<tenon::runtime::State> state;
  tenon::runtime::OwnedOutput lastRead{nullptr};
};

namespace tenon::runtime {

/// Keeps the message of the exception being handled for tenon_last_error.
TenonStatus reportCurrentError() noexcept;

template <typename Body>
TenonStatus guard(Body body) noexcept {
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return reportCurrentError();
  }
}

template <typename Object>
Object &required(Object *pointer, const char *name) {
  if (!pointer) [[unlikely]]
    fail(TENON_BAD_ARGUMENT, quote(name), " is null");
  return *pointer;
}

/// Where a new handle goes. It is null until that succeeds.
template <typename Handle>
Handle *&resultIn(Handle **pointer, const char *name) {
  return required(pointer, name) = nullptr;
}

template <typename Tensor>
std::span<Tensor> listOf(Tensor *tensors, size_t count, const char *name) {
  if (count)
    required(tensors, name);
  return {tensors, count};
}

/// Reads options from an older or a newer header. What either side lacks must be zero.
template <typename Options>
Options readOptions(const Options *given) {
  Options options{};
  if (!given)
    return options;
  if (given->size < sizeof given->size)
    fail(TENON_BAD_ARGUMENT, "the options' `size` is ", given->size, "; set it to their sizeof");
  size_t known = std::min(given->size, sizeof options);
  std::memcpy(&options, given, known);
  const auto *bytes = reinterpret_cast<const char *>(given);
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte; }))
    fail(TENON_UNSUPPORTED, "an option is set that this runtime is too old to know");
  return options;
}

} // namespace tenon::runtime
