// tenon-run-guarded MODEL.onnx TARGET [ROWS COLUMNS]
//
// Compiles a model, and runs it between guard pages on the files input0, input1... of this folder.
// It writes output0, output1... The last two arguments force a block on the weight named "w".
#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "runtime/system/Descriptor.h"
#include "tests/guards/GuardedRun.h"

using namespace tenon;

int main(int argc, char **argv) {
  llvm::ExitOnError check;
  if (argc != 3 && argc != 5)
    check(badInput("usage: tenon-run-guarded MODEL.onnx TARGET [ROWS COLUMNS]"));
  CompileOptions options{.target = {.names = {argv[2]}}, .threads = 2};
  if (argc == 5)
    options.sparse.blocks["w"] = {std::atoi(argv[3]), std::atoi(argv[4])};

  Target target = check(resolveTargets(options)).front();
  Compilation compilation(options);
  auto sizes = check(importOnnx(compilation.context, {.path = argv[1]}, options.import));
  FuncOp function = *sizes.front()->getOps<FuncOp>().begin();
  ModuleBuilder builder(compilation, {target});
  auto file = runtime::Descriptor::inMemory();
  check(runPasses(compilation, graphPasses(), function, target));
  check(builder.addVariant(function, target));
  check(builder.write(file.get()));

  testing::Contents inputs;
  while (inputs.size() < function.getNumArguments())
    inputs.push_back(runtime::readFile("input" + std::to_string(inputs.size())));
  testing::Contents outputs = check(testing::runGuarded(function, target, file.get(), inputs));
  for (auto [number, output] : llvm::enumerate(outputs))
    runtime::replaceFile("output" + std::to_string(number), output);
}
