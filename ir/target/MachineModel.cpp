#include "ir/target/MachineModel.h"

namespace tenon {
namespace {

constexpr MachineModel families[] = {
    {.family = "znver3"},
    {.family = "wasm",
     // Less than memory gives, since each byte is also a byte to download.
     .memoryBytesPerCycle = 1,
     .tasksPerThread = 8,
     .firstTaskWeight = 0.15,
     .hoistsLoads = true},
};

} // namespace

MachineModel machineModelOf(std::string_view cpu) {
  for (const MachineModel &model : families)
    if (model.family == cpu)
      return model;
  return {};
}

} // namespace tenon
