// tenon-run-guarded MODEL.onnx TARGET [ROWS COLUMNS]
//
// Compiles a model, and runs it between guard pages in each folder, from this one down, that has
// the files input0, input1... It writes output0, output1... there. A model with open sizes also
// needs shape0, shape1..., of int64s. The last two arguments force a block on the weight named "w".
// If there is a file has_cache, the caches are state, and come last among the inputs and outputs.
#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/ControlFlow.h"
#include "runtime/system/Descriptor.h"
#include "tests/guards/GuardedRun.h"

#include <filesystem>

using namespace tenon;
namespace fs = std::filesystem;

namespace {

Error runIn(const fs::path &folder, FuncOp function, const Target &target, int descriptor) {
  auto pathOf = [&](const std::string &kind, size_t number) {
    return (folder / (kind + std::to_string(number))).string();
  };
  testing::Contents inputs;
  testing::Shapes shapes;
  for (size_t number = 0; number < function.getNumArguments(); ++number) {
    inputs.push_back(runtime::readFile(pathOf("input", number)));
    std::string shape = hasOpenSizes(function) ? runtime::readFile(pathOf("shape", number)) : "";
    llvm::copy(shape, reinterpret_cast<char *>(shapes.emplace_back(shape.size() / 8).data()));
  }
  Expected<testing::Contents> outputs =
      testing::runGuarded(function, target, descriptor, inputs, shapes);
  if (!outputs)
    return outputs.takeError();
  for (auto [number, output] : llvm::enumerate(*outputs))
    runtime::replaceFile(pathOf("output", number), output);
  return Error::success();
}

} // namespace

int main(int argc, char **argv) {
  llvm::ExitOnError check;
  if (argc != 3 && argc != 5)
    check(badInput("usage: tenon-run-guarded MODEL.onnx TARGET [ROWS COLUMNS]"));
  CompileOptions options{.target = {.names = {argv[2]}}, .threads = 2};
  if (argc == 5)
    options.sparse.blocks["w"] = {std::atoi(argv[3]), std::atoi(argv[4])};

  options.import.state.tiesCaches = fs::exists("has_cache");

  Target target = check(resolveTargets(options)).front();
  Compilation compilation(options);
  auto sizes = check(importOnnx(compilation.context, {.path = argv[1]}, options.import));
  FuncOp function = modelFunctionOf(*sizes.front());
  ModuleBuilder builder(compilation, {target});
  auto file = runtime::Descriptor::inMemory();
  check(runPasses(compilation, graphPasses(), function, target));
  check(builder.addVariant(function, target));
  check(builder.write(file.get()));

  for (const fs::path &path : fs::recursive_directory_iterator("."))
    if (path.filename() == "input0")
      check(runIn(path.parent_path(), function, target, file.get()));
}
