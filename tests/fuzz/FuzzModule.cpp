// Feeds the module reader arbitrary bytes. A fuzzer cannot guess a checksum, so the bytes are also
// read as a manifest by itself.
#include "runtime/Error.h"
#include "runtime/file/Container.h"
#include "runtime/file/Manifest.h"

using namespace tenon::runtime;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::string_view bytes(reinterpret_cast<const char *>(data), size);
  try {
    if (bytes.starts_with('{')) {
      parseManifest(bytes, 1 << 20);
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
