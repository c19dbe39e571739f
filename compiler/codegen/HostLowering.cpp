#include "compiler/codegen/HostLowering.h"

#include "compiler/codegen/OpenOpsLowering.h"
#include "compiler/codegen/TaskLoop.h"
#include "ir/host/HostOps.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using LLVM::LLVMFuncOp;

namespace tenon {
namespace {

/// Going through the array of arguments and the task loop would take a fifth of a tiny model's
/// time. So a program of at most this many launches calls the kernels directly where it can.
constexpr int64_t mostDirectCalls = 64;

/// A kernel is called directly only for a single task, and if there is no host.
enum class Calls {
  ThroughLaunch,
  Direct,      ///< in a second copy of the program's code
  AsItTurnsOut ///< each launch decides
};

Calls fastestCallsOf(FuncOp function) {
  int64_t launches = 0;
  bool haveOneTask = true;
  function.walk([&](host::LaunchOp launch) {
    ++launches;
    haveOneTask &= mlir::matchPattern(launch.getTasks(), mlir::m_One());
  });
  if (launches > mostDirectCalls)
    return Calls::ThroughLaunch;
  if (llvm::any_of(function.getOps(), llvm::IsaPred<host::AskOutputOp, host::UpdateOp>))
    return Calls::AsItTurnsOut;
  return haveOneTask ? Calls::Direct : Calls::ThroughLaunch;
}

/// Null if it has none. It is a pointer by now, so the op's typed getter would fail.
Value scratchOf(host::LaunchOp launch) {
  return launch.getScratchMutable().empty() ? Value() : launch->getOperands().back();
}

/// A failure leaves the function from inside loops and branches, which `scf` cannot express.
Error lowerToBranches(FuncOp function) {
  if (llvm::none_of(function.getOps(), [](Operation &op) { return op.getNumRegions() > 0; }))
    return Error::success();
  mlir::RewritePatternSet patterns(function.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::ConversionTarget target(*function.getContext());
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  if (failed(mlir::applyPartialConversion(function, target, std::move(patterns))))
    return fail(Fault::Bug, "the control flow of {0} does not lower", function.getName());
  return Error::success();
}

class HostLowering : AbiBuilder {
public:
  HostLowering(mlir::ModuleOp module, HostLoweringOptions options)
      : AbiBuilder(module.getContext(), options.pointerBytes), linksKernels_(options.linksKernels),
        symbols_(module) {}

  /// `function` has no nested regions.
  void lower(FuncOp function, Calls calls) {
    usePointers(function);
    if (function.isPrivate())
      function->setAttr("llvm.linkage",
                        LLVM::LinkageAttr::get(function.getContext(), LLVM::Linkage::Internal));
    Region direct;
    if (mlir::IRMapping copies; calls == Calls::Direct)
      function.getBody().cloneInto(&direct, copies);
    arguments_ = allocateArguments(function);
    lower(function.getBody(), calls == Calls::Direct ? Calls::ThroughLaunch : calls);
    if (calls == Calls::Direct) {
      lower(direct, Calls::Direct);
      takeUnlessHosted(function, direct);
    }
  }

private:
  void lower(Region &body, Calls calls) {
    SmallVector<Operation *> ops(llvm::make_pointer_range(body.getOps()));
    // Backwards, so that splitting a block moves only the ops up to the last split.
    for (Operation *op : llvm::reverse(ops))
      if (isa<host::HostDialect>(op->getDialect()))
        lower(op, calls);
  }

  /// Moves `direct` into `function`, as the path for a call without a host.
  void takeUnlessHosted(FuncOp function, Region &direct) {
    Block *entry = &function.front(), *alone = &direct.front();
    Block *hosted = entry->splitBlock(arguments_.getDefiningOp()->getNextNode());
    function.getBlocks().splice(hosted->getIterator(), direct.getBlocks());
    builder.setInsertionPointToEnd(entry);
    create<LLVM::CondBrOp>(isNonzero(load(entry->getArgument(0), CallHost)), hosted, ValueRange(),
                           alone, entry->getArguments());
  }

  void usePointers(FuncOp function) const {
    auto retype = [&](ValueRange values) {
      for (Value value : values)
        if (isa<host::CallType, host::AddressType, host::VariableType>(value.getType()))
          value.setType(pointer);
    };
    for (Block &block : function) {
      retype(block.getArguments());
      for (Operation &op : block)
        retype(op.getResults());
    }
    function.setType(mlir::FunctionType::get(
        function.getContext(), function.front().getArgumentTypes(), function.getResultTypes()));
  }

  /// One array serves all the function's launches.
  Value allocateArguments(FuncOp function) {
    size_t most = 1;
    for (host::LaunchOp launch : function.getOps<host::LaunchOp>())
      most = std::max(most, launch.getArguments().size() + launch.getSizes().size());
    builder.setInsertionPointToStart(&function.front());
    return allocate(pointer, most);
  }

  void lower(Operation *op, Calls calls) {
    builder.setInsertionPoint(op);
    // The call or the base address. It is a pointer by now, so the op's typed getter would fail.
    auto first = [&] { return op->getOperand(0); };
    Value result =
        llvm::TypeSwitch<Operation *, Value>(op)
            .Case([&](host::InputOp it) { return load(load(first(), CallInputs), it.getIndex()); })
            .Case(
                [&](host::OutputOp it) { return load(load(first(), CallOutputs), it.getIndex()); })
            .Case([&](host::WeightsOp) { return load(first(), CallWeights); })
            .Case([&](host::ArenaOp) { return load(first(), CallArena); })
            .Case([&](host::OffsetOp it) {
              return create<LLVM::GEPOp>(pointer, builder.getI8Type(), first(),
                                         ValueRange{it.getBytes()});
            })
            .Case([&](host::LaunchOp it) {
              emitStep(it, first(), calls);
              return nullptr;
            })
            .Case([&](host::CheckOp it) {
              returnIf(isNonzero(it.getStatus()), it.getStatus());
              return nullptr;
            })
            .Default([&](Operation *) { return lowerOpenOp(*this, op); });
    if (result)
      op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }

  void emitStep(host::LaunchOp launch, Value call, Calls calls) {
    if (calls == Calls::Direct)
      return emitDirectCall(launch, call);
    if (calls == Calls::ThroughLaunch)
      return emitLaunch(launch, call);
    Value isAlone = isZero(load(call, CallHost));
    Value isSingle =
        create<LLVM::ICmpOp>(LLVM::ICmpPredicate::eq, launch.getTasks(), constant(i64, 1));
    branch(
        create<LLVM::AndOp>(isAlone, isSingle), [&] { emitDirectCall(launch, call); },
        [&] { emitLaunch(launch, call); });
  }

  void emitLaunch(host::LaunchOp launch, Value call) {
    SmallVector<Value> arguments(launch.getArguments());
    for (Value size : launch.getSizes())
      arguments.push_back(toWord(size));
    for (auto [position, argument] : llvm::enumerate(arguments))
      create<LLVM::StoreOp>(argument, slot(arguments_, pointer, position), pointerBytes);
    Value step = constant(i32, launch.getStep());
    Value taskLoop = addressOfTaskLoop(launch.getKernel());
    SmallVector<Value> operands{call, step, taskLoop, arguments_, launch.getTasks()};
    Value scratch = scratchOf(launch);
    if (scratch)
      operands.push_back(scratch);
    Value status = emitCall(launchFunction(scratch != nullptr), operands);
    returnIf(isNonzero(status), status);
  }

  void emitDirectCall(host::LaunchOp launch, Value call) {
    SmallVector<Value> arguments(launch.getArguments());
    llvm::append_range(arguments, launch.getSizes());
    Value scratch = scratchOf(launch);
    arguments.append({scratch ? scratch : load(call, CallScratch), constant(i64, 0)});
    LLVMFuncOp kernel =
        declare(launch.getKernel(), llvm::to_vector(ValueRange(arguments).getTypes()));
    Value failed = isNonzero(emitCall(kernel, arguments));
    returnIf(failed, constant(i32, launch.getStep() + 1));
  }

  /// What a launch calls, which is defined on its first use:
  ///
  ///   launch(call, step, kernel, arguments, tasks, scratch = call->scratch):
  ///     failed = call->host ? call->host->launch(call->host, step, kernel, arguments, tasks)
  ///                         : kernel(arguments, 0, tasks, scratch)
  ///     return failed ? 1 + step : 0
  LLVMFuncOp launchFunction(bool takesScratch) {
    SmallVector<Type> parameters{pointer, i32, pointer, pointer, i64};
    parameters.append(takesScratch ? 1 : 0, pointer);
    LLVMFuncOp function = declare(takesScratch ? "launch_with_scratch" : "launch", parameters);
    if (!function.isExternal())
      return function;
    function.setLinkage(LLVM::Linkage::Internal);
    function.setVisibility_(LLVM::Visibility::Default);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(function.addEntryBlock(builder));
    Value given = function.getArgument(0), step = function.getArgument(1);
    Value kernel = function.getArgument(2), arguments = function.getArgument(3);
    Value tasks = toWord(function.getArgument(4));

    Value host = load(given, CallHost);
    auto failed = create<scf::IfOp>(mlir::TypeRange{i32}, isNonzero(host), /*withElseRegion=*/true);
    builder.setInsertionPointToStart(failed.thenBlock());
    create<scf::YieldOp>(call(i32, load(host, HostLaunch), {host, step, kernel, arguments, tasks}));
    builder.setInsertionPointToStart(failed.elseBlock());
    Value scratch = takesScratch ? function.getArgument(5) : load(given, CallScratch);
    create<scf::YieldOp>(call(i32, kernel, {arguments, constant(word, 0), tasks, scratch}));

    builder.setInsertionPointAfter(failed);
    Value zero = constant(i32, 0);
    Value failure = create<LLVM::AddOp>(step, constant(i32, 1));
    Value status = create<LLVM::SelectOp>(isNonzero(failed.getResult(0)), failure, zero);
    create<LLVM::ReturnOp>(status);
    return function;
  }

  Value addressOfTaskLoop(StringRef kernel) {
    if (!linksKernels_)
      return create<LLVM::ZeroOp>(pointer);
    return create<LLVM::AddressOfOp>(declare(taskLoopName(kernel), {pointer, word, word, pointer}));
  }

  /// The function of this name, which is declared if another object defines it.
  LLVMFuncOp declare(StringRef name, ArrayRef<Type> parameters) {
    if (auto known = symbols_.lookup<LLVMFuncOp>(name))
      return known;
    OpBuilder detached(builder.getContext());
    auto function = LLVMFuncOp::create(detached, builder.getUnknownLoc(), name,
                                       LLVM::LLVMFunctionType::get(i32, parameters));
    function.setVisibility_(LLVM::Visibility::Hidden);
    symbols_.insert(function);
    return function;
  }

  Value emitCall(LLVMFuncOp function, ValueRange arguments) {
    return create<LLVM::CallOp>(function, arguments).getResult();
  }

  bool linksKernels_;
  mlir::SymbolTable symbols_;
  Value arguments_; ///< the array of the function that is being lowered
};

} // namespace

Error lowerHostProgram(mlir::ModuleOp module, HostLoweringOptions options) {
  SmallVector<FuncOp> functions(module.getOps<FuncOp>());
  Calls calls = options.linksKernels && functions.size() == 1 ? fastestCallsOf(functions.front())
                                                              : Calls::ThroughLaunch;
  HostLowering lowering(module, options);
  for (FuncOp function : functions) {
    if (Error error = lowerToBranches(function))
      return error;
    lowering.lower(function, calls);
  }
  return Error::success();
}

} // namespace tenon
