#include "compiler/codegen/HostLowering.h"

#include "compiler/codegen/TaskLoop.h"
#include "ir/host/HostOps.h"
#include "runtime/ModuleAbi.h"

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

/// Every field of the ABI's structs is as wide as a pointer, so it is found by its position.
enum Field {
  CallInputs = offsetof(TenonCall, inputs) / sizeof(void *),
  CallOutputs = offsetof(TenonCall, outputs) / sizeof(void *),
  CallWeights = offsetof(TenonCall, weights) / sizeof(void *),
  CallArena = offsetof(TenonCall, arena) / sizeof(void *),
  CallScratch = offsetof(TenonCall, scratch) / sizeof(void *),
  CallHost = offsetof(TenonCall, host) / sizeof(void *),
  HostLaunch = offsetof(TenonHost, launch) / sizeof(void *),
};

/// Going through the array of arguments and the task loop would take a fifth of a tiny model's
/// time. So a program of at most this many launches, of one task each, has a second copy of its
/// code for when there is no host, which calls the kernels directly.
constexpr int64_t mostDirectCalls = 64;

bool isTiny(FuncOp function) {
  int64_t launches = 0;
  bool haveOneTask = true;
  function.walk([&](host::LaunchOp launch) {
    ++launches;
    haveOneTask &= mlir::matchPattern(launch.getTasks(), mlir::m_One());
  });
  return haveOneTask && launches <= mostDirectCalls;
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

class HostLowering {
public:
  HostLowering(mlir::ModuleOp module, HostLoweringOptions options)
      : options_(options), symbols_(module), builder_(module.getContext()),
        location_(builder_.getUnknownLoc()),
        pointer_(LLVM::LLVMPointerType::get(module.getContext())), i32_(builder_.getI32Type()),
        word_(builder_.getIntegerType(8 * options.pointerBytes)), launch_(defineLaunch()) {}

  /// `function` has no nested regions.
  void lower(FuncOp function, bool addsDirectPath) {
    usePointers(function);
    if (function.isPrivate())
      function->setAttr("llvm.linkage",
                        LLVM::LinkageAttr::get(function.getContext(), LLVM::Linkage::Internal));
    Region direct;
    if (mlir::IRMapping copies; addsDirectPath)
      function.getBody().cloneInto(&direct, copies);
    arguments_ = allocateArguments(function);
    lower(function.getBody(), Calls::ThroughLaunch);
    if (addsDirectPath) {
      lower(direct, Calls::Direct);
      takeUnlessHosted(function, direct);
    }
  }

private:
  enum class Calls { ThroughLaunch, Direct };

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
    builder_.setInsertionPointToEnd(entry);
    LLVM::CondBrOp::create(builder_, location_, isNonzero(load(entry->getArgument(0), CallHost)),
                           hosted, ValueRange(), alone, entry->getArguments());
  }

  void usePointers(FuncOp function) const {
    auto retype = [&](ValueRange values) {
      for (Value value : values)
        if (isa<host::CallType, host::AddressType>(value.getType()))
          value.setType(pointer_);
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
      most = std::max(most, launch.getArguments().size());
    builder_.setInsertionPointToStart(&function.front());
    return LLVM::AllocaOp::create(builder_, location_, pointer_,
                                  LLVM::LLVMArrayType::get(pointer_, most), constant(i32_, 1));
  }

  void lower(Operation *op, Calls calls) {
    builder_.setInsertionPoint(op);
    // The call or the base address. It is a pointer by now, so the op's typed getter would fail.
    Value first = op->getOperand(0);
    auto replaceWith = [&](Value address) { op->getResult(0).replaceAllUsesWith(address); };
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](host::InputOp it) { replaceWith(load(load(first, CallInputs), it.getIndex())); })
        .Case(
            [&](host::OutputOp it) { replaceWith(load(load(first, CallOutputs), it.getIndex())); })
        .Case([&](host::WeightsOp) { replaceWith(load(first, CallWeights)); })
        .Case([&](host::ArenaOp) { replaceWith(load(first, CallArena)); })
        .Case([&](host::OffsetOp it) {
          replaceWith(LLVM::GEPOp::create(builder_, location_, pointer_, builder_.getI8Type(),
                                          first, ValueRange{it.getBytes()}));
        })
        .Case([&](host::LaunchOp it) {
          if (calls == Calls::Direct)
            emitDirectCall(it, first);
          else
            emitLaunch(it, first);
        })
        .Case([&](host::CheckOp it) { returnIf(isNonzero(it.getStatus()), it.getStatus()); });
    op->erase();
  }

  void returnIf(Value failed, Value status) {
    Block *before = builder_.getInsertionBlock();
    Block *after = before->splitBlock(builder_.getInsertionPoint());
    Block *exit = builder_.createBlock(before->getParent(), before->getParent()->end());
    LLVM::ReturnOp::create(builder_, location_, status);
    builder_.setInsertionPointToEnd(before);
    LLVM::CondBrOp::create(builder_, location_, failed, exit, after);
  }

  void emitLaunch(host::LaunchOp launch, Value call) {
    for (auto [position, address] : llvm::enumerate(launch.getArguments()))
      LLVM::StoreOp::create(builder_, location_, address, slot(arguments_, position),
                            options_.pointerBytes);
    Value step = constant(i32_, launch.getStep());
    Value taskLoop = addressOfTaskLoop(launch.getKernel());
    Value status = emitCall(launch_, {call, step, taskLoop, arguments_, launch.getTasks()});
    returnIf(isNonzero(status), status);
  }

  void emitDirectCall(host::LaunchOp launch, Value call) {
    SmallVector<Value> arguments(launch.getArguments());
    arguments.append({load(call, CallScratch), constant(builder_.getI64Type(), 0)});
    LLVMFuncOp kernel =
        declare(launch.getKernel(), llvm::to_vector(ValueRange(arguments).getTypes()));
    Value failed = isNonzero(emitCall(kernel, arguments));
    returnIf(failed, constant(i32_, launch.getStep() + 1));
  }

  /// Defines what every launch calls:
  ///
  ///   launch(call, step, kernel, arguments, tasks):
  ///     failed = call->host ? call->host->launch(call->host, step, kernel, arguments, tasks)
  ///                         : kernel(arguments, 0, tasks, call->scratch)
  ///     return failed ? 1 + step : 0
  LLVMFuncOp defineLaunch() {
    LLVMFuncOp function =
        declare("launch", {pointer_, i32_, pointer_, pointer_, builder_.getI64Type()});
    function.setLinkage(LLVM::Linkage::Internal);
    function.setVisibility_(LLVM::Visibility::Default);
    builder_.setInsertionPointToStart(function.addEntryBlock(builder_));
    Value call = function.getArgument(0), step = function.getArgument(1);
    Value kernel = function.getArgument(2), arguments = function.getArgument(3);
    Value tasks = function.getArgument(4);
    if (tasks.getType() != word_)
      tasks = LLVM::TruncOp::create(builder_, location_, word_, tasks);

    Value host = load(call, CallHost);
    auto failed = scf::IfOp::create(builder_, location_, mlir::TypeRange{i32_}, isNonzero(host),
                                    /*withElseRegion=*/true);
    builder_.setInsertionPointToStart(failed.thenBlock());
    scf::YieldOp::create(builder_, location_,
                         emitCall(load(host, HostLaunch), {host, step, kernel, arguments, tasks}));
    builder_.setInsertionPointToStart(failed.elseBlock());
    scf::YieldOp::create(
        builder_, location_,
        emitCall(kernel, {arguments, constant(word_, 0), tasks, load(call, CallScratch)}));

    builder_.setInsertionPointAfter(failed);
    Value zero = constant(i32_, 0);
    Value failure = LLVM::AddOp::create(builder_, location_, step, constant(i32_, 1));
    Value status =
        LLVM::SelectOp::create(builder_, location_, isNonzero(failed.getResult(0)), failure, zero);
    LLVM::ReturnOp::create(builder_, location_, status);
    return function;
  }

  Value addressOfTaskLoop(StringRef kernel) {
    if (!options_.linksKernels)
      return LLVM::ZeroOp::create(builder_, location_, pointer_);
    LLVMFuncOp loop = declare(taskLoopName(kernel), {pointer_, word_, word_, pointer_});
    return LLVM::AddressOfOp::create(builder_, location_, loop);
  }

  /// The function of this name, which is declared if another object defines it.
  LLVMFuncOp declare(StringRef name, ArrayRef<Type> parameters) {
    if (auto known = symbols_.lookup<LLVMFuncOp>(name))
      return known;
    OpBuilder detached(builder_.getContext());
    auto function = LLVMFuncOp::create(detached, location_, name,
                                       LLVM::LLVMFunctionType::get(i32_, parameters));
    function.setVisibility_(LLVM::Visibility::Hidden);
    symbols_.insert(function);
    return function;
  }

  Value emitCall(LLVMFuncOp function, ValueRange arguments) {
    return LLVM::CallOp::create(builder_, location_, function, arguments).getResult();
  }

  Value emitCall(Value functionPointer, ArrayRef<Value> arguments) {
    auto type =
        LLVM::LLVMFunctionType::get(i32_, llvm::to_vector(ValueRange(arguments).getTypes()));
    SmallVector<Value> operands{functionPointer};
    llvm::append_range(operands, arguments);
    return LLVM::CallOp::create(builder_, location_, type, operands).getResult();
  }

  Value isNonzero(Value value) {
    Value zero = LLVM::ZeroOp::create(builder_, location_, value.getType());
    return LLVM::ICmpOp::create(builder_, location_, LLVM::ICmpPredicate::ne, value, zero);
  }

  Value constant(Type type, int64_t number) {
    return LLVM::ConstantOp::create(builder_, location_, type, number);
  }

  /// The address of an element of an array of pointers.
  Value slot(Value array, size_t position) {
    if (position == 0)
      return array;
    LLVM::GEPArg index(static_cast<int32_t>(position));
    return LLVM::GEPOp::create(builder_, location_, pointer_, pointer_, array, ArrayRef(index));
  }

  Value load(Value array, size_t position) {
    return LLVM::LoadOp::create(builder_, location_, pointer_, slot(array, position),
                                options_.pointerBytes);
  }

  HostLoweringOptions options_;
  mlir::SymbolTable symbols_;
  OpBuilder builder_;
  Location location_;
  Type pointer_, i32_, word_;
  LLVMFuncOp launch_;
  Value arguments_; ///< the array of the function that is being lowered
};

} // namespace

Error lowerHostProgram(mlir::ModuleOp module, HostLoweringOptions options) {
  SmallVector<FuncOp> functions(module.getOps<FuncOp>());
  bool addsDirectPath = options.linksKernels && functions.size() == 1 && isTiny(functions.front());
  HostLowering lowering(module, options);
  for (FuncOp function : functions) {
    if (Error error = lowerToBranches(function))
      return error;
    lowering.lower(function, addsDirectPath);
  }
  return Error::success();
}

} // namespace tenon
