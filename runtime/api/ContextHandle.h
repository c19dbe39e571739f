// A context of the C ABI, with what that keeps for its caller between calls.
#pragma once

#include "runtime/Context.h"

struct TenonContext {
  explicit TenonContext(std::shared_ptr<tenon::runtime::Module> module);

  /// For a run that is about to begin, once `state` is locked.
  tenon::runtime::RunOptions beginRun();
  /// Likewise, for one that leaves its outputs in `outputs`.
  tenon::runtime::RunOptions beginAllocatingRun(tenon::runtime::Tensors inputs);

  const std::shared_ptr<tenon::runtime::Module> module;
  tenon::runtime::Context context;
  std::shared_ptr<tenon::runtime::State> state;
  tenon::runtime::CancelFlag cancelled = false;
  std::optional<tenon::runtime::Seed> nextSeed;
  std::vector<int64_t> describedExtents;
  /// The two trade places when a run reads the outputs of the last.
  tenon::runtime::OwnedOutputs outputs, spareOutputs;
};
