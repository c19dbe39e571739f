#include "runtime/opencl/HostCode.h"

#include "runtime/Error.h"
#include "runtime/cpu/CpuFeatures.h"

#include <algorithm>

namespace tenon::runtime::opencl {

static std::string_view codeOf(const Variant &variant, const ModuleFile &file) {
  auto blob = file.container.blobs.find(concat(variant.entry, ".", hostArch));
  if (blob == file.container.blobs.end() || blob->second.empty())
    fail(TENON_BAD_MODULE, file.name, " is damaged: it has no host program for ", hostArch);
  return blob->second;
}

/// Maps the first `bytes` of the file. No page is ever both writable and executable, or changes
/// from one to the other, which hardened systems forbid.
static Pages mapForExecution(const ModuleFile &file, size_t bytes) try {
  return Pages::map(file.descriptor.get(), bytes, Pages::Access::Execute);
} catch (const Error &) {
  // The file system forbids execution.
  Descriptor copy = Descriptor::inMemory();
  copy.write(file.bytes().substr(0, bytes), 0, "a module's code to memory");
  return Pages::map(copy.get(), bytes, Pages::Access::Execute);
}

HostCode::HostCode(const ModuleFile &file) {
  if (file.manifest.format == 1)
    return;
  auto offsetOf = [&](std::string_view blob) -> size_t { return blob.data() - file.pages.data(); };
  size_t end = 0;
  for (const Variant &variant : file.manifest.variants) {
    std::string_view blob = codeOf(variant, file);
    end = std::max(end, offsetOf(blob) + blob.size());
  }
  code = mapForExecution(file, end);
  for (const Variant &variant : file.manifest.variants)
    entries.push_back(
        reinterpret_cast<TenonEntry *>(code.data() + offsetOf(codeOf(variant, file))));
}

int32_t HostCode::run(const Variant &variant, const TenonCall &call) const {
  if (entries.empty())
    return format1::runLaunches(variant.format1Launches, call);
  return entries[variant.index](&call);
}

} // namespace tenon::runtime::opencl
