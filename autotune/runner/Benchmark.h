// Times modules against each other, in alternation, so that noise on the machine hits all alike.
#pragma once

#include "autotune/runner/Protocol.h"
#include "runtime/cpu/Pool.h"
#include "runtime/timing/Measure.h"

#include <deque>

namespace tenon::autotune {

/// A loaded module, and what was measured of it.
struct TimedModule {
  TimedModule(const char *path, const runtime::LoadOptions &options)
      : module(runtime::ModuleFile::fromPath(path), options), context(module) {}

  const runtime::Variant &variant() const { return *module.variants.front(); }

  runtime::Module module;
  runtime::Context context;
  std::string outputs;
  std::vector<double> samples;
  std::vector<std::vector<double>> steps; ///< each step's samples
};

/// Fills in the outputs and the samples of `modules`, which share `pool` and take the same inputs.
void timeInAlternation(const Request &request, runtime::Pool &pool,
                       std::deque<TimedModule> &modules, std::string_view inputs);

} // namespace tenon::autotune
