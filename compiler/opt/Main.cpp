// tenon-opt: MLIR's `opt` driver with Tenon's dialect and passes. It also takes an ONNX model.
#include "compiler/FunctionPass.h"
#include "compiler/Targets.h"
#include "compiler/onnx/Import.h"
#include "ir/support/Invariant.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace tenon;
namespace cl = llvm::cl;

namespace {

using Buffer = std::unique_ptr<llvm::MemoryBuffer>;

constexpr int failureStatus = 2;

/// The model as MLIR bytecode, weights included.
Expected<Buffer> importModel(const std::string &path) {
  CompileOptions options;
  Compilation compilation(options);
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> modules;
  if (Error error =
          catchBugs([&] { return importOnnx(compilation.context, {path}, {}).moveInto(modules); }))
    return error;
  std::string bytecode;
  llvm::raw_string_ostream out(bytecode);
  if (failed(mlir::writeBytecodeToFile(*modules.front(), out)))
    return fail(Fault::Bug, "cannot write {0} as bytecode", path);
  return llvm::MemoryBuffer::getMemBufferCopy(bytecode, path);
}

void setUnlessGiven(StringRef flag, StringRef value) {
  cl::Option *option = cl::getRegisteredOptions().lookup(flag);
  if (option->getNumOccurrences() == 0)
    option->addOccurrence(0, flag, value);
}

Expected<Buffer> readInput(const std::string &path) {
  if (StringRef(path).ends_with(".onnx")) {
    // Leaves weights out of the printed IR.
    setUnlessGiven("mlir-elide-resource-strings-if-larger", "0");
    return importModel(path);
  }
  std::string problem;
  if (Buffer buffer = mlir::openInputFile(path, &problem))
    return buffer;
  return badInput("{0}", problem);
}

/// libLLVM registers the flags of all its back ends, among them a --threads of its own.
void setAsideLlvmFlags() {
  cl::HideUnrelatedOptions(ArrayRef<const cl::OptionCategory *>());
  if (cl::Option *threads = cl::getRegisteredOptions().lookup("threads"))
    threads->removeArgument();
}

void emitAsDiagnostic(FuncOp function, Error error) {
  llvm::handleAllErrors(std::move(error), [&](const Failure &failure) {
    // Not the op's own emitError, which would print IR that a bug may have left broken.
    mlir::emitError(function.getLoc())
        << (failure.fault == Fault::Bug ? "a bug in Tenon: " : "") << failure.text;
  });
}

} // namespace

int main(int count, char **words) {
  llvm::InitLLVM crashReports(count, words);
  llvm::ExitOnError exitOnError("tenon-opt: ", failureStatus);

  setAsideLlvmFlags();
  cl::opt<std::string> targetName("target", cl::desc("The target to choose schedules for"),
                                  cl::init("native"));
  cl::opt<int64_t> threads("threads", cl::desc("The threads to choose schedules for"), cl::init(1));

  Target target;
  CompileOptions options;
  PassContext context{target, options, neverStop, emitAsDiagnostic};
  registerPasses(context);
  mlir::DialectRegistry registry;
  registry.insert<TenonDialect, mlir::arith::ArithDialect, mlir::func::FuncDialect,
                  mlir::math::MathDialect, mlir::scf::SCFDialect>();

  auto [inputPath, outputPath] = mlir::registerAndParseCLIOptions(
      count, words, "Runs Tenon's passes, in the order given, on a .mlir or .onnx file", registry);
  // Passes read the functions that call or are called, and number the weights that they make.
  setUnlessGiven("mlir-disable-threading", "true");
  options.target.names = {targetName};
  options.threads = threads;
  target = exitOnError(resolveTargets(options)).front();

  Buffer input = exitOnError(readInput(inputPath));
  std::string problem;
  std::unique_ptr<llvm::ToolOutputFile> output = mlir::openOutputFile(outputPath, &problem);
  if (!output)
    exitOnError(badInput("{0}", problem));
  if (failed(mlir::MlirOptMain(output->os(), std::move(input), registry,
                               mlir::MlirOptMainConfig::createFromCLOptions())))
    return failureStatus;
  output->keep();
  return 0;
}
