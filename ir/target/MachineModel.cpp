#include "ir/target/MachineModel.h"

namespace tenon {
namespace {

constexpr MachineModel families[] = {
    {.family = "znver3"},
    // Not measured: these are the rates of LLVM's model of it.
    {.family = "neoverse-v2", .lanes = 4, .fmasPerCycle = 4, .loadsPerCycle = 3},
    {.family = "wasm",
     .lanes = 4,
     // Less than memory gives, since each byte is also a byte to download.
     .memoryBytesPerCycle = 1,
     .tasksPerThread = 8,
     .firstTaskWeight = 0.15,
     .hoistsLoads = true},
};

} // namespace

MachineModel machineModelOf(std::string_view cpu, int64_t lanes) {
  for (const MachineModel &model : families)
    if (model.family == cpu && model.lanes == lanes)
      return model;
  return {};
}

} // namespace tenon
