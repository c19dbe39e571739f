// The C ABI: states.
#include "runtime/api/Boundary.h"
#include "runtime/api/ContextHandle.h"

using namespace tenon::runtime;

static StateLock lock(const TenonState *state) { return StateLock(required(state, "state").state); }

TenonStatus tenon_state_create(const TenonModule *module, TenonState **state) {
  return guard([&] {
    TenonState *&result = resultIn(state, "state");
    result = new TenonState{std::make_shared<State>(required(module, "module").module)};
  });
}

TenonStatus tenon_state_copy(const TenonState *state, TenonState **copy) {
  return guard([&] {
    TenonState *&result = resultIn(copy, "copy");
    result = new TenonState{lock(state)->copy()};
  });
}

void tenon_state_free(TenonState *state) { delete state; }

TenonStatus tenon_state_reset(TenonState *state) {
  return guard([&] { lock(state)->reset(); });
}

TenonStatus tenon_state_length(const TenonState *state, int64_t *length) {
  return guard([&] { required(length, "length") = lock(state)->length(); });
}

TenonStatus tenon_state_truncate(TenonState *state, int64_t length) {
  return guard([&] { lock(state)->truncate(length); });
}

TenonStatus tenon_state_write(TenonState *state, size_t index, const TenonTensor *tensor) {
  return guard([&] { lock(state)->write(index, required(tensor, "tensor")); });
}

TenonStatus tenon_state_read(TenonState *state, size_t index, TenonTensor *tensor) {
  return guard([&] {
    StateLock locked = lock(state);
    locked->read(index, state->lastRead);
    required(tensor, "tensor") = state->lastRead.view();
  });
}

TenonStatus tenon_context_set_state(TenonContext *context, TenonState *state) {
  return guard([&] { required(context, "context").state = state ? state->state : nullptr; });
}
