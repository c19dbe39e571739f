#include "compiler/codegen/Architecture.h"

#include "ir/support/Invariant.h"

namespace tenon {

const Architecture &architectureOf(llvm::StringRef name) {
  for (const Architecture &architecture : architectures)
    if (architecture.name == name)
      return architecture;
  reportBug("there is no architecture '" + name + "'");
}

} // namespace tenon
