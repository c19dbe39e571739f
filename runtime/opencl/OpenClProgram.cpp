#include "runtime/opencl/OpenClProgram.h"

#include "runtime/Error.h"
#include "runtime/opencl/OpenClExecutor.h"
#include "runtime/opencl/ProgramCache.h"

#include <numeric>

namespace tenon::runtime::opencl {

static std::vector<const KernelLaunch *> launchesIn(std::span<const Variant> variants) {
  std::vector<const KernelLaunch *> launches;
  for (const Variant &variant : variants)
    for (const Step &step : variant.steps)
      for (const KernelLaunch &launch : step.launches)
        launches.push_back(&launch);
  return launches;
}

OpenClProgram::OpenClProgram(const ModuleFile &file, std::string_view wantedDevice)
    : file(file),
      connection(Connection::to(chooseDevice(findDevices(), wantedDevice, file.manifest.prefers))) {
  checkExtensions();
  std::vector<const KernelLaunch *> launches = launchesIn(file.manifest.variants);
  if (launches.empty())
    return;
  auto source = file.container.blobs.find("opencl");
  if (source == file.container.blobs.end() || source->second.empty())
    fail(TENON_BAD_MODULE, file.name, " is damaged: it has no OpenCL source");
  program = buildProgram(*connection, source->second,
                         "-cl-std=CL1.2 -cl-denorms-are-zero " + file.manifest.buildOptions);
  for (const KernelLaunch *launch : launches)
    checkLimits(*launch);
  uploadWeights();
}

std::unique_ptr<Executor> OpenClProgram::createExecutor() const {
  return std::make_unique<OpenClExecutor>(*this);
}

Kernel OpenClProgram::createKernel(const std::string &name) const {
  return create<Kernel>(concat("create the kernel ", quote(name)), api().CreateKernel,
                        program.get(), name.c_str());
}

std::vector<ByteRange> OpenClProgram::segmentsFor(std::span<const Variant> variants,
                                                  Argument::Space space) const {
  std::vector<ByteRange> used;
  for (const KernelLaunch *launch : launchesIn(variants))
    for (const Argument &argument : launch->arguments)
      if (argument.space == space)
        used.push_back({argument.offset, argument.offset + argument.bytes});
  return cutIntoSegments(std::move(used), connection->device.maxBufferBytes);
}

void OpenClProgram::checkExtensions() const {
  const DeviceInfo &device = connection->device;
  for (const std::string &name : file.manifest.extensions)
    if (concat(" ", device.extensions, " ").find(concat(" ", name, " ")) == std::string::npos)
      fail(TENON_UNSUPPORTED, file.name, " needs the OpenCL extension ", name, ", which ",
           quote(device.name), " lacks");
}

void OpenClProgram::checkLimits(const KernelLaunch &launch) const {
  const DeviceInfo &device = connection->device;
  Kernel kernel = createKernel(launch.kernel);
  auto require = [&](size_t needed, size_t allowed, const char *what) {
    if (needed > allowed)
      fail(TENON_UNSUPPORTED, "the kernel ", quote(launch.kernel), " needs ", needed, what,
           ", but ", quote(device.name), " allows ", allowed,
           "; compile or tune the model for this device");
  };
  // The limit belongs to the built kernel, whose registers can lower it below the device's.
  auto get = api().GetKernelWorkGroupInfo;
  require(std::reduce(launch.local.begin(), launch.local.end(), size_t(1), std::multiplies()),
          query<size_t>(get, kernel.get(), device.id, CL_KERNEL_WORK_GROUP_SIZE),
          " work-items in a work-group");
  require(query<cl_ulong>(get, kernel.get(), device.id, CL_KERNEL_LOCAL_MEM_SIZE),
          device.localMemoryBytes, " bytes of local memory");
}

void OpenClProgram::uploadWeights() {
  weightSegments = segmentsFor(file.manifest.variants, Argument::Space::Weights);
  size_t total = 0;
  for (ByteRange segment : weightSegments)
    total += segment.size();
  const DeviceInfo &device = connection->device;
  if (total > device.memoryBytes)
    fail(TENON_UNSUPPORTED, file.name, " has ", total, " bytes of weights, but ",
         quote(device.name), " has ", device.memoryBytes, " bytes of memory");

  // A device that is the CPU can read the mapped file in place.
  cl_mem_flags flags =
      CL_MEM_READ_ONLY | (device.type == "cpu" ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR);
  for (ByteRange segment : weightSegments)
    weights.push_back(connection->allocate(segment.size(), "a weight", flags,
                                           file.container.weights.data() + segment.begin));
}

} // namespace tenon::runtime::opencl
