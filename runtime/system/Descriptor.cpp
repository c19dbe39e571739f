#include "runtime/system/Descriptor.h"

#include "runtime/Error.h"
#include "runtime/system/ThreadId.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>

namespace tenon::runtime {

Descriptor Descriptor::inMemory() {
  Descriptor file(memfd_create("tenon-module", MFD_CLOEXEC));
  if (!file)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot create a file in memory");
  return file;
}

Descriptor Descriptor::duplicate(int number) {
  Descriptor copy(fcntl(number, F_DUPFD_CLOEXEC, 0));
  if (!copy)
    failWithErrno(errno == EBADF ? TENON_BAD_ARGUMENT : TENON_SYSTEM_ERROR,
                  "cannot duplicate descriptor ", number);
  return copy;
}

void Descriptor::write(std::string_view bytes, size_t offset, std::string_view name) const {
  // A file system can cache a file in huge pages if each is written at once, and from memory that
  // does not fault as a mapped file does. A module's first load then need not copy its weights.
  constexpr size_t hugePage = 2 << 20;
  std::string page;
  while (!bytes.empty()) {
    page = bytes.substr(0, hugePage - offset % hugePage);
    ssize_t written = pwrite(number, page.data(), page.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR)
      continue;
    if (written < 0)
      failWithErrno(TENON_SYSTEM_ERROR, "cannot write ", name);
    bytes.remove_prefix(written);
    offset += written;
  }
}

std::string readFile(const std::string &path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char piece[4096];
  for (ssize_t count; file && (count = read(file.get(), piece, sizeof piece)) > 0;)
    text.append(piece, count);
  return text;
}

/// Where a write to `path` should land: a symbolic link is followed, not replaced.
static std::filesystem::path resolveTarget(const std::string &path) {
  std::error_code error;
  std::filesystem::path target = std::filesystem::absolute(path, error);
  if (!error)
    target = std::filesystem::weakly_canonical(target, error);
  if (error)
    fail(TENON_BAD_ARGUMENT, "cannot write ", path, ": ", error.message());
  struct stat old;
  if (stat(target.c_str(), &old) == 0 && !S_ISREG(old.st_mode))
    fail(TENON_BAD_ARGUMENT, "cannot write ", path, ": it is ",
         S_ISDIR(old.st_mode) ? "a folder" : "not a regular file");
  return target;
}

void replaceFile(const std::string &path, std::string_view bytes) {
  std::filesystem::path target = resolveTarget(path);
  std::filesystem::path folder = target.parent_path();
  std::string temporary = folder / concat(".tenon-", getpid(), "-", threadId());
  unlink(temporary.c_str());

  // A file without a name leaves nothing behind if we are killed. Not every file system has them.
  Descriptor file(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  bool named = !file;
  if (named)
    file = Descriptor(open(temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  if (!file)
    failWithErrno(errno == ENOENT || errno == ENOTDIR ? TENON_BAD_ARGUMENT : TENON_SYSTEM_ERROR,
                  "cannot write ", path);

  try {
    file.write(bytes, 0, path);
    std::string self = concat("/proc/self/fd/", file.get());
    if (fdatasync(file.get()) != 0 ||
        (!named &&
         linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW)) ||
        rename(temporary.c_str(), target.c_str()) != 0)
      failWithErrno(TENON_SYSTEM_ERROR, "cannot write ", path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

} // namespace tenon::runtime
