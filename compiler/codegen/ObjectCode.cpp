#include "compiler/codegen/ObjectCode.h"

#include "compiler/codegen/WebAssembly.h"
#include "ir/support/Invariant.h"
#include "ir/target/Dots.h"

#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace tenon {
namespace {

constexpr const char *cleanUpPasses =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,simplifycfg,adce)";

const llvm::Target &backendOf(const Architecture &architecture) {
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
  std::string problem;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(llvm::Triple(architecture.triple), problem);
  if (!backend)
    reportBug(problem);
  return *backend;
}

/// The CPU is the architecture's baseline, so that only the listed features are used.
std::unique_ptr<llvm::TargetMachine> machineFor(const Architecture &architecture,
                                                StringRef features, llvm::CodeGenOptLevel level) {
  auto relocations =
      architecture.format == ObjectFormat::Wasm ? llvm::Reloc::Static : llvm::Reloc::PIC_;
  return std::unique_ptr<llvm::TargetMachine>(
      backendOf(architecture)
          .createTargetMachine(llvm::Triple(architecture.triple), architecture.baselineCpu,
                               features, llvm::TargetOptions(), relocations, /*CM=*/std::nullopt,
                               level));
}

std::unique_ptr<llvm::TargetMachine> machineFor(const Target &target) {
  std::string features = "+" + llvm::join(target.features, ",+");
  // LLVM would split vpdpwssd to shorten its latency, which a register tile hides anyway.
  if (hasVnni(target))
    features += ",+fast-dpwssd";
  // In LLVM's model of Neoverse V2, a pair of vectors takes three issue slots, and two loads take
  // two. The loops of smmla have none to spare.
  if (llvm::is_contained(target.features, "i8mm"))
    features += ",+disable-ldp";
  return machineFor(architectureOf(target.arch), features, llvm::CodeGenOptLevel::Default);
}

void setMachine(llvm::Module &module, const llvm::TargetMachine &machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
}

Expected<std::string> emitWith(llvm::TargetMachine &machine, llvm::Module &module, CodeForm form) {
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream out(code);
  llvm::legacy::PassManager passes;
  auto type = form == CodeForm::Object ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile;
  if (machine.addPassesToEmitFile(passes, out, nullptr, type))
    return fail(Fault::Bug, "LLVM cannot emit code for {0}", machine.getTargetTriple().str());
  passes.run(module);
  return std::string(code);
}

/// The machine code of an object file that leaves nothing for a linker to do.
std::string textOf(StringRef object) {
  auto file = unwrap(llvm::object::ObjectFile::createObjectFile({object, "flat code"}));
  std::string text;
  for (const llvm::object::SectionRef &section : file->sections()) {
    invariant(section.relocations().empty(), "flat code has no relocation");
    if (!section.isText())
      continue;
    invariant(text.empty(), "flat code has one section");
    text = unwrap(section.getContents());
  }
  return text;
}

} // namespace

bool isKnownCpu(StringRef arch, StringRef cpu) {
  const Architecture &architecture = architectureOf(arch);
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      backendOf(architecture).createMCSubtargetInfo(llvm::Triple(architecture.triple), "", ""));
  return info->isCPUStringValid(cpu);
}

void setTarget(llvm::Module &module, const Target &target) {
  setMachine(module, *machineFor(target));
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
  Error error =
      llvm::unwrap(LLVMRunPasses(llvm::wrap(&module), cleanUpPasses,
                                 reinterpret_cast<LLVMTargetMachineRef>(machine.get()), options));
  LLVMDisposePassBuilderOptions(options);
  if (error)
    reportBug(toString(std::move(error)));
  if (architectureOf(target.arch).format == ObjectFormat::Wasm)
    wasm::foldOffsets(module);
}

Expected<std::string> emitCode(llvm::Module &module, const Target &target, CodeForm form) {
  return emitWith(*machineFor(target), module, form);
}

Expected<std::string> emitFlatCode(llvm::Module &module, const Architecture &architecture) {
  auto machine = machineFor(architecture, "", llvm::CodeGenOptLevel::None);
  machine->setGlobalISel(false); // FastISel is quicker
  setMachine(module, *machine);
  for (llvm::Function &function : module) {
    // Unwind tables, jump tables and vector constants would lie outside the code.
    function.setDoesNotThrow();
    function.addFnAttr("no-jump-tables", "true");
    function.addFnAttr(llvm::Attribute::NoImplicitFloat);
  }
  Expected<std::string> object = emitWith(*machine, module, CodeForm::Object);
  if (!object)
    return object.takeError();
  return textOf(*object);
}

} // namespace tenon
