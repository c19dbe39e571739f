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
#include "llvm/Support/Threading.h"
#include "llvm/Transforms/Utils/Cloning.h"

#include <future>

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

/// A batch as LLVM IR. Its context is its own, so any thread can compile it.
struct Translated {
  std::unique_ptr<llvm::LLVMContext> context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module;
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
    if (Error error = translateBatch())
      return error;
    if (translated_.size() < objectsAtOnce())
      return code;
    if (Error error = compileTranslated())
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
    hasState_ = !variant.state.empty();
    if (Error error = checkKernels())
      return error;
    Block &batch = *batch_.code->getBody();
    batch.getOperations().splice(batch.end(), program.getBody()->getOperations());
    HostLoweringOptions options{.pointerBytes = architectureOf(target.arch).pointerBytes,
                                .linksKernels = true};
    if (Error error = lowerHostProgram(*batch_.code, options))
      return error;
    if (Error error = translateBatch())
      return error;
    return compileTranslated();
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
      wasm::addMemory(imports, hasState_);
    if (Error error = objectOf(imports).moveInto(objects_.emplace_back()))
      return error;
    return linkWebAssembly(objects_, wasm::lowestAddress);
  }

  Error checkKernels() {
    if (Error error = compilation_.verify(*batch_.code, "generating kernels"))
      return error;
    return compilation_.dump("kernels", *batch_.code);
  }

  /// Queues the batch for LLVM, and starts the next.
  Error translateBatch() {
    Batch batch = std::exchange(batch_, Batch(compilation_.context));
    Translated &next = translated_.emplace_back();
    if (Error error = compilation_.timed("translate", [&] {
          return translate(*batch.code, *next.context).moveInto(next.module);
        }))
      return error;
    setTarget(*next.module, target_);
    for (const std::string &kernel : batch.kernels)
      addTaskLoop(*next.module->getFunction(kernel));
    return Error::success();
  }

  /// One for each core, except that a dump numbers its files in order.
  size_t objectsAtOnce() const {
    return compilation_.options.dump.empty() ? llvm::hardware_concurrency().compute_thread_count()
                                             : 1;
  }

  /// Compiles the queued batches side by side. No thread outlives the call, since the process may
  /// fork while progress is reported.
  Error compileTranslated() {
    return compilation_.timed("emit", [&] {
      constexpr auto anyThread = std::launch::async | std::launch::deferred;
      std::vector<Translated> all = std::exchange(translated_, {});
      std::vector<std::future<Expected<std::string>>> objects;
      for (Translated &each : all)
        objects.push_back(std::async(objects.empty() ? std::launch::deferred : anyThread,
                                     [this, &each] { return objectOf(*each.module); }));
      Error errors = Error::success();
      for (auto &object : objects)
        errors = joinErrors(std::move(errors), object.get().moveInto(objects_.emplace_back()));
      return errors;
    });
  }

  Expected<std::string> objectOf(llvm::Module &module) {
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
    return emitCode(module, target_, CodeForm::Object);
  }

  Compilation &compilation_;
  ArchiveRequest *archive_;
  Target target_; ///< of the latest variant; all have the same architecture
  Batch batch_;
  std::vector<Translated> translated_;
  std::vector<std::string> objects_;
  bool hasOpenSizes_ = false, hasState_ = false;
};

} // namespace

std::unique_ptr<Backend> createCpuBackend(Compilation &compilation, ArchiveRequest *archive) {
  return std::make_unique<CpuBackend>(compilation, archive);
}

} // namespace tenon
