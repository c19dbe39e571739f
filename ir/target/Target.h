// What schedules need to know about the machine that a module is for.
#pragma once

#include "ir/target/MachineModel.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace tenon {

enum class Device { Cpu, OpenClCpu, OpenClGpu };

struct GpuModel;

struct Target {
  Target withThreads(int64_t count) const {
    Target copy = *this;
    copy.threads = count;
    return copy;
  }

  std::string name;                  ///< as the user gave it
  std::string arch;                  ///< "x86_64", "aarch64" or "wasm32"
  std::string cpu;                   ///< LLVM's name, for instruction scheduling only
  std::vector<std::string> features; ///< all that the code may use, sorted
  Device device = Device::Cpu;
  std::string deviceName;              ///< empty for no OpenCL device in particular
  std::shared_ptr<const GpuModel> gpu; ///< null unless the device is `OpenClGpu`

  int64_t lanes = 8;      ///< float32 elements in a vector register
  int64_t registers = 16; ///< vector registers
  bool hasFma = true;
  bool convertsHalves = true; ///< whether one instruction widens float16

  int64_t l1Bytes = 32 << 10; ///< of one core
  int64_t l2Bytes = 512 << 10;
  MachineModel machine;
  int64_t threads = 1;

  std::vector<std::string> disabledAlgorithms; ///< that the user has ruled out
};

} // namespace tenon
