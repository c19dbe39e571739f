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

  llvm::IntegerType *wordType() { return getIntPtrTy(module_.getDataLayout()); }
  llvm::Value *getWord(int64_t number) { return llvm::ConstantInt::get(wordType(), number); }

  FunctionType *kernelType() {
    return returningStatus({getPtrTy(), wordType(), wordType(), getPtrTy()});
  }
  FunctionType *entryType() {
    return returningStatus(SmallVector<llvm::Type *>(EntryArguments, getPtrTy()));
  }
  FunctionType *returningStatus(ArrayRef<llvm::Type *> arguments) {
    return FunctionType::get(getInt32Ty(), arguments, false);
  }

  /// A function that the module's other objects see.
  Function *declare(StringRef name, FunctionType *type) {
    auto *function = cast<Function>(module_.getOrInsertFunction(name, type).getCallee());
    function->setVisibility(Function::HiddenVisibility);
    return function;
  }

  /// The `TenonKernel` of a generated function.
  Function *tileLoopOf(StringRef kernel) {
    return declare((kernel + ".tiles").str(), kernelType());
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
                                  builder.getPtrTy(), builder.wordType(),   builder.getPtrTy()};
  Function *launch =
      builder.start(builder.returningStatus(types), "launch", Function::InternalLinkage);
  SmallVector<llvm::Value *> arguments(llvm::make_pointer_range(launch->args()));
  builder.returnIf(builder.CreateIsNull(arguments[0]), [&] {
    return builder.CreateCall(builder.kernelType(), arguments[2],
                              {arguments[3], builder.getWord(0), arguments[4], arguments[5]});
  });
  builder.CreateRet(builder.CreateCall(builder.returningStatus(ArrayRef(types).drop_back()),
                                       builder.loadPointer(arguments[0], 0),
                                       ArrayRef(arguments).drop_back()));
  return launch;
}

llvm::Value *pointerTo(Builder &builder, Function *part, const Address &address) {
  llvm::Value *base = part->getArg(address.place ? Arena : Weights);
  if (address.place && address.place->space != MemorySpace::Arena)
    base = builder.loadPointer(
        part->getArg(address.place->space == MemorySpace::Input ? Inputs : Outputs),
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
                 array, builder.getWord(step.tiles), part->getArg(Scratch)});
    builder.returnIf(builder.CreateIsNotNull(status), [&] { return builder.getInt32(index + 1); });
  }
  builder.CreateRet(builder.getInt32(0));
  return part;
}

/// Calls each kernel with its arguments in registers, and returns from `entry`.
void callDirectly(Builder &builder, Function *entry, ArrayRef<Step> steps) {
  for (auto [number, step] : llvm::enumerate(steps)) {
    SmallVector<llvm::Value *> arguments;
    for (const Address &address : step.arguments)
      arguments.push_back(pointerTo(builder, entry, address));
    arguments.append({entry->getArg(Scratch), builder.getInt64(0)});
    SmallVector<llvm::Type *> types(step.arguments.size() + 1, builder.getPtrTy());
    types.push_back(builder.getInt64Ty());
    Function *kernel = builder.declare(step.kernel, builder.returningStatus(types));
    uint32_t failure = number + 1;
    builder.returnIf(builder.CreateIsNotNull(builder.CreateCall(kernel, arguments)),
                     [&] { return builder.getInt32(failure); });
  }
  builder.CreateRet(builder.getInt32(0));
}

} // namespace

void addTileLoop(Function &kernel) {
  kernel.setVisibility(Function::HiddenVisibility);
  Builder builder(*kernel.getParent());
  Function *loop = builder.tileLoopOf(kernel.getName());
  BasicBlock *entry = BasicBlock::Create(kernel.getContext(), "", loop);
  builder.SetInsertPoint(entry);
  BasicBlock *test = builder.newBlock();
  builder.CreateBr(test);

  builder.SetInsertPoint(test);
  llvm::PHINode *tile = builder.CreatePHI(builder.wordType(), 2);
  builder.returnIf(builder.CreateICmpSGE(tile, loop->getArg(2)),
                   [&] { return builder.getInt32(0); });
  SmallVector<llvm::Value *> arguments;
  for (size_t position = 0; position + 2 < kernel.arg_size(); ++position)
    arguments.push_back(builder.loadPointer(loop->getArg(0), position));
  arguments.append({loop->getArg(3), builder.CreateZExt(tile, builder.getInt64Ty())});
  llvm::Value *status = builder.CreateCall(&kernel, arguments);
  builder.returnIf(builder.CreateIsNotNull(status), [&] { return status; });
  tile->addIncoming(loop->getArg(1), entry);
  tile->addIncoming(builder.CreateAdd(tile, builder.getWord(1)), builder.GetInsertBlock());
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
  // In a tiny model, launching would take a fifth of the time.
  if (steps.size() <= stepsPerPart &&
      llvm::all_of(steps, [](const Step &step) { return step.tiles == 1; })) {
    BasicBlock *direct = builder.newBlock(), *hosted = builder.newBlock();
    builder.CreateCondBr(builder.CreateIsNull(entry->getArg(Host)), direct, hosted);
    builder.SetInsertPoint(direct);
    callDirectly(builder, entry, steps);
    builder.SetInsertPoint(hosted);
  }
  SmallVector<llvm::Value *> arguments(llvm::make_pointer_range(entry->args()));
  for (Function *part : parts) {
    llvm::Value *status = builder.CreateCall(part, arguments);
    builder.returnIf(builder.CreateIsNotNull(status), [&] { return status; });
  }
  builder.CreateRet(builder.getInt32(0));
}

} // namespace tenon
