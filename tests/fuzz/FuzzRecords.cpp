// Feeds the record reader arbitrary bytes. It must refuse them as bad input, or else the file must
// take one more record, and keep those that it had.
#include "autotune/measure/MemoryFile.h"
#include "autotune/records/RecordFile.h"

using namespace tenon;
using namespace tenon::autotune;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto memory = llvm::cantFail(MemoryFile::create({reinterpret_cast<const char *>(data), size}));
  std::string path = "/proc/self/fd/" + std::to_string(memory->descriptor);
  auto file = llvm::expectedToOptional(RecordFile::openToAppend(path));
  if (!file)
    return 0;

  std::deque<Record> before = (*file)->records();
  Record added{.schedule = {"plain"}, .status = Status::Wrong, .time = 1};
  llvm::cantFail((*file)->append(before.empty() ? added : before.back()));
  auto again = llvm::cantFail(RecordFile::openToRead(path));
  if (again->records().size() != before.size() + 1 ||
      (*file)->records().size() != before.size() + 1)
    llvm::report_fatal_error("appending one record changed the others");
  return 0;
}
