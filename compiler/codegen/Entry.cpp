#include "compiler/codegen/Entry.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using llvm::BasicBlock;
using llvm::Function;
using llvm::FunctionType;

namespace tenon {
namespace {

/// LLVM's time grows faster than a function's length, so the entry calls parts of this many steps.
constexpr size_t stepsPerPart = 64;

enum EntryArgument { Inputs, Outputs, Weights, Arena, Scratch, Host, EntryArguments };

class Builder : public llvm::IRBuilder<> {
public:
  explicit Builder(llvm::Module &module) : IRBuilder(module.getContext()), module_(module) {}

  FunctionType *kernelType() {
    return returningStatus({getPtrTy(), getInt64Ty(), getInt64Ty(), getPtrTy()});
  }
  FunctionType *entryType() {
    return returningStatus(SmallVector<llvm::Type *>(EntryArguments, getPtrTy()));
  }
  FunctionType *returningStatus(ArrayRef<llvm::Type *> arguments) {
    return FunctionType::get(getInt32Ty(), arguments, false);
  }

  /// The `TenonKernel` of a generated function, which other objects of the module see.
  Function *tileLoopOf(StringRef kernel) {
    auto *loop = cast<Function>(
        module_.getOrInsertFunction((kernel + ".tiles").str(), kernelType()).getCallee());
    loop->setVisibility(Function::HiddenVisibility);
    return loop;
  }

  Function *start(FunctionType *type, const llvm::Twine &name, Function::LinkageTypes linkage) {
    Function *function = Function::Create(type, linkage, name, module_);
    SetInsertPoint(BasicBlock::Create(Context, "", function));
    return function;
  }

  BasicBlock *newBlock() { return BasicBlock::Create(Context, "", GetInsertBlock()->getParent()); }

  llvm::Value *loadPointer(llvm::Value *array, uint64_t position) {
    return CreateLoad(getPtrTy(), CreateConstGEP1_64(getPtrTy(), array, position));
  }

  void returnIf(llvm::Value *condition, function_ref<llvm::Value *()> result) {
    BasicBlock *leave = newBlock(), *stay = newBlock();
    CreateCondBr(condition, leave, stay);
    SetInsertPoint(leave);
    CreateRet(result());
    SetInsertPoint(stay);
  }

private:
  llvm::Module &module_;
};

/// `TenonHost::launch` with the scratch as a sixth argument, for when there is no host.
Function *addLaunch(Builder &builder) {
  SmallVector<llvm::Type *> types{builder.getPtrTy(), builder.getInt32Ty(), builder.getPtrTy(),
                                  builder.getPtrTy(), builder.getInt64Ty(), builder.getPtrTy()};
  Function *launch =
      builder.start(builder.returningStatus(types), "launch", Function::InternalLinkage);
  SmallVector<llvm::Value *> arguments(llvm::make_pointer_range(launch->args()));
  builder.returnIf(builder.CreateIsNull(arguments[0]), [&] {
    return builder.CreateCall(builder.kernelType(), arguments[2],
                              {arguments[3], builder.getInt64(0), arguments[4], arguments[5]});
  });
  builder.CreateRet(builder.CreateCall(builder.returningStatus(ArrayRef(types).drop_back()),
                                       builder.loadPointer(arguments[0], 0),
                                       ArrayRef(arguments).drop_back()));
  return launch;
}

llvm::Value *pointerTo(Builder &builder, Function *part, const Address &address) {
  llvm::Value *base = part->getArg(address.place ? Arena : Weights);
  if (address.place && address.place->space != Space::Arena)
    base =
        builder.loadPointer(part->getArg(address.place->space == Space::Input ? Inputs : Outputs),
                            address.place->position);
  return builder.CreateConstGEP1_64(builder.getInt8Ty(), base, address.offset);
}

Function *addPart(Builder &builder, Function *launch, ArrayRef<Step> steps, size_t first) {
  Function *part = builder.start(builder.entryType(), "steps", Function::InternalLinkage);
  size_t most = 1;
  for (const Step &step : steps)
    most = std::max(most, step.arguments.size());
  llvm::Value *array = builder.CreateAlloca(llvm::ArrayType::get(builder.getPtrTy(), most));
  for (auto [number, step] : llvm::enumerate(steps)) {
    for (auto [position, address] : llvm::enumerate(step.arguments))
      builder.CreateStore(pointerTo(builder, part, address),
                          builder.CreateConstGEP1_64(builder.getPtrTy(), array, position));
    uint32_t index = first + number;
    llvm::Value *status = builder.CreateCall(
        launch, {part->getArg(Host), builder.getInt32(index), builder.tileLoopOf(step.kernel),
                 array, builder.getInt64(step.tiles), part->getArg(Scratch)});
    builder.returnIf(builder.CreateIsNotNull(status), [&] { return builder.getInt32(index + 1); });
  }
  builder.CreateRet(builder.getInt32(0));
  return part;
}

} // namespace

void addTileLoop(Function &kernel) {
  kernel.setLinkage(Function::InternalLinkage);
  Builder builder(*kernel.getParent());
  Function *loop = builder.tileLoopOf(kernel.getName());
  BasicBlock *entry = BasicBlock::Create(kernel.getContext(), "", loop);
  builder.SetInsertPoint(entry);
  BasicBlock *test = builder.newBlock();
  builder.CreateBr(test);

  builder.SetInsertPoint(test);
  llvm::PHINode *tile = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.returnIf(builder.CreateICmpSGE(tile, loop->getArg(2)),
                   [&] { return builder.getInt32(0); });
  SmallVector<llvm::Value *> arguments;
  for (size_t position = 0; position + 2 < kernel.arg_size(); ++position)
    arguments.push_back(builder.loadPointer(loop->getArg(0), position));
  arguments.append({loop->getArg(3), tile});
  llvm::Value *status = builder.CreateCall(&kernel, arguments);
  builder.returnIf(builder.CreateIsNotNull(status), [&] { return status; });
  tile->addIncoming(loop->getArg(1), entry);
  tile->addIncoming(builder.CreateAdd(tile, builder.getInt64(1)), builder.GetInsertBlock());
  builder.CreateBr(test);
}

void addEntry(llvm::Module &module, StringRef name, ArrayRef<Step> steps) {
  Builder builder(module);
  Function *launch = addLaunch(builder);
  SmallVector<Function *> parts;
  for (size_t first = 0; first < steps.size(); first += stepsPerPart)
    parts.push_back(
        addPart(builder, launch, steps.drop_front(first).take_front(stepsPerPart), first));

  Function *entry = builder.start(builder.entryType(), name, Function::ExternalLinkage);
  SmallVector<llvm::Value *> arguments(llvm::make_pointer_range(entry->args()));
  for (Function *part : parts) {
    llvm::Value *status = builder.CreateCall(part, arguments);
    builder.returnIf(builder.CreateIsNotNull(status), [&] { return status; });
  }
  builder.CreateRet(builder.getInt32(0));
}

} // namespace tenon
