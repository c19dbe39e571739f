#include "compiler/codegen/CpuBackend.h"

#include "compiler/codegen/Archive.h"
#include "compiler/codegen/Entry.h"
#include "compiler/codegen/Linker.h"
#include "compiler/codegen/ObjectCode.h"
#include "compiler/codegen/Translation.h"
#include "compiler/codegen/WebAssembly.h"
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace tenon {
namespace {

/// Kernels go to LLVM in batches of about this many ops: large enough to share its start-up, and
/// small enough to report progress between them.
constexpr int64_t opsPerObject = 8000;

struct KernelCode {
  std::string name;
  int64_t tiles, scratchBytes;
  int64_t vectorWidth = 1;
};

class CpuBackend : public Backend {
public:
  CpuBackend(Compilation &compilation, ArchiveRequest *archive)
      : compilation_(compilation), archive_(archive) {
    loadKernelDialects(compilation.context);
  }

  Error addVariant(FuncOp function, const Target &target, WeightPool &weights,
                   llvm::json::Object &variant) override {
    target_ = target;
    llvm::json::Array &entries = *variant.getArray("kernels");
    std::vector<Step> steps;
    int64_t scratchBytes = 0;
    for (Operation &op : function.front()) {
      if (!isKernel(&op))
        continue;
      if (Error error = compilation_.report("generating", std::ssize(steps), std::ssize(entries)))
        return error;
      auto [known, isNew] = kernels_.try_emplace(target.name + codeKeyOf(&op));
      KernelCode &code = known->second;
      if (isNew)
        code = generate(&op, target);
      scratchBytes = std::max(scratchBytes, code.scratchBytes);
      llvm::json::Object &entry = *entries[steps.size()].getAsObject();
      entry["name"] = code.name;
      entry["tiles"] = code.tiles;
      entry["vector_width"] = code.vectorWidth;
      steps.push_back(
          {code.name, code.tiles, llvm::map_to_vector<4>(argumentsOf(&op), [&](Value argument) {
             return addressOf(argument, weights);
           })});
      if (pendingOps_ >= opsPerObject)
        if (Error error = flush(target, nullptr))
          return error;
    }

    std::string entry =
        (archive_ ? archive_->prefix : "tenon") + "_run_" + std::to_string(variants_++);
    variant["entry"] = entry;
    variant["features"] = llvm::json::Array(target.features);
    variant["scratch_bytes"] = scratchBytes;
    return flush(target, [&](llvm::Module &module) { addEntry(module, entry, steps); });
  }

  Error write(int descriptor, llvm::json::Object manifest, const WeightPool &weights) override {
    std::string json = llvm::formatv("{0}", llvm::json::Value(std::move(manifest)));
    if (archive_) {
      archive_->manifest = std::move(json);
      return writeArchive(descriptor, objects_, target_, archive_->prefix, weights.spans());
    }
    Expected<std::string> code = link();
    if (!code)
      return code.takeError();
    return writeModuleFile(descriptor, {code->data(), code->size()}, json, weights.spans());
  }

private:
  Expected<std::string> link() {
    if (target_.arch != "wasm32")
      return linkSharedObject(objects_);
    if (Error error = flush(target_, wasm::addHost))
      return error;
    return linkWebAssembly(objects_, wasm::lowestAddress);
  }

  mlir::ModuleOp pending() {
    if (!pending_)
      pending_ = mlir::ModuleOp::create(mlir::UnknownLoc::get(&compilation_.context));
    return *pending_;
  }

  KernelCode generate(Operation *op, const Target &target) {
    std::string name = describe(op) + "_" + std::to_string(kernels_.size() - 1);
    if (archive_)
      name = archive_->prefix + "_" + name;
    OpBuilder builder = OpBuilder::atBlockEnd(pending().getBody());
    Kernel kernel(builder, op, target, name);
    generateKernel(kernel);
    KernelCode code{name, kernel.tasks, kernel.scratchBytes};
    pending().getBody()->back().walk([&](Operation *inner) {
      ++pendingOps_;
      for (Value result : inner->getResults())
        code.vectorWidth = std::max(code.vectorWidth, widthOf(kernel.expr(result)));
    });
    return code;
  }

  /// Makes an object of the pending kernels, and of whatever `extend` adds.
  Error flush(const Target &target, function_ref<void(llvm::Module &)> extend) {
    mlir::OwningOpRef<mlir::ModuleOp> kernels = pending();
    pending_.release();
    pendingOps_ = 0;
    if (Error error = compilation_.verify(*kernels, "generating kernels"))
      return error;
    if (Error error = compilation_.dump("kernels", *kernels))
      return error;

    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> module;
    if (Error error = compilation_.timed(
            "translate", [&] { return translate(*kernels, context).moveInto(module); }))
      return error;
    setTarget(*module, target);
    for (llvm::Function *function : llvm::to_vector(llvm::make_pointer_range(*module)))
      if (!function->isDeclaration())
        addTileLoop(*function);
    if (extend)
      extend(*module);
    return compilation_.timed("emit", [&] { return emit(*module, target); });
  }

  Error emit(llvm::Module &module, const Target &target) {
    optimise(module, target);
    if (Error error =
            compilation_.dump("kernels.ll", [&](llvm::raw_ostream &out) { out << module; }))
      return error;
    if (Error error = compilation_.dump("kernels.s", [&](llvm::raw_ostream &out) {
          Expected<std::string> assembly =
              emitCode(*llvm::CloneModule(module), target, CodeForm::Assembly);
          out << (assembly ? *assembly : toString(assembly.takeError()));
        }))
      return error;
    return emitCode(module, target, CodeForm::Object).moveInto(objects_.emplace_back());
  }

  Compilation &compilation_;
  ArchiveRequest *archive_;
  Target target_; ///< of the latest variant; all have the same architecture
  llvm::StringMap<KernelCode> kernels_;
  mlir::OwningOpRef<mlir::ModuleOp> pending_;
  int64_t pendingOps_ = 0, variants_ = 0;
  std::vector<std::string> objects_;
};

} // namespace

std::unique_ptr<Backend> createCpuBackend(Compilation &compilation, ArchiveRequest *archive) {
  return std::make_unique<CpuBackend>(compilation, archive);
}

} // namespace tenon
