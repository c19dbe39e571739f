#include "runtime/file/ModuleFile.h"

#include "runtime/Error.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace tenon::runtime {

/// Weights up to this size take about a millisecond to check, so every load does.
static constexpr size_t alwaysCheckedBytes = 4 << 20;

static Pages mapWhole(const Descriptor &descriptor, const std::string &name) {
  struct stat status;
  if (fstat(descriptor.get(), &status) != 0)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot read ", name);
  if (!S_ISREG(status.st_mode))
    fail(TENON_BAD_MODULE, name, " is not a Tenon module: it is ",
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  return status.st_size ? Pages::map(descriptor.get(), status.st_size) : Pages();
}

static Manifest readManifest(const Container &container, const std::string &name) try {
  Manifest manifest = parseManifest(container.manifest, container.weights.size());
  if (manifest.format == 1 && manifest.device == "opencl")
    format1::readLaunches(container.manifest, container.weights.size(), manifest);
  return manifest;
} catch (const Error &error) {
  fail(error.status, name, error.status == TENON_BAD_MODULE ? " has an invalid manifest: " : " ",
       error.what());
}

ModuleFile::ModuleFile(Descriptor file, std::string fileName)
    : name(std::move(fileName)), descriptor(std::move(file)), pages(mapWhole(descriptor, name)),
      container(readContainer(bytes(), name)), manifestJson(container.manifest),
      manifest(readManifest(container, name)) {
  if (container.weights.size() <= alwaysCheckedBytes)
    checkWeights();
}

std::shared_ptr<const ModuleFile> ModuleFile::fromPath(const std::string &path) {
  // Opening a named pipe would otherwise wait for a writer.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file)
    failWithErrno(errno == EMFILE || errno == ENFILE ? TENON_SYSTEM_ERROR : TENON_BAD_MODULE,
                  "cannot open ", path);
  return std::make_shared<ModuleFile>(std::move(file), path);
}

std::shared_ptr<const ModuleFile> ModuleFile::fromDescriptor(int descriptor) {
  return std::make_shared<ModuleFile>(Descriptor::duplicate(descriptor), "the module");
}

std::shared_ptr<const ModuleFile> ModuleFile::fromMemory(std::string_view bytes) {
  Descriptor file = Descriptor::inMemory();
  file.write(bytes, 0, "a module to memory");
  return std::make_shared<ModuleFile>(std::move(file), "the module");
}

} // namespace tenon::runtime
