#include "runtime/MemoryBudget.h"

#include "runtime/Error.h"
#include "runtime/system/MemoryLimit.h"

namespace tenon::runtime {

void MemoryBudget::check(std::string_view output) {
  if (!available)
    available = availableMemory();
  if (claimed > *available)
    fail(TENON_BAD_INPUT, "the sizes are too large: ",
         output.empty() ? "" : concat("with output ", quote(output), ", "), "the run needs ",
         describeBytes(claimed), " more memory, but ", describeBytes(*available), " is available");
}

} // namespace tenon::runtime
