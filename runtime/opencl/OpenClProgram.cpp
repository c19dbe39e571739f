#include "runtime/opencl/OpenClProgram.h"

#include "runtime/Error.h"
#include "runtime/opencl/OpenClExecutor.h"
#include "runtime/opencl/ProgramCache.h"

#include <algorithm>

namespace tenon::runtime::opencl {

/// Kernels test the macros, so that one source serves every device.
static std::string buildOptions(const DeviceInfo &device, std::string_view source) {
  bool usesSubgroups = source.find("sub_group_") != std::string_view::npos &&
                       (device.offers("cl_khr_subgroups") || device.offers("cl_intel_subgroups"));
  // Only Intel's extension has subgroup functions in OpenCL C 1.2.
  bool needsLaterLanguage = usesSubgroups && !device.offers("cl_intel_subgroups");
  return concat("-cl-std=CL",
                !needsLaterLanguage                       ? "1.2"
                : device.version.starts_with("OpenCL 3.") ? "3.0"
                                                          : "2.0",
                " -cl-denorms-are-zero", usesSubgroups ? " -DHAS_SUBGROUPS" : "",
                device.canDivideExactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
                device.offers("cl_khr_fp64") ? "" : " -DEMULATE_DOUBLES");
}

BufferOffset SegmentedMemory::locate(size_t offset) const {
  size_t segment = findSegment(segments, offset);
  if (segment == segments.size())
    return {nullptr, 0};
  return {buffers[segment].get(), offset - segments[segment].begin};
}

OpenClProgram::OpenClProgram(const ModuleFile &file, std::string_view wantedDevice)
    : file(file), hostCode(file),
      connection(Connection::to(chooseDevice(findDevices(), wantedDevice,
                                             {file.manifest.prefers, file.manifest.deviceName}))) {
  checkDevice();
  const std::vector<Variant> &variants = file.manifest.variants;
  if (std::ranges::all_of(variants, [](const Variant &variant) { return variant.steps.empty(); }))
    return;
  auto source = file.container.blobs.find("opencl");
  if (source == file.container.blobs.end() || source->second.empty())
    fail(TENON_BAD_MODULE, file.name, " is damaged: it has no OpenCL source");
  program =
      buildProgram(*connection, source->second, buildOptions(connection->device, source->second));
  for (const Variant &variant : variants)
    for (const Step &step : variant.steps)
      checkLimits(step);
  uploadWeights();
}

std::unique_ptr<Executor> OpenClProgram::createExecutor() const {
  return std::make_unique<OpenClExecutor>(*this);
}

Kernel OpenClProgram::createKernel(const std::string &name) const {
  return create<Kernel>(concat("create the kernel ", quote(name)), api().CreateKernel,
                        program.get(), name.c_str());
}

void OpenClProgram::checkDevice() const {
  const DeviceInfo &device = connection->device;
  // A GPU has far too little private memory for such kernels.
  if (file.manifest.prefers == "cpu" && device.type == "gpu")
    fail(TENON_UNSUPPORTED, file.name, " was compiled for a CPU device, but ", quote(device.name),
         " is a GPU; compile the model with --target opencl:gpu");
  for (const std::string &name : file.manifest.extensions)
    if (!device.offers(name))
      fail(TENON_UNSUPPORTED, file.name, " needs the OpenCL extension ", name, ", which ",
           quote(device.name), " lacks");
}

void OpenClProgram::checkLimits(const Step &step) const {
  const DeviceInfo &device = connection->device;
  Kernel kernel = createKernel(step.name);
  auto require = [&](size_t needed, size_t allowed, const char *what) {
    if (needed > allowed)
      fail(TENON_UNSUPPORTED, "the kernel ", quote(step.name), " needs ", needed, what, ", but ",
           quote(device.name), " allows ", allowed,
           "; compile or tune the model for this device, with --for-device");
  };
  // The limit belongs to the built kernel, whose registers can lower it below the device's.
  auto get = api().GetKernelWorkGroupInfo;
  require(step.workGroup, query<size_t>(get, kernel.get(), device.id, CL_KERNEL_WORK_GROUP_SIZE),
          " work-items in a work-group");
  require(query<cl_ulong>(get, kernel.get(), device.id, CL_KERNEL_LOCAL_MEM_SIZE),
          device.localMemoryBytes, " bytes of local memory");
}

void OpenClProgram::uploadWeights() {
  const DeviceInfo &device = connection->device;
  std::vector<ByteRange> used;
  for (const Variant &variant : file.manifest.variants)
    used.insert(used.end(), variant.weightRanges.begin(), variant.weightRanges.end());
  weights.segments = cutIntoSegments(std::move(used), device.maxBufferBytes);
  size_t total = 0;
  for (ByteRange segment : weights.segments)
    total += segment.size();
  if (total > device.memoryBytes)
    fail(TENON_UNSUPPORTED, file.name, " has ", total, " bytes of weights, but ",
         quote(device.name), " has ", device.memoryBytes, " bytes of memory");

  // A device that is the CPU can read the mapped file in place.
  cl_mem_flags flags =
      CL_MEM_READ_ONLY | (device.type == "cpu" ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR);
  for (ByteRange segment : weights.segments)
    weights.buffers.push_back(connection->allocate(segment.size(), "a weight", flags,
                                                   file.container.weights.data() + segment.begin));
}

} // namespace tenon::runtime::opencl
