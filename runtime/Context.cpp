#include "runtime/Context.h"

#include "runtime/State.h"

namespace tenon::runtime {

Context::Context(Module &module)
    : module(module), executor(module.program().createExecutor()), current(module) {}

void Context::run(Tensors inputs, Tensors outputs, const RunOptions &options) {
  if (module.timers.anyOpen()) [[unlikely]]
    run(inputs, outputs, Timers::ticket(), options);
  else
    execute(inputs, outputs, options, nullptr);
}

void Context::run(Tensors inputs, Tensors outputs, Timers::Ticket ticket,
                  const RunOptions &options) {
  if (!module.timers.anyOpen())
    return execute(inputs, outputs, options, nullptr);
  Recording recording;
  run(inputs, outputs, ticket, recording, options);
}

void Context::run(Tensors inputs, Tensors outputs, Timers::Ticket ticket, Recording &recording,
                  const RunOptions &options) {
  execute(inputs, outputs, options, &recording);
  if (module.timers.anyOpen())
    module.timers.charge(ticket, recording.deviceNanoseconds);
}

void Context::execute(Tensors inputs, Tensors outputs, const RunOptions &options,
                      Recording *recording) {
  if (!recording && !options.owned && !options.state && executor->runIfPlain(inputs, outputs))
    return;
  current.prepare(inputs, outputs, options);
  if (!options.state)
    return executor->run(current, recording);
  try {
    executor->run(current, recording);
  } catch (...) {
    options.state->rollBack();
    throw;
  }
  options.state->commit(/*onlyPrepared=*/options.keepsState);
}

} // namespace tenon::runtime
