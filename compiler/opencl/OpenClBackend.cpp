#include "compiler/opencl/OpenClBackend.h"

#include "compiler/codegen/Reach.h"
#include "compiler/codegen/Translation.h"
#include "compiler/opencl/Printer.h"
#include "schedules/Description.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/gpu/Algorithms.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/CSE.h"

using llvm::json::Array;
using llvm::json::Object;
using tenon::opencl::AddressSpace;

namespace tenon {
namespace {

/// On a CPU device, private memory is the stack of one of the driver's threads, and so stays in its
/// cache from tile to tile. More than this goes to the arena.
constexpr int64_t mostPrivateBytes = 1 << 20;

/// Half of what an `int` holds, which leaves room for the sums on the way to an address.
constexpr int64_t smallOffsetBytes = 1 << 30;

opencl::Signature signatureOf(const gpu::WorkGroup &kernel) {
  bool isGpu = kernel.target.device == Device::OpenClGpu;
  opencl::Signature signature{
      .tiles = kernel.tasks,
      .groups = kernel.tasks,
      .items = kernel.items,
      .scratch = isGpu ? AddressSpace::Local : AddressSpace::Private,
      .scratchBytes = kernel.scratchBytes,
      .canFail =
          kernel.op->walk([](CheckOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted(),
      .hasSmallOffsets = isGpu,
      .mayUnroll = isGpu};
  if (!isGpu && kernel.scratchBytes > mostPrivateBytes) {
    signature.scratch = AddressSpace::Global;
    signature.groups = std::min(kernel.tasks, kernel.target.threads);
  }
  for (Value argument : argumentsOf(kernel.op)) {
    Reach reach(argument);
    signature.leads.push_back(reach.lead);
    signature.hasSmallOffsets &= reach.bytes < smallOffsetBytes;
  }
  return signature;
}

Object describeArgument(Value tensor, WeightPool &weights) {
  Address address = addressOf(tensor, weights);
  Reach reach(tensor);
  int64_t offset = reach.bytes == 0 ? 0 : address.offset - reach.lead;
  if (!address.place || address.place->space == MemorySpace::Arena)
    return Object{
        {"space", address.place ? "arena" : "weights"}, {"offset", offset}, {"bytes", reach.bytes}};
  return Object{{"space", address.place->space == MemorySpace::Input ? "input" : "output"},
                {"index", address.place->position},
                {"offset", offset}};
}

struct KernelCode {
  std::string name;
  opencl::Signature signature;
  int64_t vectorWidth = 1;
};

class OpenClBackend : public Backend {
public:
  explicit OpenClBackend(Compilation &compilation) : compilation_(compilation) {
    loadKernelDialects(compilation.context);
  }

  Error addVariant(FuncOp function, const Target &target, WeightPool &weights,
                   Object &variant) override {
    prefers_ = target.device == Device::OpenClGpu ? "gpu" : "cpu";
    Array &entries = *variant.getArray("kernels");
    int64_t tensorBytes = *variant.getInteger("arena_bytes"), scratchBytes = 0, done = 0;
    for (Operation &op : function.front()) {
      if (!isKernel(&op))
        continue;
      if (Error error = compilation_.report("generating", done, std::ssize(entries)))
        return error;
      auto [known, isNew] = kernels_.try_emplace(codeKeyOf(&op));
      KernelCode &code = known->second;
      if (isNew)
        if (Error error = generate(&op, target).moveInto(code))
          return error;

      const opencl::Signature &signature = code.signature;
      Array arguments;
      for (Value argument : argumentsOf(&op))
        arguments.push_back(describeArgument(argument, weights));
      if (signature.scratch == AddressSpace::Global) {
        int64_t bytes = signature.groups * signature.scratchBytes;
        arguments.push_back(Object{{"space", "arena"}, {"offset", tensorBytes}, {"bytes", bytes}});
        scratchBytes = std::max(scratchBytes, bytes);
      }
      if (signature.canFail)
        arguments.push_back(Object{{"space", "failure"}});

      Object &entry = *entries[done++].getAsObject();
      entry["name"] = code.name;
      entry["tiles"] = signature.tiles;
      entry["vector_width"] = code.vectorWidth;
      entry["launches"] = Array{Object{{"kernel", code.name},
                                       {"global", Array{signature.groups * signature.items}},
                                       {"local", Array{signature.items}},
                                       {"arguments", std::move(arguments)}}};
    }
    variant["arena_bytes"] = tensorBytes + scratchBytes;
    return Error::success();
  }

  Error write(int descriptor, Object manifest, const WeightPool &weights) override {
    if (Error error =
            compilation_.dump("kernels.cl", [&](llvm::raw_ostream &out) { out << source_; }))
      return error;
    Object &target = *manifest.getObject("target");
    target["prefers"] = prefers_;
    if (usesDoubles_)
      target["extensions"] = Array{"cl_khr_fp64"};
    return writeModuleFile(descriptor, {},
                           llvm::formatv("{0}", llvm::json::Value(std::move(manifest))).str(),
                           weights.spans(), NamedBlob{"opencl", source_});
  }

private:
  Expected<KernelCode> generate(Operation *op, const Target &target) {
    std::string name = describe(op) + "_" + std::to_string(kernels_.size() - 1);
    mlir::OwningOpRef<mlir::ModuleOp> module =
        mlir::ModuleOp::create(mlir::UnknownLoc::get(&compilation_.context));
    OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
    // A CPU's generators make groups of one work-item.
    gpu::WorkGroup kernel(builder, op, target, name);
    if (target.device == Device::OpenClGpu)
      gpu::generateKernel(kernel);
    else
      generateKernel(static_cast<Kernel &>(kernel));
    if (Error error = compilation_.verify(*module, "generating kernels"))
      return error;

    // Generators compute each address afresh, and a driver's time grows with the text.
    mlir::IRRewriter rewriter(&compilation_.context);
    mlir::DominanceInfo dominance;
    Operation *function = module->lookupSymbol(name);
    mlir::eliminateCommonSubExpressions(rewriter, dominance, function);

    KernelCode code{name, signatureOf(kernel)};
    function->walk([&](Operation *inner) {
      for (Value result : inner->getResults()) {
        code.vectorWidth = std::max(code.vectorWidth, widthOf(kernel.expr(result)));
        usesDoubles_ |= mlir::getElementTypeOrSelf(result).isF64();
      }
    });
    Expected<std::string> text = opencl::printKernel(function, code.signature);
    if (!text)
      return text.takeError();
    source_ += *text;
    return code;
  }

  Compilation &compilation_;
  llvm::StringMap<KernelCode> kernels_;
  std::string source_ = opencl::prelude().str();
  StringRef prefers_;
  bool usesDoubles_ = false;
};

} // namespace

std::unique_ptr<Backend> createOpenClBackend(Compilation &compilation) {
  return std::make_unique<OpenClBackend>(compilation);
}

} // namespace tenon
