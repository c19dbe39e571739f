#include "compiler/scheduling/SourceChooser.h"

#include "schedules/Description.h"

#include "llvm/Support/xxhash.h"

namespace tenon {
namespace {

/// Like a kernel's key, it depends on no name: "tile_rows.matmul_12544x16x96.3f1c...".
std::string keyOfSite(const GraphChoice &choice) {
  auto kernels = llvm::filter_to_vector(choice.site, isKernel);
  std::string keys;
  for (Operation *kernel : kernels)
    keys += keyOf(kernel) + " ";
  return llvm::formatv("{0}.{1}.{2:x-16}", choice.name, describe(kernels.front()),
                       llvm::xxh3_64bits(keys));
}

} // namespace

int64_t SourceChooser::choose(const GraphChoice &choice) const {
  if (!source_ || choice.values.size() < 2)
    return choice.byDefault;
  std::optional<int64_t> value = source_->findValue(choice, keyOfSite(choice), target_);
  return value && llvm::is_contained(choice.values, *value) ? *value : choice.byDefault;
}

} // namespace tenon
