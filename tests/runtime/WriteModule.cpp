#include "tests/runtime/WriteModule.h"

#include "compiler/codegen/ModuleFile.h"

#include <stdexcept>

namespace tenon::test {

void writeModule(int descriptor, const ModuleParts &parts) {
  std::vector<WeightSpan> spans;
  for (const auto &[offset, bytes] : parts.weights)
    spans.push_back({offset, {bytes.data(), bytes.size()}});
  std::vector<NamedBlob> blobs;
  if (!parts.openCl.empty())
    blobs.push_back({"opencl", parts.openCl});
  if (Error error = writeModuleFile(descriptor, {parts.code.data(), parts.code.size()},
                                    parts.manifest, spans, blobs))
    throw std::runtime_error(llvm::toString(std::move(error)));
}

} // namespace tenon::test
