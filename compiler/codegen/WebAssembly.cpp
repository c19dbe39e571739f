#include "compiler/codegen/WebAssembly.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

namespace tenon::wasm {
namespace {

llvm::Function *declareImport(llvm::Module &module, llvm::StringRef name, llvm::Type *result,
                              llvm::ArrayRef<llvm::Type *> parameters) {
  llvm::Function *function =
      llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                             llvm::Function::ExternalLinkage, "tenon_" + name, module);
  function->addFnAttr("wasm-import-module", "env");
  function->addFnAttr("wasm-import-name", name);
  return function;
}

} // namespace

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
  llvm::Function *launch =
      declareImport(module, "launch", word, {pointer, word, pointer, pointer, word});
  module.getOrInsertGlobal("tenon_host", pointer)->setInitializer(launch);
}

void addMemory(llvm::Module &module, bool hasState) {
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *word = builder.getInt32Ty(), *bytes = builder.getInt64Ty();
  llvm::PointerType *pointer = builder.getPtrTy();
  llvm::Constant *update = llvm::ConstantPointerNull::get(pointer);
  if (hasState)
    update = declareImport(module, "update", pointer, {pointer, word, pointer, bytes, bytes});
  llvm::Constant *memory = llvm::ConstantStruct::getAnon(
      {declareImport(module, "output", pointer, {pointer, word, pointer}),
       declareImport(module, "reserve", pointer, {pointer, word, bytes, bytes}),
       declareImport(module, "reserve_scratch", pointer, {pointer, bytes}),
       llvm::ConstantPointerNull::get(pointer),
       llvm::Constant::getNullValue(llvm::ArrayType::get(bytes, 3)), update});
  module.getOrInsertGlobal("tenon_memory", memory->getType())->setInitializer(memory);
}

} // namespace tenon::wasm
