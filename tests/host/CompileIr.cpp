// tenon-compile-ir MODEL.mlir TARGET > OUTPUT
//
// Compiles a model that is written in the `tenon` dialect, for two threads.
#include "compiler/ModuleBuilder.h"
#include "compiler/Targets.h"
#include "ir/ControlFlow.h"

#include "mlir/Parser/Parser.h"

#include <unistd.h>

using namespace tenon;

int main(int argc, char **argv) {
  llvm::ExitOnError check;
  if (argc != 3)
    check(badInput("usage: tenon-compile-ir MODEL.mlir TARGET"));
  CompileOptions options{.target = {.names = {argv[2]}}, .threads = 2};
  Target target = check(resolveTargets(options)).front();
  Compilation compilation(options);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(StringRef(argv[1]), &compilation.context);
  if (!module)
    check(compilation.invalidAfter("parsing"));
  FuncOp function = modelFunctionOf(*module);
  ModuleBuilder builder(compilation, {target});
  check(runPasses(compilation, graphPasses(), function, target));
  check(builder.addVariant(function, target));
  check(builder.write(STDOUT_FILENO));
}
