#include "autotune/measure/MemoryFile.h"

#include "llvm/Support/Errno.h"

#include <sys/mman.h>
#include <unistd.h>

namespace tenon::autotune {

static Error systemError(llvm::StringRef action) {
  return fail(Fault::System, "cannot {0} a file in memory: {1}", action, llvm::sys::StrError());
}

Expected<MemoryFile::Shared> MemoryFile::create(llvm::StringRef bytes) {
  int descriptor = memfd_create("tenon-tuning", MFD_CLOEXEC);
  if (descriptor < 0)
    return systemError("create");
  auto file = std::make_shared<const MemoryFile>(descriptor);
  while (!bytes.empty()) {
    ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count <= 0)
      return systemError("write");
    bytes = bytes.drop_front(count);
  }
  return file;
}

MemoryFile::~MemoryFile() { close(descriptor); }

Expected<std::string> MemoryFile::read() const {
  std::string bytes(lseek(descriptor, 0, SEEK_END), 0);
  for (size_t done = 0; done < bytes.size();) {
    ssize_t count =
        pread(descriptor, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
    if (count <= 0)
      return systemError("read");
    done += count;
  }
  return bytes;
}

} // namespace tenon::autotune
