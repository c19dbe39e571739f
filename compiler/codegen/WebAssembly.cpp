#include "compiler/codegen/WebAssembly.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace tenon::wasm {

void foldOffsets(llvm::Module &module) {
  for (llvm::Function &function : module) {
    for (llvm::BasicBlock &block : function) {
      llvm::DenseMap<llvm::Value *, llvm::Value *> frozen;
      for (llvm::Instruction &access : block) {
        llvm::Value *address = llvm::getLoadStorePointerOperand(&access);
        if (!address)
          continue;
        llvm::APInt offset(32, 0);
        llvm::Value *base = address->stripAndAccumulateConstantOffsets(
            module.getDataLayout(), offset, /*AllowNonInbounds=*/true);
        if (offset.uge(lowestAddress) || isa<llvm::AllocaInst, llvm::Constant>(base))
          continue;
        // Loop strength reduction would rebuild the address without the no-wrap flag. A freeze
        // hides the sum from it, and leaves it the base to work on.
        llvm::IRBuilder<> builder(&access);
        llvm::Value *&opaque = frozen[base];
        if (!opaque)
          opaque = builder.CreateFreeze(base);
        access.setOperand(access.getNumOperands() - 1,
                          builder.CreatePtrAdd(opaque, builder.getInt(offset), "",
                                               llvm::GEPNoWrapFlags::noUnsignedWrap()));
      }
    }
  }
}

void addHost(llvm::Module &module) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *word = builder.getInt32Ty(), *pointer = builder.getPtrTy();
  llvm::Function *launch = llvm::Function::Create(
      llvm::FunctionType::get(word, {pointer, word, pointer, pointer, word}, false),
      llvm::Function::ExternalLinkage, "tenon_launch", module);
  launch->addFnAttr("wasm-import-module", "env");
  launch->addFnAttr("wasm-import-name", "launch");
  module.getOrInsertGlobal("tenon_host", pointer)->setInitializer(launch);
}

} // namespace tenon::wasm
