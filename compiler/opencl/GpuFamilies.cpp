#include "compiler/opencl/GpuFamilies.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

namespace tenon::opencl {
namespace {

/// Mesa's rusticl allows no more, and no known driver fewer.
constexpr int64_t portableItems = 32;

/// A phone's driver lowers a kernel's limit as its registers grow.
constexpr int64_t phoneItems = 128;

/// No GPU gives a group more, and a CPU that stands in for one claims its whole cache.
constexpr int64_t largestLocalBytes = 64 << 10;

GpuVendor vendorNamed(llvm::StringRef name) {
  constexpr std::pair<llvm::StringLiteral, GpuVendor> prefixes[] = {
      {"nvidia", GpuVendor::Nvidia},      {"amd", GpuVendor::Amd},
      {"advanced micro", GpuVendor::Amd}, {"intel", GpuVendor::Intel},
      {"qualcomm", GpuVendor::Qualcomm},  {"arm", GpuVendor::Arm}};
  for (auto [prefix, vendor] : prefixes)
    if (name.starts_with_insensitive(prefix))
      return vendor;
  return GpuVendor::Other;
}

/// Round figures for the vendor's recent GPUs.
void adaptToVendor(GpuModel &gpu) {
  switch (gpu.vendor) {
  case GpuVendor::Nvidia:
    gpu.instructionsPerCycle = 128;
    // The driver adds some bytes of its own to a kernel's local memory.
    gpu.mostLocalBytes -= gpu.mostLocalBytes / 48;
    return;
  case GpuVendor::Amd:
    // RDNA has waves of 32, and reports two of its compute units as one.
    if (gpu.warpItems == 32) {
      gpu.instructionsPerCycle *= 2;
      gpu.registerFile *= 2;
      gpu.localMemoryBytes *= 2;
    }
    return;
  case GpuVendor::Intel:
    // It reports its vector engines, which share local memory in sixteens.
    gpu.computeUnits = llvm::divideCeilSigned(gpu.computeUnits, 16);
    gpu.instructionsPerCycle = 128;
    gpu.warpItems = 16;
    gpu.itemRegisters = 128;
    return;
  case GpuVendor::Qualcomm:
  case GpuVendor::Arm:
    gpu.hasLocalMemory = false;
    gpu.mostDefaultItems = phoneItems;
    gpu.itemRegisters = gpu.vendor == GpuVendor::Arm ? 64 : 128;
    return;
  case GpuVendor::Other:
    return;
  }
}

} // namespace

GpuModel gpuModelOf(const llvm::json::Object &device) {
  auto number = [&](llvm::StringRef field, int64_t absent, int64_t most) {
    return std::clamp<int64_t>(device.getInteger(field).value_or(absent), 1, most);
  };
  auto powerOfTwo = [](int64_t it) -> int64_t { return llvm::bit_floor<uint64_t>(it); };
  GpuModel gpu;
  gpu.computeUnits = number("compute_units", gpu.computeUnits, INT16_MAX);
  gpu.mostItems = powerOfTwo(number("max_work_group", gpu.mostItems, gpu.mostItems));
  gpu.warpItems = powerOfTwo(number("subgroup_size", gpu.warpItems, gpu.mostItems));
  gpu.mostLocalBytes = number("local_memory_bytes", gpu.mostLocalBytes, largestLocalBytes);
  if (const llvm::json::Array *extensions = device.getArray("extensions"))
    for (const llvm::json::Value &extension : *extensions)
      gpu.extensions.emplace_back(extension.getAsString().value_or(""));
  if (device.getString("type") != "cpu") {
    gpu.vendor = vendorNamed(device.getString("vendor").value_or(""));
    gpu.hasLocalMemory = device.getBoolean("own_local_memory").value_or(true);
    adaptToVendor(gpu);
  }
  if (gpu.offers("cl_khr_subgroups") || gpu.offers("cl_intel_subgroups"))
    gpu.subgroupItems = gpu.warpItems;
  gpu.mostDefaultItems = std::min(gpu.mostDefaultItems, gpu.mostItems);
  return gpu;
}

GpuModel portableGpuModel() {
  return {.mostDefaultItems = portableItems, .warpItems = portableItems};
}

} // namespace tenon::opencl
