#include "compiler/codegen/ObjectCode.h"

#include "compiler/codegen/WebAssembly.h"

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace tenon {
namespace {

constexpr const char *tidying =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,simplifycfg,adce)";

llvm::Triple tripleOf(StringRef arch) {
  return llvm::Triple(arch + (arch == "wasm32" ? "-unknown-unknown" : "-unknown-linux-gnu"));
}

const llvm::Target &backendOf(StringRef arch) {
  [[maybe_unused]] static const bool registered = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
    return true;
  }();
  std::string unused;
  return *llvm::TargetRegistry::lookupTarget(tripleOf(arch), unused);
}

std::string featuresOf(const Target &target) { return "+" + llvm::join(target.features, ",+"); }

/// The CPU is the architecture's baseline, so that only the listed features are used.
std::unique_ptr<llvm::TargetMachine> machineFor(const Target &target) {
  llvm::Triple triple = tripleOf(target.arch);
  StringRef baseline = triple.isWasm() ? "mvp" : triple.isX86() ? "x86-64" : "generic";
  return std::unique_ptr<llvm::TargetMachine>(
      backendOf(target.arch)
          .createTargetMachine(triple, baseline, featuresOf(target), llvm::TargetOptions(),
                               triple.isWasm() ? llvm::Reloc::Static : llvm::Reloc::PIC_));
}

} // namespace

bool isKnownCpu(StringRef arch, StringRef cpu) {
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      backendOf(arch).createMCSubtargetInfo(tripleOf(arch), "", ""));
  return info->isCPUStringValid(cpu);
}

void setTarget(llvm::Module &module, const Target &target) {
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(target);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
}

void optimise(llvm::Module &module, const Target &target) {
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(target);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("tune-cpu", target.cpu);
    function.addFnAttr("prefer-vector-width", std::to_string(target.lanes * 32));
    function.addFnAttr("no-builtins");
    function.setDoesNotThrow();
    function.setUWTableKind(llvm::UWTableKind::Default);
  }
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  llvm::cantFail(
      llvm::unwrap(LLVMRunPasses(llvm::wrap(&module), tidying,
                                 reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options)));
  LLVMDisposePassBuilderOptions(options);
  if (module.getTargetTriple().isWasm())
    wasm::foldOffsets(module);
}

Expected<std::string> emitCode(llvm::Module &module, const Target &target, CodeForm form) {
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(target);
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream out(code);
  llvm::legacy::PassManager passes;
  auto type = form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile;
  if (machine->addPassesToEmitFile(passes, out, nullptr, type))
    return fail(Fault::Bug, "LLVM cannot emit code for {0}", target.arch);
  passes.run(module);
  return std::string(code);
}

} // namespace tenon
