#include "compiler/codegen/CpuBackend.h"

#include "compiler/codegen/Architecture.h"
#include "compiler/codegen/Archive.h"
#include "compiler/codegen/HostLowering.h"
#include "compiler/codegen/Linker.h"
#include "compiler/codegen/ObjectCode.h"
#include "compiler/codegen/TaskLoop.h"
#include "compiler/codegen/Translation.h"
#include "compiler/codegen/WebAssembly.h"
#include "schedules/cpu/Algorithms.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace tenon {
namespace {

/// Kernels go to LLVM in batches of about this many ops: large enough to share its start-up, and
/// small enough to report progress between them.
constexpr int64_t opsPerObject = 8000;

/// The code that will make up the next object file.
struct Batch {
  explicit Batch(mlir::MLIRContext &context)
      : code(mlir::ModuleOp::create(mlir::UnknownLoc::get(&context))) {}

  mlir::OwningOpRef<mlir::ModuleOp> code;
  std::vector<std::string> kernels;
  int64_t ops = 0;
};

class CpuBackend : public Backend {
public:
  CpuBackend(Compilation &compilation, ArchiveRequest *archive)
      : compilation_(compilation), archive_(archive), batch_(compilation.context) {
    loadKernelDialects(compilation.context);
  }

  Expected<KernelCode> generate(Operation *op, const Target &target, StringRef name) override {
    target_ = target;
    std::string symbol = archive_ ? archive_->prefix + "_" + name.str() : name.str();
    OpBuilder builder = OpBuilder::atBlockEnd(batch_.code->getBody());
    Kernel kernel(builder, op, target, symbol);
    generateKernel(kernel);
    Operation *function = &batch_.code->getBody()->back();
    KernelCode code = describeCode(kernel, function);

    batch_.kernels.push_back(symbol);
    function->walk([&](Operation *) { ++batch_.ops; });
    if (batch_.ops < opsPerObject)
      return code;
    if (Error error = checkKernels())
      return error;
    if (Error error = compileBatch())
      return error;
    return code;
  }

  Launch planLaunch(const KernelCode &code, SmallVector<Argument, 4> arguments, manifest::Kernel &,
                    manifest::Variant &variant) override {
    if (!variant.open)
      variant.scratchBytes = std::max(variant.scratchBytes, code.scratchBytes.fixed());
    else if (code.scratchBytes != 0)
      variant.open->scratchBytes.push_back(code.scratchBytes);
    return {code.name, code.tasks, std::move(arguments), code.symbols, code.scratchBytes};
  }

  /// The program joins the variant's last kernels, which saves starting LLVM once more.
  Error addHostProgram(mlir::ModuleOp program, const Target &target,
                       manifest::Variant &variant) override {
    target_ = target;
    variant.features = target.features;
    hasOpenSizes_ = variant.open.has_value();
    if (Error error = checkKernels())
      return error;
    Block &batch = *batch_.code->getBody();
    batch.getOperations().splice(batch.end(), program.getBody()->getOperations());
    HostLoweringOptions options{.pointerBytes = architectureOf(target.arch).pointerBytes,
                                .linksKernels = true};
    if (Error error = lowerHostProgram(*batch_.code, options))
      return error;
    return compileBatch();
  }

  Error write(int descriptor, StringRef manifestJson, const WeightPool &weights) override {
    if (archive_) {
      archive_->manifest = manifestJson;
      return writeArchive(descriptor, objects_, target_, archive_->prefix, weights.spans());
    }
    Expected<std::string> code = link();
    if (!code)
      return code.takeError();
    return writeModuleFile(descriptor, {code->data(), code->size()}, manifestJson, weights.spans());
  }

  StringRef entryPrefix() const override {
    return archive_ ? StringRef(archive_->prefix) : Backend::entryPrefix();
  }

private:
  Expected<std::string> link() {
    if (architectureOf(target_.arch).format == ObjectFormat::Elf)
      return linkSharedObject(objects_);
    llvm::LLVMContext context;
    llvm::Module imports("imports", context);
    setTarget(imports, target_);
    wasm::addHost(imports);
    if (hasOpenSizes_)
      wasm::addMemory(imports);
    if (Error error = addObject(imports))
      return error;
    return linkWebAssembly(objects_, wasm::lowestAddress);
  }

  Error checkKernels() {
    if (Error error = compilation_.verify(*batch_.code, "generating kernels"))
      return error;
    return compilation_.dump("kernels", *batch_.code);
  }

  /// Makes an object of the batch, and starts the next.
  Error compileBatch() {
    Batch batch = std::exchange(batch_, Batch(compilation_.context));
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> module;
    if (Error error = compilation_.timed(
            "translate", [&] { return translate(*batch.code, context).moveInto(module); }))
      return error;
    setTarget(*module, target_);
    for (const std::string &kernel : batch.kernels)
      addTaskLoop(*module->getFunction(kernel));
    return compilation_.timed("emit", [&] { return addObject(*module); });
  }

  Error addObject(llvm::Module &module) {
    optimise(module, target_);
    if (Error error =
            compilation_.dump("kernels.ll", [&](llvm::raw_ostream &out) { out << module; }))
      return error;
    if (Error error = compilation_.dump("kernels.s", [&](llvm::raw_ostream &out) {
          Expected<std::string> assembly =
              emitCode(*llvm::CloneModule(module), target_, CodeForm::Assembly);
          out << (assembly ? *assembly : toString(assembly.takeError()));
        }))
      return error;
    return emitCode(module, target_, CodeForm::Object).moveInto(objects_.emplace_back());
  }

  Compilation &compilation_;
  ArchiveRequest *archive_;
  Target target_; ///< of the latest variant; all have the same architecture
  Batch batch_;
  std::vector<std::string> objects_;
  bool hasOpenSizes_ = false;
};

} // namespace

std::unique_ptr<Backend> createCpuBackend(Compilation &compilation, ArchiveRequest *archive) {
  return std::make_unique<CpuBackend>(compilation, archive);
}

} // namespace tenon
