// The rates of a CPU family, from which the cost of a schedule is estimated. Estimates only rank
// schedules, so a rate that is off costs some speed and never a wrong result.
#pragma once

#include <cstdint>
#include <string_view>

namespace tenon {

/// The initial values are those of AMD's Zen 3, and serve for any family without a row of its own.
/// benchmarks/machine_model.py measures a row. "Cycles" are the core's, and operations are on
/// vectors.
struct MachineModel {
  std::string_view family = "generic";
  int64_t lanes = 8; ///< of the vectors that the rates were measured with

  // One core.
  double fmasPerCycle = 2;
  double loadsPerCycle = 2;
  double fmaLatency = 4;
  double simpleOpsPerCycle = 3;     ///< of the mix in an epilogue: adds, selects, loads
  double loopExitCycles = 20;       ///< to start a loop, and to mispredict its end
  double copyCyclesPerVector = 1.5; ///< to stage an operand in scratch

  // Caches and memory. The first two count only the stall that a busy multiply-add loop cannot
  // hide, so they are far above the caches' bandwidths.
  double l2BytesPerStallCycle = 640;
  double l3BytesPerStallCycle = 96;
  double l2WriteBytesPerCycle = 10; ///< that one core writes to several streams in L2
  int64_t l3InL2s = 16; ///< the part of the last cache that a model can count on, in sizes of L2
  /// The size of L2 that layers are tiled and fused for. It is not the real one, so that kernels,
  /// and with them the keys of records, are the same on all CPUs.
  int64_t tilingL2Bytes = 512 << 10;
  double l3BytesPerCycle = 24;       ///< that one core streams from the last cache
  double memoryBytesPerCycle = 5;    ///< that one core streams from memory
  double memoryScaling = 0.7;        ///< the share of that which each further core adds
  double crossCoreBytesPerCycle = 6; ///< that one core reads of what another has just written

  // Threads.
  double launchCycles = 4000; ///< to hand a kernel to a spinning thread, and to hear back
  double taskCycles = 100;    ///< to claim one task
  int64_t tasksPerThread = 4; ///< more than one, so that a slow thread can be helped

  // Engines that compile the code again, as those of WebAssembly do.
  /// Such an engine swaps in optimised code only between calls, so a kernel's first task is slow.
  /// This is the weight of that one time against all runs.
  double firstTaskWeight = 0;
  /// The engine moves all the loads of a loop's body before its arithmetic, and unrolls short loops
  /// by itself. Unrolling then only adds spills.
  bool hoistsLoads = false;
};

/// The row for the CPU that LLVM calls `cpu`, or for "wasm", with vectors of `lanes` floats.
MachineModel machineModelOf(std::string_view cpu, int64_t lanes);

} // namespace tenon
