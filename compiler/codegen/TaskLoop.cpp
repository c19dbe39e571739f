//   for (task = begin; task < end; ++task)
//     if (status = kernel(arguments[0], arguments[1], ..., scratch, task))
//       return status;
//   return 0;
#include "compiler/codegen/TaskLoop.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using llvm::BasicBlock;
using llvm::Function;

namespace tenon {
namespace {

enum Parameter { Arguments, Begin, End, Scratch };

void returnIf(llvm::IRBuilder<> &builder, llvm::Value *condition, llvm::Value *result) {
  Function *function = builder.GetInsertBlock()->getParent();
  BasicBlock *leave = BasicBlock::Create(builder.getContext(), "", function);
  BasicBlock *stay = BasicBlock::Create(builder.getContext(), "", function);
  builder.CreateCondBr(condition, leave, stay);
  builder.SetInsertPoint(leave);
  builder.CreateRet(result);
  builder.SetInsertPoint(stay);
}

} // namespace

std::string taskLoopName(llvm::StringRef kernel) { return (kernel + ".tasks").str(); }

void addTaskLoop(Function &kernel) {
  llvm::Module &module = *kernel.getParent();
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Type *pointer = builder.getPtrTy(), *word = builder.getIntPtrTy(module.getDataLayout());
  auto *loop = llvm::cast<Function>(module
                                        .getOrInsertFunction(taskLoopName(kernel.getName()),
                                                             builder.getInt32Ty(), pointer, word,
                                                             word, pointer)
                                        .getCallee());
  kernel.setVisibility(Function::HiddenVisibility);
  loop->setVisibility(Function::HiddenVisibility);

  BasicBlock *entry = BasicBlock::Create(module.getContext(), "", loop);
  BasicBlock *header = BasicBlock::Create(module.getContext(), "", loop);
  builder.SetInsertPoint(entry);
  builder.CreateBr(header);

  builder.SetInsertPoint(header);
  llvm::PHINode *task = builder.CreatePHI(word, 2);
  returnIf(builder, builder.CreateICmpSGE(task, loop->getArg(End)), builder.getInt32(0));

  llvm::SmallVector<llvm::Value *> arguments;
  for (auto [position, type] : llvm::enumerate(kernel.getFunctionType()->params().drop_back(2))) {
    llvm::Value *slot = builder.CreateConstGEP1_64(pointer, loop->getArg(Arguments), position);
    // The sizes that follow the addresses are as wide as those.
    arguments.push_back(type == pointer ? builder.CreateLoad(pointer, slot)
                                        : builder.CreateZExt(builder.CreateLoad(word, slot), type));
  }
  arguments.append({loop->getArg(Scratch), builder.CreateZExt(task, builder.getInt64Ty())});
  llvm::Value *status = builder.CreateCall(&kernel, arguments);
  returnIf(builder, builder.CreateIsNotNull(status), status);

  task->addIncoming(loop->getArg(Begin), entry);
  task->addIncoming(builder.CreateAdd(task, llvm::ConstantInt::get(word, 1)),
                    builder.GetInsertBlock());
  builder.CreateBr(header);
}

} // namespace tenon
