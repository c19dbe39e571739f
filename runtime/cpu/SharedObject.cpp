// dlopen hands back what it already has under the same name or the same inode, even if the name
// now leads to another file, or the file was overwritten. So we load only by a name that it does
// not know. The file itself comes first, because perf reads symbols from there.
#include "runtime/cpu/SharedObject.h"

#include "runtime/Error.h"

#include <dlfcn.h>

namespace tenon::runtime {

static constexpr int loadFlags = RTLD_NOW | RTLD_LOCAL;

/// A debugger would read /proc/self as its own.
static std::string pathOf(const Descriptor &descriptor) {
  char process[32];
  ssize_t length = readlink("/proc/self", process, sizeof process);
  if (length <= 0)
    failWithErrno(TENON_SYSTEM_ERROR, "loading a module needs /proc");
  return concat("/proc/", std::string_view(process, length), "/fd/", descriptor.get());
}

static bool isKnown(const std::string &path) {
  void *handle = dlopen(path.c_str(), loadFlags | RTLD_NOLOAD);
  if (handle)
    dlclose(handle);
  return handle;
}

/// The file, with a hole for its weights.
static Descriptor copyCode(const ModuleFile &file) {
  std::string_view bytes = file.bytes(), weights = file.container.weights;
  size_t holeBegin = weights.data() - bytes.data(), holeEnd = holeBegin + weights.size();
  Descriptor copy = Descriptor::inMemory();
  copy.write(bytes.substr(0, holeBegin), 0, "a module's code to memory");
  copy.write(bytes.substr(holeEnd), holeEnd, "a module's code to memory");
  return copy;
}

SharedObject::SharedObject(const ModuleFile &file) {
  if (std::string path = pathOf(file.descriptor); !isKnown(path))
    handle = dlopen(path.c_str(), loadFlags);
  if (handle)
    return;

  // A copy also serves where the file system forbids execution.
  copy = copyCode(file);
  std::vector<Descriptor> knownNumbers;
  while (isKnown(pathOf(copy)))
    knownNumbers.push_back(std::exchange(copy, Descriptor::duplicate(copy.get())));
  handle = dlopen(pathOf(copy).c_str(), loadFlags);
  if (!handle)
    fail(TENON_BAD_MODULE, "cannot load the code of ", file.name, ": ", dlerror());
}

SharedObject::~SharedObject() { dlclose(handle); }

void *SharedObject::find(const std::string &symbol) const { return dlsym(handle, symbol.c_str()); }

} // namespace tenon::runtime
