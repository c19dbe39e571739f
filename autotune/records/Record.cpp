#include "autotune/records/Record.h"

#include <chrono>

namespace tenon::autotune {

double secondsSince1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

} // namespace tenon::autotune
