#include "compiler/opencl/OpenClBackend.h"

#include "compiler/CodeSharing.h"
#include "compiler/codegen/Translation.h"
#include "compiler/opencl/Alignment.h"
#include "compiler/opencl/HostCode.h"
#include "compiler/opencl/NarrowIndices.h"
#include "compiler/opencl/Prelude.h"
#include "compiler/opencl/Printer.h"
#include "compiler/opencl/SoftDoubles.h"
#include "ir/Choices.h"
#include "ir/HalfStorage.h"
#include "ir/support/Invariant.h"
#include "schedules/cpu/Algorithms.h"
#include "schedules/gpu/Algorithms.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using tenon::opencl::AddressSpace;

namespace tenon {
namespace {

/// On a CPU device, private memory is the stack of one of the driver's threads, and so stays in its
/// cache from task to task. More scratch than this goes to the arena.
constexpr int64_t mostPrivateBytes = 1 << 20;

/// A tensor below this size is addressed in 32 bits. It is half of what an `int` holds, which
/// leaves room for the partial sums of an address.
constexpr int64_t smallOffsetBytes = 1 << 30;

/// The bytes from the address that a kernel is passed to the tensor's first element. A kernel is
/// passed the tensor's lowest address, which in a reversed view is not that of the first element.
/// If the distance between the two is open, it is passed the first element's address instead.
int64_t firstElementOf(const ByteRange &range) {
  return range.firstElement.isFixed() ? range.firstElement.fixed() : 0;
}

opencl::Signature signatureOf(const gpu::WorkGroup &kernel) {
  bool isGpu = kernel.target.device == Device::OpenClGpu;
  opencl::Signature signature{
      .tasks = kernel.tasks,
      .groups = kernel.tasks,
      .items = kernel.items,
      .scratch = isGpu ? AddressSpace::Local : AddressSpace::Private,
      .scratchBytes = kernel.scratchBytes.highest(),
      .partialBytes = kernel.partialBytes,
      .canFail =
          kernel.op->walk([](CheckOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted(),
      .hasSmallOffsets = isGpu && kernel.partialBytes.highest() < smallOffsetBytes,
      .mayUnroll = isGpu,
      .sizes = kernel.symbols};
  if (!isGpu && kernel.scratchBytes.highest() > mostPrivateBytes) {
    signature.scratch = AddressSpace::Global;
    signature.scratchBytes = kernel.scratchBytes;
    signature.groups = minimum(kernel.tasks, kernel.target.threads);
    for (Extent count : {kernel.tasks, kernel.scratchBytes})
      if (count.isOpen())
        signature.sizes.push_back(count);
  }
  for (Value argument : argumentsOf(kernel.op)) {
    ByteRange range = byteRangeOf(argument);
    signature.firstElements.push_back(firstElementOf(range));
    signature.holdsHalves.push_back(isStoredAsHalves(argument));
    signature.hasSmallOffsets &= range.bytes.highest() < smallOffsetBytes;
  }
  return signature;
}

/// Only such a model requires cl_khr_fp64. Any other uses so few doubles that they can be emulated.
bool takesOrGivesDoubles(const manifest::Variant &variant) {
  return llvm::any_of(llvm::concat<const manifest::Port>(variant.inputs, variant.outputs),
                      [](const manifest::Port &port) { return port.dtype == "float64"; });
}

Extent startOfRoot(const Argument &argument) {
  Value tensor = argument.tensor;
  return argument.offset - unwrap(layoutOf(tensor)).offset * storedBytesOf(tensor);
}

/// Tells the runtime not to split the argument between two of the device's buffers. With open
/// sizes, no arena and no weight is ever split.
void keepWhole(const Argument &argument, manifest::Variant &variant) {
  Extent start = argument.offset - argument.range.firstElement, bytes = argument.range.bytes;
  if (bytes == 0 || variant.open)
    return;
  if (argument.buffer == BufferKind::Weights)
    variant.weightRanges.insert({start.fixed(), (start + bytes).fixed()});
  else if (argument.buffer == BufferKind::Arena)
    variant.arenaRanges.insert({start.fixed(), (start + bytes).fixed()});
}

/// The offset that the kernel is passed. That of an empty view may lie outside its buffer, so it is
/// replaced with one inside.
Extent offsetToPass(const Argument &argument) {
  if (argument.range.bytes == 0)
    return 0;
  return ifEqual(productOf(shapeOf(argument.tensor)), 0, startOfRoot(argument),
                 argument.offset - firstElementOf(argument.range));
}

class OpenClBackend : public Backend {
public:
  explicit OpenClBackend(Compilation &compilation) : compilation_(compilation) {
    loadKernelDialects(compilation.context);
  }

  Expected<KernelCode> generate(Operation *op, const Target &target, StringRef name) override {
    return generateLaunch(op, target, name, /*isSecond=*/false);
  }

  Expected<KernelCode> generateSecondLaunch(Operation *op, const Target &target,
                                            StringRef name) override {
    return generateLaunch(op, target, name, /*isSecond=*/true);
  }

  Launch planLaunch(const KernelCode &code, SmallVector<Argument, 4> arguments,
                    manifest::Kernel &step, manifest::Variant &variant) override {
    const opencl::Signature &signature = signatures_.at(code.name);
    invariant(signature.canFail != step.failure.empty(), "every check has a message");
    for (Argument &argument : arguments) {
      keepWhole(argument, variant);
      argument.offset = offsetToPass(argument);
    }
    // The signature is in the symbols of the first kernel that had this code.
    auto own = [&](Extent extent) { return renameSymbols(extent, signature.sizes, code.symbols); };
    Launch launch{code.name, own(signature.groups), std::move(arguments), signature.sizes};
    llvm::transform(signature.sizes, launch.sizes.begin(), own);
    if (signature.scratch == AddressSpace::Global)
      addScratch(launch, own(signature.groups * signature.scratchBytes), variant);
    if (signature.partialBytes != 0)
      addScratch(launch, own(signature.partialBytes), variant);
    step.openCl = {signature.items, launch};
    return launch;
  }

  Error addHostProgram(mlir::ModuleOp program, const Target &target,
                       manifest::Variant &variant) override {
    prefers_ = target.device == Device::OpenClGpu ? "gpu" : "cpu";
    deviceName_ = target.deviceName;
    needsDoubles_ = needsDoubles_ || (usesDoubles_ && takesOrGivesDoubles(variant));
    variant.arenaBytes += std::exchange(globalScratchBytes_, 0);
    return compilation_.timed(
        "host", [&] { return opencl::addHostCode(program, variant.entry, hostCode_); });
  }

  void describeDevice(manifest::TargetInfo &target) const override {
    target.prefers = prefers_;
    target.forDevice = deviceName_;
    target.storesHalves = compilation_.options.storesHalves;
    if (needsDoubles_)
      target.extensions = {"cl_khr_fp64"};
  }

  Error write(int descriptor, StringRef manifestJson, const WeightPool &weights) override {
    std::string source = opencl::preludeFor(kernels_) + kernels_;
    if (Error error =
            compilation_.dump("kernels.cl", [&](llvm::raw_ostream &out) { out << source; }))
      return error;
    SmallVector<NamedBlob> blobs{{"opencl", source}};
    for (const auto &[name, code] : hostCode_)
      blobs.push_back({name, code});
    return writeModuleFile(descriptor, {}, manifestJson, weights.spans(), blobs);
  }

private:
  Expected<KernelCode> generateLaunch(Operation *op, const Target &target, StringRef name,
                                      bool isSecond) {
    mlir::OwningOpRef<mlir::ModuleOp> module =
        mlir::ModuleOp::create(mlir::UnknownLoc::get(&compilation_.context));
    OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
    // A CPU's generators make groups of one work-item.
    gpu::WorkGroup kernel(builder, op, target, name);
    kernel.isSecondLaunch = isSecond;
    if (target.device == Device::OpenClGpu)
      gpu::generateKernel(kernel);
    else
      generateKernel(static_cast<Kernel &>(kernel));
    if (Error error = compilation_.verify(*module, "generating kernels"))
      return error;

    Operation *function = module->lookupSymbol(name);
    if (target.device == Device::OpenClGpu) {
      opencl::proveAlignment(function, opencl::alignmentsOf(op));
      opencl::narrowIndices(function, kernel);
    }
    // Generators compute each address afresh, and a driver's compile time grows with the source.
    mlir::IRRewriter rewriter(&compilation_.context);
    mlir::DominanceInfo dominance;
    mlir::eliminateCommonSubExpressions(rewriter, dominance, function);

    const opencl::Signature &signature = signatures_[name] = signatureOf(kernel);
    Expected<std::string> text = opencl::printKernel(function, signature);
    if (!text)
      return text.takeError();
    kernels_ += *text;
    usesDoubles_ = usesDoubles_ || opencl::usesDoubles(function);
    return describeCode(kernel, function);
  }

  void addScratch(Launch &launch, Extent bytes, manifest::Variant &variant) {
    if (variant.open) {
      launch.arguments.push_back({BufferKind::Scratch, 0, 0, {.bytes = bytes}});
      launch.scratchBytes = bytes;
      return;
    }
    launch.arguments.push_back({BufferKind::Arena, 0, variant.arenaBytes, {.bytes = bytes}});
    variant.arenaRanges.insert({variant.arenaBytes, variant.arenaBytes + bytes.fixed()});
    globalScratchBytes_ = std::max(globalScratchBytes_, bytes.fixed());
  }

  Compilation &compilation_;
  llvm::StringMap<opencl::Signature> signatures_; ///< by the kernel's name
  std::string kernels_;
  opencl::Blobs hostCode_;
  /// The most that a step of the current variant needs, after the tensors in the arena.
  int64_t globalScratchBytes_ = 0;
  StringRef prefers_;
  std::string deviceName_;
  bool usesDoubles_ = false, needsDoubles_ = false;
};

} // namespace

std::unique_ptr<Backend> createOpenClBackend(Compilation &compilation) {
  return std::make_unique<OpenClBackend>(compilation);
}

} // namespace tenon
