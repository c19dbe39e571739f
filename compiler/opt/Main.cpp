// tenon-opt: runs chosen passes on a function or a model, and prints the result.
#include "compiler/Pipeline.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

using namespace tenon;

namespace {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

struct Arguments {
  std::string input = "-";
  std::vector<Pass> passes;
  CompileOptions options;
};

auto allPasses() { return llvm::concat<const Pass>(graphPasses(), loweringPasses()); }

std::string usage() {
  std::string text =
      "usage: tenon-opt [--target=NAME] [--threads=N] [--PASS...] [file.mlir | model.onnx]\n"
      "The passes run in the order given:\n";
  for (const Pass &pass : allPasses())
    text += ("  --" + pass.name + "\n").str();
  return text;
}

Expected<Arguments> parseArguments(ArrayRef<char *> words) {
  Arguments arguments;
  for (StringRef word : words) {
    StringRef rest = word;
    if (!rest.consume_front("--")) {
      arguments.input = word;
    } else if (rest.consume_front("target=")) {
      arguments.options.target.names = {rest.str()};
    } else if (!rest.consume_front("threads=") ||
               rest.getAsInteger(10, arguments.options.threads)) {
      size_t before = arguments.passes.size();
      llvm::copy_if(allPasses(), std::back_inserter(arguments.passes),
                    [&](const Pass &pass) { return pass.name == rest; });
      if (arguments.passes.size() == before)
        return badInput("unknown option '{0}'\n{1}", word, usage());
    }
  }
  return arguments;
}

Expected<Module> read(Compilation &compilation, const std::string &path) {
  if (StringRef(path).ends_with(".onnx")) {
    auto modules = importOnnx(compilation.context, {path}, {});
    if (!modules)
      return modules.takeError();
    return std::move(modules->front());
  }
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler printer(sources, &compilation.context);
  if (Module module = mlir::parseSourceFile<mlir::ModuleOp>(path, sources, &compilation.context))
    return module;
  return badInput("cannot read {0}", path);
}

Error run(const Arguments &arguments) {
  auto targets = resolveTargets(arguments.options);
  if (!targets)
    return targets.takeError();
  Compilation compilation(arguments.options);
  Expected<Module> module = read(compilation, arguments.input);
  if (!module)
    return module.takeError();
  for (FuncOp function : (*module)->getOps<FuncOp>()) {
    if (Error error = runPasses(compilation, arguments.passes, function, targets->front()))
      return error;
    function.print(llvm::outs(), mlir::OpPrintingFlags().useLocalScope());
    llvm::outs() << '\n';
  }
  return Error::success();
}

} // namespace

int main(int count, char **words) {
  llvm::InitLLVM crashReports(count, words);
  if (count == 2 && StringRef(words[1]) == "--help") {
    llvm::outs() << usage();
    return 0;
  }
  llvm::ExitOnError exitOnError("tenon-opt: ", 2);
  exitOnError(run(exitOnError(parseArguments(ArrayRef(words, count).drop_front()))));
  return 0;
}
