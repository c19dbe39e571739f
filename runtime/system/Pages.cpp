#include "runtime/system/Pages.h"

#include "runtime/Error.h"

#include <sys/mman.h>
#include <unistd.h>

namespace tenon::runtime {

static constexpr size_t hugePage = 2 << 20;

void Pages::Unmap::operator()(char *address) const { munmap(address, length); }

Pages Pages::allocate(size_t bytes, Use use) {
  size_t page = sysconf(_SC_PAGESIZE);
  // A huge page is also contiguous, so it fills a physically indexed cache without conflicts.
  size_t unit = bytes >= hugePage / 8 ? hugePage : page;
  size_t usable = roundUp(bytes, unit);
  size_t length = usable + unit + page;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | (use == Use::Part ? MAP_NORESERVE : 0);
  void *address = mmap(nullptr, length, PROT_NONE, flags, -1, 0);
  if (address == MAP_FAILED)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot allocate ", bytes, " bytes");

  Pages pages;
  pages.mapping = {static_cast<char *>(address), Unmap{length}};
  auto first = reinterpret_cast<uintptr_t>(address);
  char *begin = pages.mapping.get() + (roundUp(first + page, unit) - first);
  if (usable && mprotect(begin, usable, PROT_READ | PROT_WRITE) != 0)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot allocate ", bytes, " bytes");
  if (unit == hugePage)
    madvise(begin, usable, MADV_HUGEPAGE);
  pages.start = begin + usable - roundUp(bytes, 64);
  pages.bytes = bytes;
  return pages;
}

Pages Pages::map(int descriptor, size_t bytes, Access access) {
  int protection = access == Access::Execute ? PROT_READ | PROT_EXEC : PROT_READ;
  // Only a mapping that starts at a huge page's boundary can have them.
  size_t length = bytes + hugePage;
  void *room = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Pages pages;
  if (room != MAP_FAILED) {
    pages.mapping = {static_cast<char *>(room), Unmap{length}};
    auto first = reinterpret_cast<uintptr_t>(room);
    pages.start = pages.mapping.get() + (roundUp(first, hugePage) - first);
  }
  if (!pages.start ||
      mmap(pages.start, bytes, protection, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED)
    failWithErrno(TENON_SYSTEM_ERROR, "cannot map a file of ", bytes, " bytes",
                  access == Access::Execute ? " for execution" : "");
  pages.bytes = bytes;
  return pages;
}

void Pages::collapse() const {
  constexpr int madviseCollapse = 25; // older C libraries lack the name, and older kernels refuse
  size_t whole = bytes / hugePage * hugePage;
  madvise(start, whole, MADV_HUGEPAGE);
  madvise(start, whole, madviseCollapse);
}

} // namespace tenon::runtime
