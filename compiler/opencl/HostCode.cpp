#include "compiler/opencl/HostCode.h"

#include "compiler/codegen/Architecture.h"
#include "compiler/codegen/HostLowering.h"
#include "compiler/codegen/ObjectCode.h"
#include "compiler/codegen/Translation.h"
#include "ir/support/Invariant.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace tenon::opencl {

Error addHostCode(mlir::ModuleOp program, StringRef entry, Blobs &blobs) {
  constexpr int64_t pointerBytes = 8;
  if (Error error = lowerHostProgram(program, {pointerBytes, /*linksKernels=*/false}))
    return error;
  Operation *function = program.lookupSymbol(entry);
  invariant(function != nullptr, "a host program defines its entry point");
  function->moveBefore(&program.getBody()->front());

  llvm::LLVMContext context;
  Expected<std::unique_ptr<llvm::Module>> module = translate(program, context);
  if (!module)
    return module.takeError();
  for (const Architecture &architecture : architectures) {
    if (!architecture.hostsOpenCl)
      continue;
    invariant(architecture.pointerBytes == pointerBytes, "every host has 64-bit pointers");
    std::string &code = blobs[(entry + "." + architecture.name).str()];
    if (Error error = emitFlatCode(*llvm::CloneModule(**module), architecture).moveInto(code))
      return error;
  }
  return Error::success();
}

} // namespace tenon::opencl
