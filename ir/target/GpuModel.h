// The limits that schedules for a GPU keep to, and the rates from which their cost is estimated.
// Estimates only rank schedules, so a rate that is off costs some speed and never a wrong result.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon {

enum class GpuVendor { Other, Nvidia, Amd, Intel, Qualcomm, Arm };

/// The initial values stand for no device in particular. Its rates are round figures for a
/// mid-range desktop GPU, and none is measured.
struct GpuModel {
  bool offers(std::string_view extension) const {
    return std::ranges::find(extensions, extension) != extensions.end();
  }

  GpuVendor vendor = GpuVendor::Other;
  std::vector<std::string> extensions;
  /// False on phones, whose local memory is no faster than their cache. It is legal all the same.
  bool hasLocalMemory = true;
  /// The size of a subgroup, or 0 if kernels may use no subgroup operations.
  int64_t subgroupItems = 0;

  // What one work-group may use.
  int64_t mostItems = 256;           ///< desktop and phone GPUs all take groups this large
  int64_t mostLocalBytes = 32 << 10; ///< what OpenCL 1.2 promises
  /// The limit for default schedules, and for any group whose size is not a knob. It is below
  /// `mostItems` if only a measurement could show that the device takes more.
  int64_t mostDefaultItems = 256;

  // The device.
  int64_t computeUnits = 32;
  double launchCycles = 5000;
  double memoryLatency = 400; ///< in cycles
  int64_t sectorBytes = 32;   ///< the least that one access to global memory moves

  // The rates of one compute unit.
  int64_t warpItems = 64; ///< work-items that run in lockstep
  double instructionsPerCycle = 64;
  double bytesPerCycle = 16;       ///< of global memory
  double barrierInstructions = 20; ///< that a work-item could issue in the time of one barrier

  // What limits how many work-groups are resident on one compute unit: its occupancy.
  int64_t residentGroups = 16;
  int64_t residentItems = 2048;
  int64_t registerFile = 64 << 10; ///< 32-bit registers
  int64_t itemRegisters = 255;     ///< of which one work-item can have so many, and spills the rest
  int64_t localMemoryBytes = 64 << 10;
};

} // namespace tenon
