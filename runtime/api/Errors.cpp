#include "runtime/api/Boundary.h"

namespace tenon::runtime {

static thread_local std::string lastError;

TenonStatus reportCurrentError() noexcept {
  try {
    Error error = currentError();
    lastError = error.what();
    return error.status;
  } catch (const std::bad_alloc &) {
    lastError = "out of memory"; // fits in the string itself
    return TENON_SYSTEM_ERROR;
  }
}

} // namespace tenon::runtime

const char *tenon_last_error(void) { return tenon::runtime::lastError.c_str(); }
