#include "compiler/host/FixedProgram.h"

#include "compiler/host/OutlineLaunches.h"
#include "ir/host/HostOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tenon {
namespace {

/// Adds a function to a host program, and then ops to the end of that function.
class FunctionBuilder {
public:
  FunctionBuilder(mlir::ModuleOp program, StringRef name)
      : builder_(OpBuilder::atBlockEnd(program.getBody())), location_(program.getLoc()) {
    Type call = builder_.getType<host::CallType>(), status = builder_.getI32Type();
    function = FuncOp::create(builder_, location_, name, builder_.getFunctionType(call, status));
    builder_.setInsertionPointToStart(function.addEntryBlock());
    Value success = mlir::arith::ConstantIntOp::create(builder_, location_, 0, 32);
    mlir::func::ReturnOp::create(builder_, location_, success);
    builder_.setInsertionPointToStart(&function.front());
  }

  void addLaunches(ArrayRef<Launch> launches, size_t firstStep) {
    for (auto [number, launch] : llvm::enumerate(launches)) {
      SmallVector<Value> addresses;
      for (const Argument &argument : launch.arguments)
        addresses.push_back(addressOf(argument));
      host::LaunchOp::create(builder_, location_, call(), firstStep + number, launch.kernel,
                             addresses, constant(launch.tasks.fixed()), /*sizes=*/{},
                             /*scratch=*/nullptr);
    }
  }

  void addCall(FuncOp callee) {
    Value status = mlir::func::CallOp::create(builder_, location_, callee, call()).getResult(0);
    host::CheckOp::create(builder_, location_, status);
  }

  FuncOp function;

private:
  Value call() { return function.getArgument(0); }

  Value constant(int64_t number) {
    Value &known = constants_[number];
    if (!known)
      known = mlir::arith::ConstantIntOp::create(builder_, location_, number, 64);
    return known;
  }

  Value addressOf(const Argument &argument) {
    Value start = startOf(argument);
    if (argument.offset == 0)
      return start;
    return host::OffsetOp::create(builder_, location_, start.getType(), start,
                                  constant(argument.offset.fixed()));
  }

  Value startOf(const Argument &argument) {
    Type address = builder_.getType<host::AddressType>();
    switch (argument.buffer) {
    case BufferKind::Input:
      return host::InputOp::create(builder_, location_, address, call(), argument.index);
    case BufferKind::Output:
      return host::OutputOp::create(builder_, location_, address, call(), argument.index);
    case BufferKind::Weights:
      if (!weights_)
        weights_ = host::WeightsOp::create(builder_, location_, address, call());
      return weights_;
    case BufferKind::Arena:
    case BufferKind::Scratch:
      break;
    }
    if (!arena_)
      arena_ = host::ArenaOp::create(builder_, location_, address, call());
    return arena_;
  }

  OpBuilder builder_;
  Location location_;
  Value weights_, arena_;
  llvm::DenseMap<int64_t, Value> constants_;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> buildFixedProgram(mlir::MLIRContext &context, StringRef entry,
                                                    ArrayRef<Launch> launches) {
  context.loadDialect<host::HostDialect>();
  mlir::OwningOpRef<mlir::ModuleOp> program =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  FunctionBuilder main(*program, entry);
  if (launches.size() <= launchesPerFunction) {
    main.addLaunches(launches, 0);
    return program;
  }
  for (size_t first = 0; first < launches.size(); first += launchesPerFunction) {
    FunctionBuilder part(*program, "steps_from_" + std::to_string(first));
    part.function.setPrivate();
    part.addLaunches(launches.drop_front(first).take_front(launchesPerFunction), first);
    main.addCall(part.function);
  }
  return program;
}

} // namespace tenon
