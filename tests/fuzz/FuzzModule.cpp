// Feeds the module reader arbitrary bytes. A fuzzer cannot guess a checksum, so the bytes are also
// read as a manifest by itself.
#include "runtime/Error.h"
#include "runtime/file/Container.h"
#include "runtime/file/Manifest.h"
#include "runtime/format1/Format1.h"

using namespace tenon::runtime;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view bytes(reinterpret_cast<const char *>(data), size);
  try {
    if (bytes.starts_with('{')) {
      constexpr size_t weightBytes = 1 << 20;
      Manifest manifest = parseManifest(bytes, weightBytes);
      format1::readLaunches(bytes, weightBytes, manifest);
    } else {
      Container container = readContainer(bytes, "the module");
      checkWeights(container, "the module");
      parseManifest(container.manifest, container.weights.size());
    }
  } catch (const Error &) {
    // A refusal is the right answer; any other exception is a finding.
  }
  return 0;
}
