// The host programs of an OpenCL module, in this machine's instructions. They are plain
// position-independent code, so they are mapped without the dynamic loader, and need no /proc.
#pragma once

#include "runtime/file/ModuleFile.h"

namespace tenon::runtime::opencl {

class HostCode {
public:
  explicit HostCode(const ModuleFile &file);

  /// Returns what the variant's entry point does.
  int32_t run(const Variant &variant, const TenonCall &call) const;

private:
  Pages code;
  std::vector<TenonEntry *> entries; ///< by the variant's index; none in a module of format 1
};

} // namespace tenon::runtime::opencl
